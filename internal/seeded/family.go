package main

// The flaws of Redisson's read-write lock, semaphores and multi-lock, as far as ours could have them, and the pitfalls of a hand-over.

var readWriteBugs = []bug{
	{"writers-starve", "Readers are admitted past a waiting writer", []edit{
		{"lua/acquire_shared.lua", "if left >= demand then", "if demand == 1 and room >= 1 or left >= demand then"}}},
	{"reader-cuts-leases", "A reader's renewal cuts another's longer lease", []edit{
		{"lua/rw_renew.lua", "extend(lock, lease)", "call('pexpire', lock, lease)"}}},
	{"read-release-cuts-write", "A read release cuts its owner's write lease", []edit{
		{"lua/rw_recount.lua", "call('del', own_lease)", "call('del', own_lease) call('pexpire', lock, '100')"}}},
	{"downgrade-is-silent", "A downgrade wakes nobody", []edit{
		{"lua/rw_recount.lua", "pcall(wake_waiters, true)", ""}}},
	{"breaks-into-other-kinds", "An acquire tests only the mode, and breaks into another kind of lock", []edit{
		{"lua/rw.lua", "if ttl == -2 then", "if not mode then"},
		{"lua/rw_acquire.lua", "if ttl ~= -2 and not mode then", "if false then"}}},
	{"upgrade-waits", "An upgrade waits for its own read hold", []edit{
		{"rwmutex.go", "return false, ErrUpgrade", "return false, nil"}}},
}

var semaphoreBugs = []bug{
	{"semaphore-has-no-queue", "Free permits go to whoever asks, so a large request starves", []edit{
		{"lua/acquire_shared.lua", "if left >= demand then", "if room >= demand then"}}},
	{"one-waiter-woken", "A release wakes one waiter, and leaves the others that fit asleep", []edit{
		{"lua/sharing.lua", "visit(waiter)", "if place == 0 then visit(waiter) end"}}},
	{"dead-permits-stay", "A dead holder's permits stay taken while others keep the semaphore alive", []edit{
		{"lua/semaphore.lua", "call('zremrangebyscore', permits, '-inf', '(' .. whole(now_ms()))", "0"}}},
	{"timed-out-permits-stay", "The permits of an acquire that timed out stay taken", []edit{
		{"acquire.go", "if a.unanswered > 0 || a.leftTrace || a.reentry {", "if a.unanswered == 0 && (a.leftTrace || a.reentry) {"}}},
	{"anyone-releases", "A release returns permits that its caller does not have", []edit{
		{"lua/semaphore_release.lua", "if returned > 0 then", "if returned == 0 then returned = #call('zrange', permits, 0, 0) call('zremrangebyrank', permits, 0, 0) end\nif returned > 0 then"}}},
	{"resent-permits-count-twice", "A resent acquire lowers the count twice", []edit{
		{"lua/semaphore_acquire.lua", "-- a repeat of a request that was granted", "call('decrby', free_count, demand)"}}},
	{"resent-permit-release-fails", "A resent release of permits reports failure", []edit{
		{"lua/semaphore_release.lua", "local made_room", "if not removed then return {0} end\nlocal made_room"},
		{"release.go", "case repeated && !recounts:", "case repeated && lost != nil:"}}},
}

var clientClockBugs = []bug{
	{"client-clock-reaps", "A fast client's clock reaps live permits", []edit{
		{"semaphore.go", "append(first, p.size,", "append(first, time.Now().UnixMilli(), p.size,"},
		{"lua/semaphore.lua", "'(' .. whole(now_ms())", "'(' .. ARGV[#ARGV - 6]"}}},
}

var multiBugs = []bug{
	{"multi-unchecked", "A multi-lock returns without checking that it still has its first names", []edit{
		{"gather.go", "i >= 0 && ended(ctx) == nil", "i >= 0 && false"},
		{"gather.go", "return m.lease / 8", "return maxLease"}}},
	{"multi-release-stops", "A multi-lock's release stops at the first name that was lost", []edit{
		{"multi.go", "r.send(ctx)", "if r != releases[0] && releases[0].err != nil && r.request != nil {\nr.request = nil\nr.hold.mutex.client.running.Done()\n}\nr.send(ctx)"}}},
	{"multi-lease-grows", "A multi-lock converts its lease to milliseconds again in a later round", []edit{
		{"gather.go", "first = missing", "first = missing\nif m := *g.members[first]; m.fixed {\nm.lease *= 1000\ng.members[first] = &m\n}"}}},
	{"multi-deadlocks", "A multi-lock takes names in the caller's order, and waits with them in hand", []edit{
		{"multi.go", "slices.Compact(slices.Sorted(slices.Values(names)))", "slices.Clone(names)"},
		{"gather.go", "limit := began + patience", "limit := max(began+patience, g.wait)"}}},
}

var handOverBugs = []bug{
	{"hand-over-full-lease", "A dead waiter is handed a full lease", []edit{
		{"lua/release_fair.lua", "whole(math.min(left, tonumber(timeout)))", "'60000'"}}},
	{"hand-over-from-message", "A lease that was handed over is counted from the message", []edit{
		{"acquire.go", "grant{sent: a.sent, lease: lease,", "grant{sent: time.Now(), lease: lease,"}}},
	{"hand-over-without-acks", "The lock is handed to a waiter that needs acknowledgements", []edit{
		{"exclusive.go", "c.acks == 0 && ", ""}}},
}

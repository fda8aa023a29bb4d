package main

// bug is a small, realistic mistake, as edits to lockimpl's files.
type bug struct {
	name, what string
	edits      []edit
}

// edit replaces text that occurs once in a file.
type edit struct{ file, old, new string }

var bugs = []bug{
	// Renewal.
	{"renewal-gives-up", "Renewal stops for good after one error", []edit{
		{"watchdog.go", "c.renewAt(o, time.Now().Add(renewRetry(o.term)))", "o.renewAt = time.Time{}"}}},
	{"inner-release-stops-renewal", "Releasing a re-entry cancels the outer hold's renewal", []edit{
		{"owner.go", "if !slices.ContainsFunc(o.holds, (*Hold).renewed) {", "if h.renewed() {"}}},
	{"watchdog-stays-due", "The watchdog thinks its timer is still set", []edit{
		{"watchdog.go", "c.watchdog.due = time.Time{}", ""}}},
	{"renewal-outlives-hold", "After a failed release the watchdog keeps the lock alive", []edit{
		{"release.go", "h.mutex.cleanUp(ctx, req, h.owner)", `c.running.Go(func() {
			for c.sleep(c.life, c.renewInterval(), nil) == nil {
				c.send(c.life, jointRenewal([]*owner{h.owner}, c.lease))
			}
		})`}}},
	{"renewal-skips-owner-check", "A renewal extends whoever holds the lock", []edit{
		{"lua/renew.lua", "holds(lock, ARGV[i])", "call('exists', lock) == 1"}}},
	{"renewal-ignores-answer", "A renewal that finds the lock gone counts as a success", []edit{
		{"lua/renew.lua", "held[i] = 0", "held[i] = 1"}}},

	// Leases.
	{"lease-from-reply", "The lease is counted from the reply, not from the request", []edit{
		{"hold.go", "g.sent.Add(validity(g.lease))", "time.Now().Add(validity(g.lease))"}}},
	{"renewal-from-reply", "A renewed lease is counted from the reply", []edit{
		{"watchdog.go", "until := sent.Add(validity(c.lease))", "until := time.Now().Add(validity(c.lease))"}}},
	{"margin-added", "The margin for clock drift has the wrong sign", []edit{
		{"timing.go", "lease - lease/50", "lease + lease/50"}}},
	{"expiry-timer-not-reset", "After a renewal nothing wakes the holder when its lease ends", []edit{
		{"hold.go", "h.expiry.Reset(until.Sub(now))", ""}}},
	{"nested-lease-shortens", "A re-entry's short lease overwrites the outer one", []edit{
		{"lua/recount.lua", "extend(lock, lease)", "call('pexpire', lock, lease)"}}},
	{"no-expiry", "A grant sets no lease", []edit{
		{"lua/grant.lua", "call('pexpire', lock, lease)", ""}}},

	// Retries and releases.
	{"resent-acquire-busy", "A resent acquire is refused by its own first copy", []edit{
		{"lua/exclusive.lua", "if holder == owner then", "if false then"}}},
	{"resent-release-not-held", "A resent release is told that it was not the owner", []edit{
		{"lua/settle.lua", "(removed or call('get', receipt) == request)", "removed"},
		{"release.go", "case repeated && !recounts:", "case repeated && lost != nil:"}}},
	{"release-skips-owner-check", "A release deletes whoever holds the lock", []edit{
		{"lua/exclusive_release.lua", "on_field('hdel', lock, owner)", "call('del', lock)"}}},
	{"release-always-succeeds", "A release after expiry reports success", []edit{
		{"lua/settle.lua", "and 1 or {0}", "and 1 or 1"}}},
	{"inner-release-frees", "Releasing a re-entry frees the whole lock", []edit{
		{"owner.go", "case len(o.holds) > 0:", "case len(o.holds) > 1:"}}},
	{"cancelled-acquire-stays", "A cancelled acquire is not undone", []edit{
		{"acquire.go", "if a.unanswered > 0 || a.leftTrace || a.reentry {", "if a.leftTrace || a.reentry {"}}},
	{"late-acquire-runs", "An acquire that arrives after its own clean-up is granted", []edit{
		{"lua/attempt.lua", "if moved_on and (moved_on >= 0 or tonumber(unanswered) < -moved_on) or stored[2] == owner then", "if false then"}}},

	// Replicas.
	{"grant-acks-unchecked", "A grant counts without its acknowledgements", []edit{
		{"acquire.go", "if r.ackErr != nil {", "if false {"}}},
	{"renewal-acks-unchecked", "A renewal counts without its acknowledgements", []edit{
		{"watchdog.go", "err = r.ackErr", "err = nil"}}},
	{"one-ack-is-enough", "One acknowledgement will do, however many were asked for", []edit{
		{"transport.go", "if got < c.acks {", "if got < 1 {"}}},

	// Waiting.
	{"release-is-silent", "A release publishes nothing", []edit{
		{"lua/release.lua", "publish(channel, '0')", ""}}},
	{"release-before-subscribe", "A release between the refusal and the subscription is missed", []edit{
		{"subscriber.go", "t.wakeLeaders()", ""}}},
	{"lead-not-handed-on", "A process's next waiter is not woken when the first leaves", []edit{
		{"waiter.go", "next.wakeAfter(0)", ""}}},
	{"dead-subscriber-kept", "A failed subscription is never replaced", []edit{
		{"subscriber.go", "delete(r.subscribers, s.node)", ""}}},
	{"subscription-leaks", "The subscription's reader is never stopped", []edit{
		{"subscriber.go", "defer pubsub.Close()", ""}}},

	// The fair queue.
	{"fair-barging", "A free lock goes to whoever asks, queue or not", []edit{
		{"lua/acquire_fair.lua", "if free and (not head or head == owner) then", "if free then"}}},
	{"fair-ghost", "A waiter that gives up stays in the queue", []edit{
		{"lua/release_fair.lua", "leave(owner)", ""}}},
	{"fair-try-queues", "A failed single try joins the queue", []edit{
		{"lua/acquire_fair.lua", "if timeout == 0 then", "if timeout == 0 then timeout = 5000 end\nif false then"}}},
	{"fair-no-heartbeat", "A live waiter's deadline is not moved on", []edit{
		{"lua/acquire_fair.lua", "if queued then\n  wait(true)\nend", ""}}},
	{"fair-dead-head", "A dead waiter is never dropped", []edit{
		{"lua/queue.lua", "if deadline > now_ms() then", "if deadline > 0 then"},
		{"lua/queue.lua", "return waiter, deadline - now_ms(), note", "return waiter, 1000, note"}}},

	// Tokens.
	{"token-from-clock", "The token is the server's time alone", []edit{
		{"lua/token.lua", "if last and last >= now then", "if false then"}}},
	{"token-in-seconds", "The token is rounded to whole seconds", []edit{
		{"lua/attempt.lua", "return token", "return math.floor(token / 1000000)"}}},
	{"reentry-changes-token", "A re-entry takes the server's answer for a token", []edit{
		{"hold.go", "o.extend(deadline)", "o.extend(deadline)\no.token = g.token"}}},

	// Keys, scripts and server state.
	{"keys-in-other-slots", "The lock's other keys lack its hash tag", []edit{
		{"keys.go", `tag = "{" + name + "}"`, `tag = "[" + name + "]"`}}},
	{"renewal-script-missing", "A renewal does not resend a script that the server lacks", []edit{
		{"transport.go", "if len(again) == 0 {", "if len(again) <= 1 {"}}},
	{"receipt-ttl-zero", "A release's receipt gets a time to live of zero", []edit{
		{"protocol.go", "receiptTTL.Milliseconds()", "receiptTTL.Milliseconds() / 1000000"}}},
}

// subtleBugs need a real pause, a client's own clock or a lost turn, and so the seeded runtime.
var subtleBugs = []bug{
	{"err-ignores-clock", "A hold's `Err` waits for the timer, and does not read the clock", []edit{
		{"context.go", "func (c *holdContext) Err() error {\n\tc.hold.checkDeadline()", "func (c *holdContext) Err() error {"}}},
	{"check-then-update", "A channel's entry is looked for, and made, under two holds of the mutex", []edit{
		{"waiter.go", "t = &topic{channel: channel}", "w.room.mu.Unlock()\nt = &topic{channel: channel}\nw.room.mu.Lock()"}}},
	{"wake-up-lost", "A wake-up that comes between a waiter's check and its wait is lost", []edit{
		{"acquire.go", "pause, wake = a.waiter.listen(ctx, r, a.sent, time.Since(a.start)), a.waiter.wakeups", `pause, wake = a.waiter.listen(ctx, r, a.sent, time.Since(a.start)), a.waiter.wakeups
			if len(wake) == 0 {
				select {
				case <-wake:
				default:
				}
			}`}}},
	{"wall-clock-lease", "The lease is counted on the wall clock", []edit{
		{"hold.go", "g.sent.Add(validity(g.lease))", "g.sent.Add(validity(g.lease)).Round(0)"},
		{"watchdog.go", "until := sent.Add(validity(c.lease))", "until := sent.Add(validity(c.lease)).Round(0)"}}},
}

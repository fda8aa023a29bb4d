-- A call is granted if that leaves room for everyone ahead of it, so nobody is ever delayed by a later one.
-- The kind's own part has defined demand, take and redisson_holds.
local timeout, entry = tonumber(ARGV[5]), ARGV[6]

local queued = timeout > 0 and is_queued(entry)
if queued then
  stay(entry, true, timeout, 0, '')
end
local left = walk(entry, pass)
if left >= demand then
  local answer = granted(issue_token(counter, last, counter_ttl))
  take()
  if queued then
    leave(entry)
    local moved_up = call('lindex', queue, FRONT - 1)
    if moved_up and walk(moved_up, pass) > 0 then
      wake(moved_up)
    end
  end
  soonest = math.min(soonest, tonumber(lease))
  wake_waiters(dropped or reaped or not seen_holder) -- the last lease may have run out, of which only the first was told
  return answer
end
if dropped or reaped then
  wake_waiters(true)
end
if timeout == 0 then
  return on_replica(lock, owner) and REPLICA or {REFUSED, -1, 0}
end
if not queued then
  stay(entry, false, timeout, 0, '')
end
local pause = left < 0 and first_lapse or soonest -- only the first without room watches the holders' leases
return {REFUSED, pause < NEVER and pause or -1, redisson_holds() and 1 or 0, unannounced and 1 or 0}

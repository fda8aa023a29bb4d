-- The marker outlasts the hold, which is what keeps a short job from running again.
local marker, period, wanted = KEYS[5], tonumber(ARGV[5]), ARGV[6]

local start, taken = present_tick(marker, period)
if taken or not free or start ~= tonumber(wanted) then
  return on_replica(lock, owner) and REPLICA or {REFUSED, -1, 0}
end
local answer = grant()
call('set', marker, wanted, 'px', whole(period + RETENTION))
return answer

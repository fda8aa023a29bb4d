-- Answers {the start of the tick, the ms until the next, whether it is taken}.
local marker, period = KEYS[1], tonumber(ARGV[2])
if on_replica(marker, ARGV[1]) then
  return REPLICA
end
local start, taken = present_tick(marker, period)
return {start, start + period - now_ms(), taken and 1 or 0}

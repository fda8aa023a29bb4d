-- Renews each of KEYS for the owner at the same place in ARGV; the lease comes last. Answers 1 or 0 for each.
-- It never shortens a lease, and always writes, so that a WAIT after it means something.
local lease = tonumber(ARGV[#ARGV])
local held = {}
for i, lock in ipairs(KEYS) do
  held[i] = 0
  if holds(lock, ARGV[i]) then
    call('pexpire', lock, string.format('%.0f', math.max(lease, call('pttl', lock))))
    held[i] = 1
  elseif on_replica(lock, ARGV[i]) then
    return REPLICA
  end
end
return held

-- Renews each of KEYS for the owner at the same place in ARGV; the lease comes last. Answers 1 or 0 for each.
local held = {}
for i, lock in ipairs(KEYS) do
  held[i] = 0
  if holds(lock, ARGV[i]) then
    extend(lock, ARGV[#ARGV])
    held[i] = 1
  elseif on_replica(lock, ARGV[i]) then
    return REPLICA
  end
end
return held

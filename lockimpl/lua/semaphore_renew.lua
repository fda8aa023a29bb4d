-- Answers {1} if the owner has its permits, else {0}.
local permits, owner = KEYS[1], ARGV[1]

if renew_permits(permits, KEYS[2], owner, tonumber(ARGV[3]), ARGV[2]) then
  keep_counter(KEYS[3], KEYS[2])
  return {1}
end
return on_replica(permits, owner) and REPLICA or {0}

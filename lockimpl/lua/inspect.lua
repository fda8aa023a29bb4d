-- Answers {ttl, owner, count, whether the owner is ours or Redisson's, the key's type if it cannot be a lock}.
local lock = KEYS[1]
if on_replica(lock, ARGV[1]) then
  return REPLICA
end
local ttl = call('pttl', lock)
if ttl == -2 then
  return {ttl}
end
local kind, holder = occupant(lock)
-- Reading a large one would hold up the server. One with a mode is a read-write lock.
local small = kind == 'hash' and call('hlen', lock) <= 100 and call('hexists', lock, 'mode') == 0
local fields = small and call('hgetall', lock) or {}
for i = 1, #fields, 2 do
  if is_known(fields[i]) and is_count(fields[i + 1]) then
    return {ttl, fields[i], fields[i + 1], 1}
  end
end
if holder then
  return {ttl, holder, fields[2], 0}
end
return {ttl, '', '0', 0, may_be_a_lock(kind, ttl) and '' or kind}

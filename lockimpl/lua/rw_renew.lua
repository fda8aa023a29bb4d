-- Renews an owner that only reads, or only writes. Answers {1} if it holds the lock, else {0}.
local lock, owner, lease, tag = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

local is_writer, is_reader = roles_of(lock, tag, owner)
if not (is_writer or is_reader) then
  return on_replica(lock, owner) and REPLICA or {0}
end
if is_reader then
  extend(lease_key(tag, owner, 1), lease)
end
extend(lock, lease)
return {1}

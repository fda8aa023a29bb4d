-- An answer that took no write could come from a replica, which may be behind. This write changes nothing,
-- as no hash has such a field: the id is random.
local function on_replica(key, id)
  local result = redis.pcall('hdel', key, 'not ' .. id)
  return type(result) == 'table' and string.find(result.err, 'READONLY', 1, true)
end
local REPLICA = {err = "READONLY You can't write against a read only replica."}

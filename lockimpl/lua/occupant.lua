-- Returns the client of one of our owners, and nil for anyone else's.
local function client_of(owner)
  return string.match(owner, '^(lockimpl%-%x+):%d')
end

-- Whether an owner id is ours or Redisson's.
local function is_known(owner)
  return client_of(owner) or
    string.find(owner, '^%x%x%x%x%x%x%x%x%-%x%x%x%x%-%x%x%x%x%-%x%x%x%x%-%x%x%x%x%x%x%x%x%x%x%x%x:%-?%d+$')
end

local function is_count(value)
  return string.find(value, '^[1-9]%d*$')
end

-- Returns the type of a key that exists and, if it is a hash of one count as a lock is, that field.
local function occupant(key)
  local kind = call('type', key).ok
  local fields = kind == 'hash' and call('hlen', key) == 1 and call('hgetall', key)
  return kind, fields and is_count(fields[2]) and fields[1]
end

-- Other libraries keep a lock in a string or a hash, with a TTL.
local function may_be_a_lock(kind, ttl)
  return ttl >= 0 and (kind == 'string' or kind == 'hash')
end

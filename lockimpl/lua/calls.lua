-- The start of every script.
local call = redis.call

-- Redis undoes nothing when a script fails. Once the lock or its queue has changed, an error says so, for reply.go.
local function changed()
  call = function(...)
    local result = redis.pcall(...)
    if type(result) == 'table' and result.err then
      error('stopped halfway: ' .. result.err, 0)
    end
    return result
  end
end

-- Runs a command on a field of a lock. It answers 0 if someone has put a key of another type there.
local function on_field(command, key, field)
  local result = redis.pcall(command, key, field)
  if type(result) == 'number' then
    return result
  elseif string.find(result.err, 'WRONGTYPE', 1, true) then
    return 0
  end
  return call(command, key, field) -- fails again, in Redis's own words
end

-- Another field is someone's data. If they have taken the TTL off it, it is not ours to put back.
local function holds(key, owner)
  return on_field('hexists', key, owner) == 1 and (call('hlen', key) == 1 or call('pttl', key) >= 0)
end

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

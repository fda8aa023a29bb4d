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

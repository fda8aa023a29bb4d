-- Most requests end here, which spares them the cost of defining the rest.
local old_head = call('lindex', KEYS[#KEYS - 2], '0')
if free and not old_head then
  return grant()
end

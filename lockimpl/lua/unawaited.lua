-- With nobody to wake it ends here, which spares it the cost of defining the rest.
local old_head = redis.pcall('lindex', KEYS[#KEYS - 2], '0')
if type(old_head) ~= 'string' then
  return answer
end

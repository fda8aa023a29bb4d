local removed = on_field('hdel', lock, owner) == 1
local answer = settle(removed)
if removed then
  publish(channel, '0')
end
return answer

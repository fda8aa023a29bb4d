if removed then
  publish(channel, '0')
end
return answer

if not holds(lock, owner) then
  return absent()
end
if is_latest() then
  call('hset', lock, owner, ARGV[4])
  took_step()
end
if lease ~= '0' then
  extend(lock, lease)
end
return {1}

-- A claim that its caller never saw gives the tick back. Earlier ticks stay taken.
local marker, wanted = KEYS[4], ARGV[5]
if removed and redis.pcall('get', marker) == wanted then
  call('set', marker, whole(wanted - 1), 'keepttl')
end

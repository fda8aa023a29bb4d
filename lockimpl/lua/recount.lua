-- Sets an owner's hold count, after a re-entry or a release that is not its last.
-- Answers {1} if it holds the lock, {2} if its last release overtook this request, else {0}.
local lock, step, receipt = KEYS[1], KEYS[2], KEYS[3]
local owner, count, number, lease, retention = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]

if redis.call('hexists', lock, owner) == 0 then
  return {redis.call('get', receipt) == owner and 2 or 0}
end
if tonumber(number) > tonumber(redis.call('get', step) or '0') then
  redis.call('hset', lock, owner, count)
  redis.call('set', step, number, 'px', retention)
end
if lease > 0 then
  redis.call('pexpire', lock, string.format('%.0f', math.max(lease, redis.call('pttl', lock))))
end
return {1}

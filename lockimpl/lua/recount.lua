-- Sets an owner's hold count, after a re-entry or a release that is not its last.
-- Answers {1} if it holds the lock, {2} if its last release overtook this request, else {0}.
local lock, step, receipt = KEYS[1], KEYS[2], KEYS[3]
local owner, count, number, lease, retention = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]

if not holds(lock, owner) then
  return on_replica(lock, owner) and REPLICA or {call('get', receipt) == owner and 2 or 0}
end
if tonumber(number) > tonumber(call('get', step) or '0') then
  call('hset', lock, owner, count)
  changed()
  call('set', step, number, 'px', retention)
end
if lease > 0 then
  call('pexpire', lock, string.format('%.0f', math.max(lease, call('pttl', lock))))
end
return {1}

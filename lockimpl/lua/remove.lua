-- The start of both release scripts: ends all of an owner's holds. They answer {1} if this request did that, else {0}.
local lock, step, receipt = KEYS[1], KEYS[2], KEYS[3]
local owner, request, receipt_ttl = ARGV[1], ARGV[2], ARGV[3]
local step_action, retention = ARGV[6], ARGV[7]

local removed = on_field('hdel', lock, owner) == 1
if removed then
  changed()
  call('set', receipt, request, 'px', receipt_ttl)
end
if step_action == 'bar' then
  call('set', step, '0', 'px', retention) -- an acquire of this owner may still be on its way
elseif step_action == 'clear' then
  call('del', step)
end
local answer = {(removed or call('get', receipt) == request) and 1 or 0}

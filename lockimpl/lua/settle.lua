-- The kind's own part has set removed. The answer is 1 if this request has ended the holds, now or before, else {0}.
if removed then
  changed()
  call('set', receipt, request, 'px', receipt_ttl)
end
if step_action == 'bar' then
  call('set', step, '0', 'px', RETENTION) -- an acquire of this owner may still be on its way
elseif step_action == 'clear' then
  call('del', step)
end
local answer = (removed or call('get', receipt) == request) and 1 or {0}

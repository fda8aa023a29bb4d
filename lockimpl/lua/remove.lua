-- The start of every release script, which ends all of an owner's holds, and its wait.
local lock, step, receipt = KEYS[1], KEYS[2], KEYS[3]
local owner, request, receipt_ttl, step_action = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

-- Returns the script's answer: 1 if this request has ended the holds, now or before, else {0}.
local function settle(removed)
  if removed then
    changed()
    call('set', receipt, request, 'px', receipt_ttl)
  end
  if step_action == 'bar' then
    call('set', step, '0', 'px', RETENTION) -- an acquire of this owner may still be on its way
  elseif step_action == 'clear' then
    call('del', step)
  end
  return (removed or call('get', receipt) == request) and 1 or {0}
end

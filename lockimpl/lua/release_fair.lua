-- This is also how a waiter gives up. Trouble with the queue does not fail a release: waiters meet it when they next ask.
pcall(function()
  local old_head = call('lindex', queue, '0')
  if old_head then
    leave(owner)
    local head = live_head()
    if head and (removed or head ~= old_head) then
      wake(head)
    end
    expire_queue()
  end
end)
return answer

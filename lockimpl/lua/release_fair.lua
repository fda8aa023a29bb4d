-- This is also how a waiter gives up.
if old_head then
  leave(owner)
  local head = live_head()
  if head and (removed or head ~= old_head) then
    wake(head)
  end
  expire_queue()
end
return answer

-- The kind's own part has set made_room. This is also how a waiter gives up.
survey()

-- Trouble with the queue does not fail a release: waiters meet it when they next ask.
pcall(function()
  local entry = ARGV[5]
  local gave_up = is_queued(entry)
  if gave_up then
    leave(entry)
  end
  wake_waiters(gave_up or made_room or reaped)
  local head = seen_holder and not client_of(seen_holder) and live_waiter('0')
  if head then
    wake(head) -- so that it learns to listen for Redisson's release
  end
end)
return answer

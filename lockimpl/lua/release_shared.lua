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
end)
return answer

local counter = KEYS[4]

-- Grants the lock to the next in line, who may be dead, for only as long as it could have kept its place.
-- The message names its last request, from which it counts that time.
local function hand_over(head, left, note)
  local timeout, its_request, counter_ttl = string.match(note or '', '^%d+ %d+ ' .. #lock .. ' (%d+) (%d+) (%d+)$')
  if not timeout or left < timeout * 0.6 or call('pttl', lock) ~= -2 then
    return false
  end
  local _, token = issue_token(counter, last_token(counter, call('get', counter)), counter_ttl)
  call('hset', lock, head, '1')
  call('pexpire', lock, whole(math.min(left, tonumber(timeout))))
  leave(head)
  wake(head, ' ' .. its_request .. ' ' .. token)
  local successor = left < MAX_HEARTBEAT and live_waiter('0')
  if successor then
    wake(successor) -- expiry sends no message, and would come before its next heartbeat
  end
  return true
end

-- Redisson's waiters send no heartbeats. If ours ahead of one have died, it would sleep out the lease that has just ended.
local function warn_redisson()
  for _, waiter in ipairs(call('lrange', queue, '0', '15')) do
    if not client_of(waiter) then
      return wake(waiter)
    end
  end
end

-- This is also how a waiter gives up. Trouble with the queue does not fail a release: waiters meet it when they next ask.
pcall(function()
  if not removed then
    leave(owner)
  end
  local head, left, note = live_waiter('0')
  if head and (removed or head ~= old_head) then
    if not hand_over(head, left, note) then
      wake(head)
    end
    if client_of(head) then
      warn_redisson()
    end
  end
end)
return answer

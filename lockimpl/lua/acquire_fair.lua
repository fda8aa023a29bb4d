-- A note is: the deadline, how many of Redisson's waiters are ahead, and the terms of a hand-over, if the waiter takes one.
local timeout, terms = tonumber(ARGV[5]), ARGV[6]
local OURS, REDISSON, NOBODY = 0, 1, 2 -- who is right ahead in the queue
local REDISSON_WAIT = 300000 -- by which each of Redisson's grants lowers every score

local function may_have_redisson_ahead(waiter)
  return not client_of(waiter) or string.find(call('hget', notes, waiter) or '', '^%d+ [1-9]')
end

-- Returns how many of Redisson's waiters are ahead, and whether the last of those ahead is one.
local function count_redisson()
  local count, last_is = 0, false
  for _, waiter in ipairs(call('lrange', queue, '0', '-1')) do
    if waiter == owner then
      break
    end
    last_is = not client_of(waiter)
    count = count + (last_is and 1 or 0)
  end
  return count, last_is
end

local behind_redisson
local function wait(queued)
  local tail, count = call('lindex', queue, '-1'), 0
  if tail and may_have_redisson_ahead(queued and owner or tail) then
    count, behind_redisson = count_redisson()
  end
  local shared = counter_ttl == '0' or count > 0 or tail and not client_of(tail) or holder and is_known(holder) and not client_of(holder)
  stay(owner, queued, timeout, count * REDISSON_WAIT, ' ' .. count .. terms, shared)
end

local queued = timeout > 0 and is_queued(owner)
if queued then
  wait(true)
end
local head, head_left = live_waiter('0')

if free and (not head or head == owner) then
  local answer = grant()
  leave(owner)
  local successor = tonumber(lease) < MAX_HEARTBEAT and live_waiter('0')
  if successor then
    wake(successor) -- expiry sends no message, and would come before its next heartbeat
  end
  return answer
end

if head and head ~= old_head and head ~= owner then
  wake(head)
end
if timeout == 0 then
  return on_replica(lock, owner) and REPLICA or {REFUSED, ttl, 0}
end
if not queued then
  wait(false)
end

if head and head ~= owner then
  return {REFUSED, free and head_left or -1, behind_redisson and REDISSON or OURS}
elseif unannounced then
  return {REFUSED, ttl, OURS, 1}
end
return {REFUSED, ttl, client_of(holder or '') and NOBODY or REDISSON}

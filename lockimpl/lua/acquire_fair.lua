-- A note is: the deadline, how many of Redisson's waiters are ahead, the length of the name, and the terms of a
-- hand-over, if the waiter takes one. The length tells a from {a}, which share the queue.
local timeout, terms = tonumber(ARGV[5]), ARGV[6]
local OURS, REDISSON, NOBODY = 0, 1, 2 -- who is right ahead in the queue
local REDISSON_WAIT = 300000 -- by which each of Redisson's grants lowers every score

local NEAR = 64 -- further back than this, counting those ahead at each heartbeat would cost too much

local function noted_count(waiter)
  return tonumber(string.match(call('hget', notes, waiter) or '', '^%d+ (%d+)') or '0')
end

-- Returns how many of Redisson's waiters are among the first so many, and whether the last is one.
local function count_redisson(waiters)
  local count, last_is = 0, false
  for _, waiter in ipairs(waiters > 0 and call('lrange', queue, '0', waiters - 1) or {}) do
    last_is = not client_of(waiter)
    count = count + (last_is and 1 or 0)
  end
  return count, last_is
end

-- The same for those ahead of the owner. Far back it goes by the notes, whose counts may be too high by now.
local function redisson_ahead(queued)
  local count, place = 0, nil
  if queued then
    count = noted_count(owner)
    place = count > 0 and call('lpos', queue, owner, 'maxlen', NEAR)
  else
    local waiter = call('lindex', queue, '-1')
    while waiter and not client_of(waiter) do
      count = count + 1
      waiter = call('lindex', queue, -1 - count)
    end
    count = count + (waiter and noted_count(waiter) or 0)
    place = count > 0 and call('llen', queue)
  end
  if place and place <= NEAR then
    return count_redisson(place)
  end
  return count, false
end

local behind_redisson
local function wait(queued)
  local tail, count = call('lindex', queue, '-1'), nil
  count, behind_redisson = redisson_ahead(queued)
  local shared = counter_ttl == '0' or count > 0 or tail and not client_of(tail) or holder and is_known(holder) and not client_of(holder)
  stay(owner, queued, timeout, count * REDISSON_WAIT, ' ' .. count .. ' ' .. #lock .. terms, shared)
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

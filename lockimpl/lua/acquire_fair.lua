-- A refusal answers {REFUSED, ms until it is worth asking again or -1, whether a Redisson client is ahead, whether to poll}.
local queue_timeout, lease_is_brief = tonumber(ARGV[6]), ARGV[7] == '1'
local waits = queue_timeout > 0

local function stay_queued()
  call('zadd', timeouts, string.format('%.0f', now_ms + queue_timeout), owner)
end

local old_head = call('lindex', queue, '0')
local place = old_head and call('lpos', queue, owner)
if place then
  stay_queued()
end
local head, head_left = live_head()

if free and (not head or head == owner) then
  local granted = grant()
  if head then
    leave(owner)
    expire_queue()
    local successor = lease_is_brief and live_head()
    if successor then
      wake(successor) -- expiry sends no message, and would come before its next heartbeat
    end
  end
  return granted
end

if head and head ~= old_head and head ~= owner then
  wake(head)
end
if not waits then
  return on_replica(lock, owner) and REPLICA or {REFUSED, ttl, 0}
end
if not place then
  if not old_head then
    call('zscore', timeouts, owner) -- fails on a key of another type while nothing has changed
  end
  call('rpush', queue, owner)
  changed()
  stay_queued()
end
expire_queue()

local ahead, pause
if not head or head == owner then
  if unannounced then
    return {REFUSED, ttl, 0, 1}
  end
  ahead, pause = holder, ttl
else
  ahead = call('lindex', queue, call('lpos', queue, owner) - 1)
  pause = free and head_left or -1
end
return {REFUSED, pause, client_of(ahead) and 0 or 1}

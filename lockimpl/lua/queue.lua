-- The fair queue: Redisson's list of owners, with the time at which each loses its place.
local queue, timeouts = KEYS[#KEYS - 1], KEYS[#KEYS]
local clock = call('time')
local now_ms = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- Returns the client of one of our owners, and nil for one of Redisson's.
local function client_of(waiter)
  return string.match(waiter, '^(lockimpl%-%x+):')
end

-- Our waiters share a channel per client, which saves them a subscription for each wait.
local function wake(waiter)
  local client = client_of(waiter)
  if client then
    publish(channel .. ':' .. client, waiter)
  else
    publish(channel .. ':' .. waiter, '0')
  end
end

local function leave(waiter)
  call('lrem', queue, '1', waiter)
  call('zrem', timeouts, waiter)
end

-- Drops overdue waiters from the front. Returns the first live one and the time it has left.
local function live_head()
  while true do
    local head = call('lindex', queue, '0')
    if not head then
      return nil
    end
    local timeout = call('zscore', timeouts, head)
    if timeout and tonumber(timeout) > now_ms then
      return head, tonumber(timeout) - now_ms
    end
    leave(head)
  end
end

-- The queue lasts as long as its most patient waiter, so that dead ones leave nothing behind.
local function expire_queue()
  local latest = call('zrange', timeouts, '-1', '-1', 'withscores')[2]
  if latest then
    local left = string.format('%.0f', math.max(tonumber(latest) - now_ms, 1))
    call('pexpire', queue, left)
    call('pexpire', timeouts, left)
  end
end

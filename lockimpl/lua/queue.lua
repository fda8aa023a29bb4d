-- The queue: Redisson's list of waiters, with the score at which Redisson drops each, and our own notes on them.
-- A note starts with the waiter's deadline. Redisson changes scores, so for a waiter with a note only that counts.
local queue, timeouts, notes = KEYS[#KEYS - 2], KEYS[#KEYS - 1], KEYS[#KEYS]
local dropped -- whether this script has found a waiter overdue

-- Our waiters share a channel per client, which saves them a subscription for each wait.
local function wake(waiter, more)
  local client = client_of(waiter)
  if client then
    publish(channel .. ':' .. client, waiter .. (more or ''))
  else
    publish(channel .. ':' .. waiter, '0')
  end
end

-- Searching the list is slow, and needed only if one of the keys has been lost.
local function is_queued(waiter)
  if call('llen', queue) == call('zcard', timeouts) then
    return call('zscore', timeouts, waiter)
  end
  return call('lpos', queue, waiter)
end

local function leave(waiter)
  call('lrem', queue, '1', waiter)
  call('zrem', timeouts, waiter)
  call('hdel', notes, waiter)
end

-- Returns the waiter at a place, the time that it has left and its note, after dropping overdue ones from there.
local function live_waiter(place)
  while true do
    local waiter = call('lindex', queue, place)
    if not waiter then
      return nil
    end
    local note = call('hget', notes, waiter)
    local deadline = tonumber(note and string.match(note, '^%d+') or call('zscore', timeouts, waiter) or '0')
    if deadline > now_ms() then
      return waiter, deadline - now_ms(), note
    end
    leave(waiter)
    dropped = true
  end
end

-- Joins the queue, or keeps a place in it. The score is later than the deadline by margin.
-- The queue lasts as long as its most patient waiter, so that dead ones leave nothing behind. But Redisson never
-- extends a TTL, so one that it may use has none, and is never given one.
local function stay(waiter, queued, timeout, margin, note, for_ever)
  local ttl, deadline = call('pttl', queue), now_ms() + timeout
  if not queued then
    call('hlen', notes) -- fails on a key of another type while nothing has changed
    if call('rpush', queue, waiter) == 1 then
      call('del', notes) -- of waiters whom Redisson has dropped
    end
    changed()
  end
  call('zadd', timeouts, whole(deadline + margin), waiter)
  call('hset', notes, waiter, whole(deadline) .. note)
  for _, key in ipairs({queue, timeouts, notes}) do
    if for_ever or ttl == -1 then
      call('persist', key)
    else
      call('pexpire', key, whole(math.max(timeout, ttl)))
    end
  end
end

-- Redisson's expirable semaphore: a sorted set of the permits that are out, scored by their deadlines, and a count of the rest.
-- Ours are named after their owner, and their deadlines are on the server's clock.
local function permit_of(owner, number)
  return owner .. '#' .. number
end

-- Returns the deadline of an owner's permits, or nil unless it has them all.
local function deadline_of(permits, owner, count)
  local deadline
  for number = 1, count do
    deadline = tonumber(call('zscore', permits, permit_of(owner, number)) or '0')
    if deadline < now_ms() then
      return nil
    end
  end
  return deadline
end

local function lend(permits, owner, count, deadline)
  for number = 1, count do
    call('zadd', permits, whole(deadline), permit_of(owner, number))
    changed()
  end
end

-- Both keys last as long as the last permit, if that is ours. Redisson takes permits without extending either,
-- so once none of our holders is sure to come back and do it, they are for ever.
local function expire_permits(permits, free_count, for_ever)
  local last = call('zrange', permits, '-1', '-1', 'withscores')
  if for_ever or not client_of(last[1]) then
    call('persist', free_count)
    call('persist', permits)
    return
  end
  local left = whole(math.max(last[2] - now_ms(), 1))
  call('pexpire', free_count, left)
  call('pexpire', permits, left)
end

-- Extends an owner's permits, and reports whether it has them. It always writes, so that a WAIT after it means something.
local function renew_permits(permits, free_count, owner, count, lease)
  local deadline = deadline_of(permits, owner, count)
  if deadline then
    lend(permits, owner, count, math.max(deadline + 1, now_ms() + lease))
    expire_permits(permits, free_count, call('pttl', free_count) == -1)
  end
  return deadline
end

-- If the permits are evicted, only the token counter shows that the count is ours. So it must outlast the count.
local function keep_counter(counter, free_count)
  local left, needed = call('pttl', counter), call('pttl', free_count)
  if left >= 0 and left < needed then
    call('pexpire', counter, whole(needed + RETENTION))
  end
end

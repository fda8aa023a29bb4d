local tag, redisson_channel = ARGV[#ARGV - 3], ARGV[#ARGV - 2]
local own_lease = lease_key(tag, owner, 1)
local ALL, NEVER = 1e9, 1e15
local room, soonest, reaped, seen_holder = 0, NEVER, false, nil

-- A 1 wakes all of a client's waiters that are asleep. A 0 wakes one, and is kept for one that is about to sleep.
local function wake_redisson()
  publish(redisson_channel, '1')
  publish(redisson_channel, '0')
end

-- A hash with no TTL is someone's data, whatever its fields.
local function mode_of_lock()
  local mode = redis.pcall('hget', lock, 'mode')
  return (mode == 'read' or mode == 'write') and call('pttl', lock) >= 0 and mode
end

-- Returns the ms that a reader has left, or nil if it has none.
local function lease_of(reader, count)
  for number = client_of(reader) and 1 or tonumber(count) or 0, 1, -1 do
    local left = call('pttl', lease_key(tag, reader, number))
    if left ~= -2 then
      return left >= 0 and left or NEVER
    end
  end
end

-- Removes readers whose leases are over, up to the first live one, and frees the lock if there is none.
local function find_live_reader()
  local cursor = '0'
  repeat
    local page = call('hscan', lock, cursor)
    local fields = page[2]
    for i = 1, #fields, 2 do
      if fields[i] ~= 'mode' then
        local left = NEVER -- what is no reader's count is someone's data
        if is_known(fields[i]) and is_count(fields[i + 1]) and #fields[i + 1] < 5 then
          left = lease_of(fields[i], fields[i + 1])
        end
        if left then
          room, soonest, seen_holder = ALL - 1, left, fields[i]
          return
        end
        call('hdel', lock, fields[i])
      end
    end
    cursor = page[1]
  until cursor == '0'
  call('del', lock)
  wake_redisson()
  room, reaped = ALL, true
end

local function survey()
  local ttl, mode = call('pttl', lock), mode_of_lock()
  if ttl == -2 then
    room = ALL
  elseif mode == 'read' then
    find_live_reader()
  end
  if ttl >= 0 and room ~= ALL then
    soonest = math.min(soonest, ttl)
  end
  return ttl, mode
end

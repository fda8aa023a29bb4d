local permits, free_count = lock, KEYS[#KEYS - 3]
local size, demand, permanent, redisson_channel = tonumber(ARGV[#ARGV - 5]), tonumber(ARGV[#ARGV - 4]), ARGV[#ARGV - 3] == '1', ARGV[#ARGV - 2]
local ALL, NEVER = 1e9, 1e15
local room, soonest, reaped, seen_holder

local count_ttl, count_text = call('pttl', free_count), redis.pcall('get', free_count)
local is_a_count = not count_text or type(count_text) == 'string' and string.find(count_text, '^%-?%d+$')
local out = call('zcard', permits)
room = is_a_count and count_text and tonumber(count_text) or size - out

-- Writes the count back, after that many permits have come back or, if it is negative, gone out.
local function recount(returned)
  room, out = room + returned, out - returned
  local for_ever = permanent or count_ttl == -1
  if not is_a_count then
    return -- someone has put data there
  elseif out == 0 and not for_ever then
    call('del', free_count)
  else
    call('set', free_count, whole(room))
    expire_permits(permits, free_count, for_ever)
  end
  if (returned > 0 or for_ever and not count_text) and room > 0 then -- Redisson may be waiting for a count to appear
    publish(redisson_channel, whole(room))
  end
end

local function survey()
  local overdue = call('zremrangebyscore', permits, '-inf', '(' .. whole(now_ms()))
  reaped = overdue > 0
  if reaped then
    recount(overdue)
  end
  local first = call('zrange', permits, '0', '0', 'withscores')
  seen_holder, soonest = first[1], first[2] and math.min(first[2] - now_ms(), NEVER) or NEVER
end

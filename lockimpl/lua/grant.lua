-- The start of both acquire scripts. They answer {status, value}.
local lock, step, receipt, counter = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local owner, lease, retention = ARGV[1], ARGV[2], tonumber(ARGV[3])
local unanswered, bar_ttl = ARGV[#ARGV - 1], ARGV[#ARGV]
local REFUSED, GRANTED, STALE, FOREIGN = 0, 1, 2, 3

local stored = call('mget', step, receipt, counter)
local moved_on = stored[1] and tonumber(stored[1])
if moved_on and (moved_on >= 0 or tonumber(unanswered) < -moved_on) or stored[2] == owner then
  return {STALE, 0} -- the owner has moved on since it sent this
end
local last = stored[3] and tonumber(stored[3])
if not stored[3] then
  call('get', counter) -- fails on a key of another type, which MGET passes over and SET would replace
elseif not (last and last < 2 ^ 53 - 1) then
  return redis.error_reply('ERR the token counter does not hold a number below 2^53, and is left alone')
end

-- The clock keeps tokens rising when the counter is lost, and the counter when the clock goes back.
local function issue_token()
  local time = call('time')
  local now = time[1] * 1000000 + time[2]
  local token = math.max(now, (last or 0) + 1)
  local text = string.format('%.0f', token)
  if retention == 0 or (last and call('pttl', counter) == -1) then
    call('set', counter, text)
  else
    call('set', counter, text, 'px', string.format('%d', math.floor((token - now) / 1000) + retention))
  end
  return token
end

-- An earlier request that is still on its way must not bring the lock back after a loss.
local function bar_earlier()
  if unanswered ~= '0' then
    call('set', step, '-' .. unanswered, 'px', bar_ttl)
  end
end

local function grant()
  local token = issue_token()
  bar_earlier()
  call('hset', lock, owner, '1')
  changed()
  call('pexpire', lock, lease)
  return {GRANTED, token}
end

local ttl = call('pttl', lock)
local free = ttl == -2
local kind, holder
if not free then
  kind, holder = occupant(lock)
end
if holder == owner then
  -- A repeat of a request that was granted. It must write, or a WAIT after it would prove nothing.
  call('pexpire', lock, string.format('%.0f', math.max(tonumber(lease), ttl)))
  bar_earlier()
  return {GRANTED, last or issue_token()}
end
if not (free or holder or may_be_a_lock(kind, ttl)) then
  return on_replica(lock, owner) and REPLICA or {FOREIGN, ttl, kind}
end
local unannounced = ttl >= 0 and not (holder and is_known(holder)) -- whoever has it will publish no release

-- The start of every acquire script. They answer with the token, or {FOREIGN, ttl, type}, or
-- {REFUSED, ms until it is worth asking again or -1, who is ahead, whether to poll}.
local lock, step, receipt, counter = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local owner, lease, counter_ttl, unanswered = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local REFUSED, STALE, FOREIGN = 0, 2, 3

local stored = call('mget', step, receipt, counter)
local moved_on = stored[1] and tonumber(stored[1])
if moved_on and (moved_on >= 0 or tonumber(unanswered) < -moved_on) or stored[2] == owner then
  return {STALE, 0} -- the owner has moved on since it sent this
end
local last = last_token(counter, stored[3])

-- An earlier request that is still on its way must not bring the lock back after a loss.
local function granted(token)
  if unanswered ~= '0' then
    call('set', step, '-' .. unanswered, 'px', RETENTION)
  end
  return token
end

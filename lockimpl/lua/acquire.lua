-- A refusal answers {REFUSED, the lock's ttl, how many clients have waited longer}.
-- The line binds nobody. It lets waiters take turns to ask, so that they neither stampede nor starve.
local line, stage, client, line_ttl = KEYS[5], ARGV[4], ARGV[5], ARGV[6]

if free then
  if stage == 'waited' or stage == 'outwaited' then
    local place = stage == 'outwaited' and redis.call('lpos', line, client)
    if place then
      redis.call('ltrim', line, place, '-1') -- those ahead let their turn pass
    end
    redis.call('lrem', line, '1', client)
  end
  return grant()
end
if stage == 'once' then
  return {REFUSED, ttl, 0}
end
local place = redis.call('lpos', line, client) or redis.call('rpush', line, client) - 1
redis.call('pexpire', line, line_ttl)
return {REFUSED, ttl, place}

-- A refusal answers {REFUSED, the lock's ttl, how many clients have waited longer, whether to poll}.
-- The line binds nobody. It lets waiters take turns to ask, so that they neither stampede nor starve.
local line, stage, client, line_ttl = KEYS[5], ARGV[4], ARGV[5], ARGV[6]

if free then
  if stage == 'waited' or stage == 'outwaited' then
    local place = stage == 'outwaited' and call('lpos', line, client)
    if place then
      call('ltrim', line, place, '-1') -- those ahead let their turn pass
    end
    call('lrem', line, '1', client)
  end
  return grant()
end
if stage == 'once' then
  return on_replica(lock, owner) and REPLICA or {REFUSED, ttl, 0}
end
local place = call('lpos', line, client) or call('rpush', line, client) - 1
call('pexpire', line, line_ttl)
return {REFUSED, ttl, place, unannounced and 1 or 0}

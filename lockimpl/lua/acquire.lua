-- A refusal says how many clients have waited longer.
-- The line binds nobody. It lets waiters take turns to ask, so that they neither stampede nor starve.
local line, stage, line_ttl = KEYS[5], ARGV[5], ARGV[6]

if free then
  local place = stage == 'outwaited' and call('lpos', line, client_of(owner))
  if place then
    call('ltrim', line, place, '-1') -- those ahead let their turn pass
  end
  call('lrem', line, '1', client_of(owner))
  return grant()
end
if stage == 'once' then
  return on_replica(lock, owner) and REPLICA or {REFUSED, ttl, 0}
end
local place = call('lpos', line, client_of(owner)) or call('rpush', line, client_of(owner)) - 1
call('pexpire', line, line_ttl)
return {REFUSED, ttl, place, unannounced and 1 or 0}

-- The start of both recount scripts, which set an owner's hold count after a re-entry or a release that is not its last.
-- They answer {1} if it holds the lock, {2} if its last release overtook this request, else {0}.
local lock, step, receipt = KEYS[1], KEYS[2], KEYS[3]
local owner, number, lease = ARGV[1], ARGV[2], ARGV[3]

local function absent()
  return on_replica(lock, owner) and REPLICA or {call('get', receipt) == owner and 2 or 0}
end

local function is_latest()
  return tonumber(number) > tonumber(call('get', step) or '0')
end

local function took_step()
  changed()
  call('set', step, number, 'px', RETENTION)
end

local writes = not string.find(ARGV[6], ' 1$')
local demand = writes and ALL or 1

local function take()
  if writes then
    call('hset', lock, 'mode', 'write', owner .. ':write', '1')
    changed()
  else
    call('hset', lock, 'mode', 'read', owner, '1')
    changed()
    call('set', own_lease, '1', 'px', lease)
  end
  extend(lock, lease)
  room = room - demand
end

local is_writer, is_reader = roles_of(lock, tag, owner)
if is_writer or is_reader then -- a repeat of a request that was granted
  if is_reader then
    extend(own_lease, lease)
  end
  extend(lock, lease)
  return granted(issue_token(counter, last, counter_ttl))
end

local unannounced
if not writes and mode_of_lock() == 'read' and call('llen', queue) == 0 then
  room = ALL - 1 -- and no reason to look at each reader
else
  local ttl, mode = survey()
  if ttl ~= -2 and not mode then -- another kind of lock, which tells our queue of no release
    local kind, holder = occupant(lock)
    if not (holder or may_be_a_lock(kind, ttl)) then
      return on_replica(lock, owner) and REPLICA or {FOREIGN, ttl, kind}
    end
    unannounced = true
  end
end

local function redisson_holds()
  if room == ALL or unannounced then
    return false
  end
  local fields = call('hlen', lock) <= 100 and call('hgetall', lock) or {seen_holder}
  for i = 1, #fields, 2 do
    if fields[i] ~= 'mode' and not client_of(fields[i]) then
      return true
    end
  end
end

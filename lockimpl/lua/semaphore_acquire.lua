local OTHER_SIZE = 4

if renew_permits(permits, free_count, owner, demand, lease) then -- a repeat of a request that was granted
  local answer = granted(issue_token(counter, last, counter_ttl))
  keep_counter(counter, free_count)
  return answer
end
if not is_a_count then
  return on_replica(lock, owner) and REPLICA or {FOREIGN, count_ttl, call('type', free_count).ok}
end
if out == 0 and count_ttl >= 0 and last and 0 <= room and room < size then
  room = size -- the count has outlived its permits, as after an eviction
elseif room + out ~= size then
  return on_replica(lock, owner) and REPLICA or {OTHER_SIZE, room + out, count_ttl}
end
survey()

local function take()
  lend(permits, owner, demand, now_ms() + lease)
  recount(out - call('zcard', permits))
  keep_counter(counter, free_count)
end

local unannounced = false
local function redisson_holds()
  for _, permit in ipairs(call('zrange', permits, '0', '99')) do
    if not client_of(permit) then
      return true
    end
  end
end

-- Takes a lock that has one holder.
local function grant()
  local answer = granted(issue_token(counter, last, counter_ttl))
  call('hset', lock, owner, '1')
  changed()
  call('pexpire', lock, lease)
  return answer
end

local ttl = call('pttl', lock)
local free = ttl == -2

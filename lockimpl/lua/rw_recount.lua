-- The owner that lets go of its last write hold, and keeps a read hold, has downgraded. It never writes again.
local reads, writes = ARGV[4], ARGV[5]

local is_writer, is_reader = roles_of(lock, tag, owner)
if not (is_writer or is_reader) then
  return absent()
end
if is_latest() and (is_writer or writes == '0') then
  if reads == '0' then
    call('hdel', lock, owner)
  else
    call('hset', lock, owner, reads)
  end
  took_step()
  is_reader = reads ~= '0'
  if not is_reader then
    call('del', own_lease)
  elseif is_writer then
    call('set', own_lease, '1', 'px', whole(math.max(call('pttl', lock), 1)))
  end
  if writes ~= '0' then
    call('hset', lock, owner .. ':write', writes)
  elseif is_writer then
    call('hdel', lock, owner .. ':write')
    call('hset', lock, 'mode', 'read')
    wake_redisson()
    survey()
    pcall(wake_waiters, true)
  end
end
if lease ~= '0' then
  if is_reader then
    extend(own_lease, lease)
  end
  extend(lock, lease)
end
return {1}

local is_writer, is_reader = roles_of(lock, tag, owner)
if on_field('hdel', lock, owner) == 1 then
  changed()
  call('del', own_lease)
end
if is_writer then
  call('hdel', lock, owner .. ':write')
  changed()
  call('hset', lock, 'mode', 'read') -- with no reader, which frees it
end
local removed = is_writer or is_reader
local made_room = false -- survey frees the lock, if this was its last holder

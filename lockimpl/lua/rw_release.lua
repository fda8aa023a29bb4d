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
local answer = settle(is_writer or is_reader)
survey()
local has_more_room = reaped

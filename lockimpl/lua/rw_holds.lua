-- Redisson's read-write lock: a hash with the mode, a count for each reader, and one for the writer.
-- A reader's lease is on keys of its own. Redisson has one for each of its holds, and we have only the first.
local function lease_key(tag, reader, number)
  return tag .. ':' .. reader .. ':rwlock_timeout:' .. number
end

-- Returns whether the owner writes, and whether it reads.
local function roles_of(lock, tag, owner)
  return on_field('hexists', lock, owner .. ':write') == 1,
    on_field('hexists', lock, owner) == 1 and call('pttl', lease_key(tag, owner, 1)) ~= -2
end

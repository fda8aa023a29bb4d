-- Another field is someone's data. If they have taken the TTL off it, it is not ours to put back.
local function holds(key, owner)
  return on_field('hexists', key, owner) == 1 and (call('hlen', key) == 1 or call('pttl', key) >= 0)
end

-- It never shortens a lease, and always writes, so that a WAIT after it means something.
local function extend(key, lease)
  call('pexpire', key, string.format('%.0f', math.max(tonumber(lease), call('pttl', key))))
end

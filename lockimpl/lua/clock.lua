local clock -- the server's, once it has been read

local function now_ms()
  clock = clock or call('time')
  return clock[1] * 1000 + math.floor(clock[2] / 1000)
end

-- Redis would write a large number with an exponent.
local function whole(number)
  return string.format('%.0f', number)
end

-- Returns the number in the counter, given its text, or nil if there is none.
local function last_token(counter, text)
  if not text then
    call('get', counter) -- fails on a key of another type, which MGET passes over and SET would replace
    return nil
  end
  local last = tonumber(text)
  if not (last and last < 2 ^ 53 - 1) then
    error('the token counter does not hold a number below 2^53, and is left alone', 0)
  end
  return last
end

-- The clock keeps tokens rising when the counter is lost, and the counter when the clock goes back.
local function issue_token(counter, last, counter_ttl)
  local time = call('time')
  local second = time[1] * 1000000
  local now = second + time[2]
  local token, text = now, time[1] .. string.sub('00000' .. time[2], -6)
  if last and last >= now then
    token, text = last + 1, string.format('%.0f', last + 1)
  end
  if counter_ttl == '0' then
    call('set', counter, text)
  elseif last and last >= second and token == now or last and call('pttl', counter) == -1 then
    call('set', counter, text, 'keepttl') -- it has none, or an earlier token of this second has set it
  else
    call('set', counter, text, 'px', string.format('%.0f', math.floor((token - now) / 1000) + counter_ttl))
  end
  return token, text
end

-- A grant is announced too, to those who watch the election.
local grant_quietly = grant
local function grant()
  local answer = grant_quietly()
  publish(channel, '0')
  return answer
end

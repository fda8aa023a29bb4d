-- Returns the start of the server's present tick, and whether the marker shows that its job has been begun.
local function present_tick(marker, period)
  local start = now_ms() - now_ms() % period
  local last = tonumber(call('get', marker) or '-1')
  if not last then
    error("the job's marker does not hold a number, and is left alone", 0)
  end
  return start, last >= start
end

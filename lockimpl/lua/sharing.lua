-- How waiters are served by a lock that has room for several. An entry in the queue is an owner and what it asks for.
-- The kind's own part comes before this, and sets room, and soonest: the ms until a lease that is in the way may end.

local FRONT = 32 -- only so many waiters are served at a time, which bounds a script's work
local first_lapse = NEVER -- the ms until a waiter that has been passed may be dropped

-- Calls visit for each waiter ahead of entry that there is room for. Returns the room that they leave, or -1 and the first without.
local function walk(entry, visit)
  local left = room
  for place = 0, FRONT - 1 do
    local waiter, time_left = live_waiter(place)
    if not waiter or waiter == entry then
      return left
    end
    soonest, first_lapse = math.min(soonest, time_left), math.min(first_lapse, time_left)
    left = left - (tonumber(string.match(waiter, ' (%d+)$') or ALL))
    if left < 0 then
      return -1, waiter
    end
    visit(waiter)
  end
  return -1
end

local function pass() end

-- Follows a change. Expiry sends no message, so the first without room is told of one that would come before its next heartbeat.
local function wake_waiters(has_more_room)
  if has_more_room or soonest < MAX_HEARTBEAT then
    local _, first_without = walk(nil, has_more_room and wake or pass)
    if first_without and soonest < MAX_HEARTBEAT then
      wake(first_without)
    end
  end
end

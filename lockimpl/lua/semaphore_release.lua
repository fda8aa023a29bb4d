local had_all, returned = deadline_of(permits, owner, demand), 0
for number = 1, demand do
  returned = returned + call('zrem', permits, permit_of(owner, number))
end
if returned > 0 then
  changed()
  recount(returned)
end
local answer = settle(had_all)
survey()
local has_more_room = returned > 0 or reaped

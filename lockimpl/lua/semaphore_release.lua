local removed, returned = deadline_of(permits, owner, demand), 0
for number = 1, demand do
  returned = returned + call('zrem', permits, permit_of(owner, number))
end
if returned > 0 then
  changed()
  recount(returned)
end
local made_room = returned > 0

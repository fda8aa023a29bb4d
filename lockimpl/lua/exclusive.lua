-- Deals with the owner's own record, and with a key that is no lock.
local kind, holder
if not free then
  kind, holder = occupant(lock)
end
if holder == owner then
  -- A repeat of a request that was granted, or one that a hand-over overtook.
  extend(lock, lease)
  return granted(last or issue_token(counter, last, counter_ttl))
end
if not (free or holder or may_be_a_lock(kind, ttl)) then
  return on_replica(lock, owner) and REPLICA or {FOREIGN, ttl, kind}
end
local unannounced = ttl >= 0 and not (holder and is_known(holder)) -- whoever has it will publish no release

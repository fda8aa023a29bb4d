-- Answers {ttl, owner, count}. As a script, it never goes to a replica.
local holder = redis.call('hgetall', KEYS[1])
return {redis.call('pttl', KEYS[1]), holder[1] or '', holder[2] or '0'}

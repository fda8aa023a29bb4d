local channel, sharded = ARGV[#ARGV - 1], ARGV[#ARGV] == '1'

-- Redisson listens to either kind of message in a cluster. A message that fails only delays a waiter.
local function publish(to, message)
  redis.pcall('publish', to, message)
  if sharded then
    redis.pcall('spublish', to, message)
  end
end

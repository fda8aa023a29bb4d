-- The start of every release script, which ends all of an owner's holds, and its wait.
local lock, step, receipt = KEYS[1], KEYS[2], KEYS[3]
local owner, request, receipt_ttl, step_action = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

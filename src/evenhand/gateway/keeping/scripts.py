"""The Lua that Redis runs, each script as one atomic step.

The keys are always the facts, the sequences, the replicas and the log. A replica's value is
"EXPIRY WRITES CLAIMS": when it counts as dead by Redis's clock, how often it has written, and JSON.
"""

_NOW = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
"""

# Takes the names of sequences. Gives their records, and the name and value of each live replica.
READ = (
    _NOW
    + """
local records, live = {}, {}
for i, name in ipairs(ARGV) do records[i] = redis.call('HGET', KEYS[2], name) end
local replicas = redis.call('HGETALL', KEYS[3])
for i = 1, #replicas, 2 do
  if tonumber(string.match(replicas[i + 1], '^%d+')) > now then
    live[#live + 1] = {replicas[i], replicas[i + 1]}
  end
end
return {records, live}
"""
)

# Commits unless a sequence has moved since it was read, and renews the replica's lease.
WRITE = (
    _NOW
    + """
local given = cjson.decode(ARGV[1])
for name, records in pairs(given.changes) do
  if (redis.call('HGET', KEYS[2], name) or '') ~= records[1] then return 0 end
end
redis.call('HSET', KEYS[3], given.replica, string.format('%.0f ', now + given.lease) .. given.value)
for name, records in pairs(given.changes) do redis.call('HSET', KEYS[2], name, records[2]) end
for _, entry in ipairs(given.entries) do
  redis.call('XADD', KEYS[4], 'MAXLEN', '~', given.keep, '*', 'entry', entry)
end
local replicas = redis.call('HGETALL', KEYS[3])
for i = 1, #replicas, 2 do
  if tonumber(string.match(replicas[i + 1], '^%d+')) <= now then
    redis.call('HDEL', KEYS[3], replicas[i])
  end
end
return 1
"""
)

# Takes records by name, and puts back each that is further on than the one in Redis.
REMIND = """
for name, record in pairs(cjson.decode(ARGV[1])) do
  local stored = redis.call('HGET', KEYS[2], name)
  if not stored or cjson.decode(stored).length < cjson.decode(record).length then
    redis.call('HSET', KEYS[2], name, record)
  end
end
"""

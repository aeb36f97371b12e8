#!lua
-- What each site's controllers say of themselves. With no arguments, it answers with this server's
-- time in ms, and then each field and its value. No safety rests on any of it.
local key, site, identity, lasts_ms, text = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local EVERY_FIELD = 2147483647
local now_ms = math.floor((string.match(redis.call('INFO', 'server'), '\nserver_time_usec:(%d+)') or 0) / 1000)
if not site then
  return { now_ms, redis.call('HRANDFIELD', key, EVERY_FIELD, 'WITHVALUES') }
end

-- Only a site's own controllers delete its old reports, so a lost site keeps its last.
for _, field in ipairs(redis.call('HRANDFIELD', key, EVERY_FIELD)) do
  if string.sub(field, 1, #site + 1) == site .. '\t' then
    local ends_ms = string.match(redis.call('HMGET', key, field)[1], '^(%d+)\t')
    if ends_ms and tonumber(ends_ms) < now_ms then
      redis.call('HDEL', key, field)
    end
  end
end
return redis.call('HSET', key, site .. '\t' .. identity, string.format('%.0f\t', now_ms + lasts_ms) .. text)

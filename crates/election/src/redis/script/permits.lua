#!lua
-- KEYS: one for each guarded pod. ARGV: 'renew' or 'read', and a value that no call had before.
--
-- A reader takes a key that has not changed to mean that nobody has renewed. So it fills a key that
-- is missing, and is told the server's ids, which a restart from a snapshot changes.
local is_renewal, fresh = ARGV[1] == 'renew', ARGV[2]
-- Far longer than any permit.
local KEPT_MS = '3600000'
local reply = {}
if not is_renewal then
  local info = redis.call('INFO', 'server', 'replication')
  reply[1] = string.match(info, '\nrun_id:(%x+)') .. string.match(info, '\nmaster_replid:(%x+)')
end
for index, key in ipairs(KEYS) do
  local value = not is_renewal and redis.call('GET', key)
  if not value then
    redis.call('SET', key, fresh, 'PX', KEPT_MS)
  end
  reply[index + 1] = not is_renewal and (value or fresh) or nil
end
return reply

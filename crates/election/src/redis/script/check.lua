-- For `redleader check`. It never calls `reply`, so it writes nothing.
local valkey = match(info, '\nvalkey_version:([%w.-]+)')
local software = valkey and 'Valkey ' .. valkey or 'Redis ' .. (match(info, '\nredis_version:([%w.-]+)') or '?')
local is_known, may_publish = pcall(redis.acl_check_cmd, 'PUBLISH', channel, '')
-- INFO has the second field only while min-replicas-to-write is in force.
local is_unfenced = find(info, '\nconnected_slaves:[1-9]') and not find(info, '\nmin_slaves_good_slaves:', 1, true)
return { run_id, software, is_known and may_publish and 1 or 0, is_unfenced and 1 or 0 }

-- For `redleader check`. It never calls `reply`, so it writes nothing.
local valkey = match(info, '\nvalkey_version:([%w.-]+)')
local software = valkey and 'Valkey ' .. valkey or 'Redis ' .. (match(info, '\nredis_version:([%w.-]+)') or '?')
local is_known, may_publish = pcall(redis.acl_check_cmd, 'PUBLISH', channel, '')
return { run_id, software, is_known and may_publish and 1 or 0 }

-- The part of Redis that our scripts use. tests/differential.rs compares it with the real thing.
local server, now_ms, published

-- Like Redis, it drops an expired key when something looks at it.
local function lookup(key)
  local expires_ms = server.expiries[key]
  if expires_ms and now_ms > expires_ms then
    server.values[key], server.expiries[key] = nil, nil
  end
  return server.values[key]
end

local function lookup_as(kind, key)
  local value = lookup(key)
  if value and type(value) ~= kind then
    error({ err = 'WRONGTYPE Operation against a key holding the wrong kind of value' })
  end
  return value
end

local commands = {}

function commands.INFO()
  return '# Server\r\nrun_id:' .. server.run_id .. string.format('\r\nserver_time_usec:%.0f000', now_ms)
    .. '\r\n# Replication\r\nrole:' .. server.role
    .. '\r\nmaster_replid:' .. server.replid .. '\r\nmaster_replid2:' .. server.replid2 .. '\r\n'
    .. (server.statistics or string.format('uptime_in_seconds:%.0f\r\n', math.floor(now_ms / 1000) - math.floor(server.started_ms / 1000))
      .. server.counters .. (string.find(server.counters, 'evicted', 1, true) and '' or 'evicted_keys:0\r\n'))
end

local TYPES = { ['nil'] = { ok = 'none' }, string = { ok = 'string' }, table = { ok = 'hash' } }
function commands.TYPE(key)
  return TYPES[type(lookup(key))]
end

function commands.PTTL(key)
  if not lookup(key) then
    return -2
  end
  return server.expiries[key] and server.expiries[key] - now_ms or -1
end

function commands.GET(key)
  return lookup_as('string', key) or false
end

function commands.SET(key, value, px, ttl_ms, nx)
  if nx and lookup(key) then
    return false
  end
  server.values[key], server.expiries[key] = value, px and now_ms + tonumber(ttl_ms)
  return { ok = 'OK' }
end

function commands.DEL(...)
  local count = 0
  for _, key in ipairs({ ... }) do
    count = count + (lookup(key) and 1 or 0)
    server.values[key], server.expiries[key] = nil, nil
  end
  return count
end

function commands.HMGET(key, ...)
  local hash, fields = lookup_as('table', key) or {}, { ... }
  for index = 1, #fields do
    fields[index] = hash[fields[index]] or false
  end
  return fields
end

function commands.HSET(key, ...)
  local hash, words, added = lookup_as('table', key) or {}, { ... }, 0
  for index = 1, #words, 2 do
    added = added + (hash[words[index]] and 0 or 1)
    hash[words[index]] = words[index + 1]
  end
  server.values[key] = hash
  return added
end

function commands.HDEL(key, ...)
  local hash, count = lookup_as('table', key) or {}, 0
  for _, field in ipairs({ ... }) do
    count, hash[field] = count + (hash[field] and 1 or 0), nil
  end
  if not next(hash) then
    server.values[key] = nil
  end
  return count
end

-- Sorted, not random, so that a run replays.
function commands.HRANDFIELD(key, count)
  local hash, fields, words = lookup_as('table', key) or {}, {}, {}
  for field in pairs(hash) do
    fields[#fields + 1] = field
  end
  table.sort(fields)
  for index = 1, math.min(#fields, count) do
    words[index * 2 - 1], words[index * 2] = fields[index], hash[fields[index]]
  end
  return words
end

function commands.PUBLISH(_, message)
  published = message
  return 0
end

function commands.FLUSHALL()
  server.values, server.expiries = {}, {}
  return { ok = 'OK' }
end

local function copy(value)
  if type(value) ~= 'table' then
    return value
  end
  local result = {}
  for key, inner in pairs(value) do
    result[key] = copy(inner)
  end
  return result
end

function commands.SAVE()
  server.saved = copy({ values = server.values, expiries = server.expiries })
  return { ok = 'OK' }
end

-- Not one of Redis's: it stands for reading a snapshot, at a start or from a primary.
function commands.LOAD()
  local saved = copy(server.saved or { values = {}, expiries = {} })
  server.values, server.expiries = saved.values, saved.expiries
  return { ok = 'OK' }
end

redis = {}

function redis.call(name, ...)
  return commands[name](...)
end

function redis.pcall(name, ...)
  return (select(2, pcall(commands[name], ...)))
end

function redis.error_reply(text)
  return { err = text }
end

-- Runs a script. Gives its result, and the message that it published.
return function(script, target, clock_ms, keys, args)
  server, now_ms, published, KEYS, ARGV = target, clock_ms, nil, keys, args
  return script(), published
end

#!lua flags=no-cluster
-- Every step starts with this. The first line makes Redis refuse the whole call on a
-- server that cannot take writes, so standbys and leaders agree on which are down.
--
-- KEYS: the state hash, then the lock key of each election.
-- ARGV: the four values below, then each election's name and the step's arguments.
local state_key = KEYS[1]
local channel, fresh_epoch, watched_epoch, watched_ms = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local HEADER_ARGS = 4
local FORMAT = 1
local NO_KEY = -2
local RECORD_FIELD, QUEUE_FIELD, TRANSFER_FIELD = 'election:', 'queue:', 'transfer:'
local RESERVED = '-'

-- Lua prints only 14 digits, so numbers stay strings except to be compared.
local function is_number(text)
  return text and string.find(text, '^%d+$') and tonumber(text) < 9e15
end

local function parse_record(text)
  local version, value, token, lease_ms, delay_ms, labels =
    string.match(text, '^(%d+)\t([^\t]+)\t(%d+)\t(%d+)\t(%d+)\t([^\t]*\t[^\t]*\t[^\t]*)$')
  if is_number(version) and is_number(token) and is_number(lease_ms) and is_number(delay_ms) then
    return {
      version = version, value = value, token = token,
      lease_ms = lease_ms, delay_ms = delay_ms, labels = labels,
    }
  end
end

local function record_text(record)
  if not record then
    return ''
  end
  return table.concat(
    { record.version, record.value, record.token, record.lease_ms, record.delay_ms, record.labels }, '\t')
end

local function is_queue(text)
  return string.gsub(text, ' %d+:%d+', '') == ''
end

local function is_transfer(text)
  local id, patience_ms = string.match(text, '^([1-9]%d*)\t(%d+)\t[^\t]*\t[^\t]*\t[^\t]*$')
  return is_number(id) and is_number(patience_ms)
end

local function junk(what)
  return redis.error_reply('BADSTATE the key ' .. state_key .. ' holds ' .. what)
end

-- A failed script keeps its earlier writes, so every check comes before the first write.
local info = redis.call('INFO', 'server', 'replication')
local run_id = string.match(info, '\nrun_id:(%x+)')
local replid = string.match(info, '\nmaster_replid:(%x+)')
if not (run_id and replid) then
  return redis.error_reply('NOINFO INFO shows no run_id or master_replid, so a restart would go unnoticed')
end
if not string.find(info, '\nrole:master', 1, true) then
  return redis.error_reply('READONLY this server is a replica')
end

local state = { token = '0', version = '0' }
local kind = redis.call('TYPE', state_key).ok
if kind == 'hash' then
  local stored = redis.call('HMGET', state_key,
    'format', 'epoch', 'run_id', 'master_replid', 'settled_ms', 'token', 'version')
  if is_number(stored[1]) and tonumber(stored[1]) > FORMAT then
    return redis.error_reply('NEWFORMAT the key ' .. state_key .. ' has format ' .. stored[1]
      .. ', and this redleader knows format ' .. FORMAT)
  end
  if not (is_number(stored[1]) and stored[2] and is_number(stored[5])
      and is_number(stored[6]) and is_number(stored[7])) then
    return junk('fields that redleader did not write')
  end
  state = {
    epoch = stored[2], run_id = stored[3], replid = stored[4],
    settled_ms = stored[5], token = stored[6], version = stored[7],
  }
elseif kind ~= 'none' then
  return junk('a ' .. kind .. ', not a hash')
end

-- Two requests of one call may name one election, so they share its table.
local elections, requests = {}, {}
local width = (#ARGV - HEADER_ARGS) / math.max(#KEYS - 1, 1)
for index = 2, #KEYS do
  local first = HEADER_ARGS + (index - 2) * width + 1
  local name = ARGV[first]
  if not elections[name] then
    local text, queue, transfer = unpack(
      redis.call('HMGET', state_key, RECORD_FIELD .. name, QUEUE_FIELD .. name, TRANSFER_FIELD .. name))
    local record = text and parse_record(text)
    if (text and not record) or (queue and not is_queue(queue)) or (transfer and not is_transfer(transfer)) then
      return junk('an unreadable record of ' .. name)
    end
    elections[name] = {
      name = name, key = KEYS[index], record = record, queue = queue or '', transfer = transfer or '',
    }
  end
  requests[index - 1] = { elections[name], unpack(ARGV, first + 1, first + width - 1) }
end

-- Rule 1.
local state_changed = false
if state.run_id ~= run_id or state.replid ~= replid then
  state.epoch, state.settled_ms, state_changed = fresh_epoch, '0', true
elseif state.epoch == watched_epoch and tonumber(watched_ms) > tonumber(state.settled_ms) then
  state.settled_ms, state_changed = watched_ms, true
end

local function next_version()
  state.version, state_changed = string.format('%.0f', tonumber(state.version) + 1), true
  return state.version
end

local function higher(one, other)
  return tonumber(one) > tonumber(other) and one or other
end

local function is_ours(election, value)
  return election.record and election.record.value == value
end

-- The site that a record holds the election for, if it has a delay.
local function site_held(record)
  return record.delay_ms ~= '0' and string.match(record.labels, '\t([^\t]*)\t')
end

local function transfer_id(election)
  return string.match(election.transfer, '^%d+') or '0'
end

-- An absent record has version 0.
local function is_unchanged(election, epoch, version)
  return state.epoch == epoch and (election.record and election.record.version or '0') == version
end

-- Rule 2. A key that redleader wrote counts only beside a record. Without one nobody can watch it,
-- so a clock that stepped back could keep it for ever; and settling covers its holder.
local function key_ttl_ms(election)
  local ttl_ms = redis.call('PTTL', election.key)
  if ttl_ms ~= NO_KEY and not election.record then
    local seed = string.match(tostring(redis.pcall('GET', election.key)), '^(%x+)%-%x+$')
    if seed and #seed == 32 then
      return NO_KEY
    end
  end
  return ttl_ms
end

local function store(election, record)
  record.version = next_version()
  state.token = higher(state.token, record.token)
  election.record = record
  redis.call('HSET', state_key, RECORD_FIELD .. election.name, record_text(record))
end

local function write(election, record)
  store(election, record)
  redis.call('SET', election.key, record.value, 'PX', record.lease_ms)
end

local function delete_key_if_ours(election, value)
  if redis.pcall('GET', election.key) == value then
    redis.call('DEL', election.key)
  end
end

local function delete(election)
  delete_key_if_ours(election, election.record.value)
  redis.call('HDEL', state_key, RECORD_FIELD .. election.name)
  election.record = nil
  next_version()
end

local function queue_without(election, ticket)
  return (string.gsub(election.queue, ' ' .. ticket .. ':%d+', ''))
end

-- The record's version stays, so that a waiter or a transfer restarts nobody's watch.
local function set_field(field, text)
  next_version()
  if text == '' then
    redis.call('HDEL', state_key, field)
  else
    redis.call('HSET', state_key, field, text)
  end
end

local function set_queue(election, queue)
  if queue ~= election.queue then
    election.queue = queue
    set_field(QUEUE_FIELD .. election.name, queue)
  end
end

local news = {}
local function announce(election)
  news[#news + 1] = election.name .. '\t' .. election.queue .. '\t' .. record_text(election.record)
  news[#news + 1] = election.transfer
end

-- Starts our record's lease afresh. A late call never lowers its token.
local function extend(election, token)
  election.record.token = higher(election.record.token, token)
  write(election, election.record)
  announce(election)
end

local function reply(sightings)
  if state_changed then
    redis.call('HSET', state_key, 'format', tostring(FORMAT), 'epoch', state.epoch, 'run_id', run_id,
      'master_replid', replid, 'settled_ms', state.settled_ms, 'token', state.token, 'version', state.version)
  end
  if #news > 0 then
    -- Rule 8. An ACL may refuse this, and messages only save time.
    redis.pcall('PUBLISH', channel, state.epoch .. '\n' .. state.version .. '\n' .. table.concat(news, '\n'))
  end
  return { state.epoch, run_id, state.settled_ms, state.token, state.version, sightings }
end

-- Runs `step` for each request, and reports whether it was done and what now stands.
local function for_each_request(step)
  local sightings = {}
  for index, request in ipairs(requests) do
    local election = request[1]
    local done = step(unpack(request))
    sightings[index] = {
      election.name, done and 1 or 0, record_text(election.record), key_ttl_ms(election), election.queue,
      election.transfer,
    }
  end
  return reply(sightings)
end


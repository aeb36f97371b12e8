#!lua
-- Every step starts with this. The first line makes Redis refuse the whole call on a
-- server that cannot take writes, so standbys and leaders agree on which are down.
--
-- KEYS: the state hash, then the lock key of each election.
-- ARGV: the five values below, then each election's name and the step's arguments. A call names
-- an election once at most.
local state_key = KEYS[1]
local channel, fresh_epoch, watched_epoch, watched_ms = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
-- Empty on a plain server.
local config_epoch = ARGV[5]
local HEADER_ARGS = 5
local FORMAT = '1'
local NO_KEY = '-2'
local RECORD_FIELD, QUEUE_FIELD, TRANSFER_FIELD = 'election:', 'queue:', 'transfer:'
local EXPIRY_FIELD = 'expiry:'
local RESERVED = '-'
-- The outcomes of a step.
local DONE, REFUSED = '1', '0'
local find, match, tonumber, unpack = string.find, string.match, tonumber, unpack

-- Lua prints only 14 digits, so numbers stay strings except to be compared.
local function is_number(text)
  return text and find(text, '^%d+$') and (#text < 16 or tonumber(text) < 9e15)
end

local function junk(what)
  return redis.error_reply('BADSTATE the key ' .. state_key .. ' holds ' .. what)
end

-- A failed script keeps its earlier writes, so every check comes before the first write.
local info = redis.call('INFO', 'server', 'replication')
local function id_in_info(heading)
  -- A plain search, because a pattern would be tried at every byte.
  local _, last = find(info, heading, 1, true)
  local id = last and string.sub(info, last + 1, last + 40)
  return id ~= '0000000000000000000000000000000000000000' and id
end
local run_id, replid = id_in_info('\nrun_id:'), id_in_info('\nmaster_replid:')
local NO_INFO = 'NOINFO INFO shows no real run_id or master_replid, so a restart would go unnoticed'
if not (run_id and replid) then
  return redis.error_reply(NO_INFO)
end
if not find(info, '\nrole:master', 1, true) then
  return redis.error_reply('READONLY this server is a replica')
end
-- A Cluster's voters may share a node.
local hash_tag = config_epoch ~= '' and find(info, '_mode:cluster', 1, true) and match(state_key, '{.-}')
local voter = hash_tag and run_id .. hash_tag or run_id
local was_replica = id_in_info('\nmaster_replid2:')
local PUBLISH = hash_tag and 'SPUBLISH' or 'PUBLISH'

-- A command costs more than its arguments do, so one reads every field, and `reply` writes them.
local fields = { 'format', 'epoch', 'run_id', 'master_replid', 'settled_ms', 'token', 'version' }
fields[8] = config_epoch ~= '' and 'config_epoch' or nil
local STATE_FIELDS, request_count = #fields, #KEYS - 1
local width = request_count > 0 and (#ARGV - HEADER_ARGS) / request_count or 1
for index = 0, request_count - 1 do
  local name, at = ARGV[HEADER_ARGS + index * width + 1], STATE_FIELDS + index * 3
  fields[at + 3], fields[at + 2], fields[at + 1] = TRANSFER_FIELD .. name, QUEUE_FIELD .. name, RECORD_FIELD .. name
end
local stored = redis.pcall('HMGET', state_key, unpack(fields))

local state = { epoch = '', settled_ms = '0', token = '0', version = '0' }
local kind = stored[1] and 'hash' or redis.call('TYPE', state_key).ok
if kind ~= 'hash' and kind ~= 'none' then
  return junk('a ' .. kind .. ', not a hash')
elseif stored.err then
  return stored
elseif kind == 'hash' then
  if stored[1] ~= FORMAT and is_number(stored[1]) and tonumber(stored[1]) > tonumber(FORMAT) then
    return redis.error_reply('NEWFORMAT the key ' .. state_key .. ' has format ' .. stored[1]
      .. ', and this redleader knows format ' .. FORMAT)
  end
  local bad = stored[1] ~= FORMAT and 1 or (not stored[2] or find(stored[2], '\n', 1, true)) and 2
    or not is_number(stored[5]) and 5 or not is_number(stored[6]) and 6 or not is_number(stored[7]) and 7
  if bad then
    return junk('fields that redleader did not write: ' .. fields[bad] .. ' is missing or unreadable')
  end
  state.epoch, state.settled_ms, state.token, state.version = stored[2], stored[5], stored[6], stored[7]
end

-- What `reply` must write: each field and then its text, and the fields to delete.
local written, written_count, deleted = { 'token', '', 'version', '' }, 4, {}

-- The empty text deletes the field.
local function write(field, text)
  if text == '' then
    deleted[#deleted + 1] = field
  else
    written[written_count + 2], written[written_count + 1], written_count = text, field, written_count + 2
  end
end

-- Rules 1 and 12.
if stored[3] ~= run_id or stored[4] ~= replid or config_epoch ~= '' and stored[8] ~= config_epoch then
  if find(run_id .. replid, '%X') then
    return redis.error_reply(NO_INFO)
  end
  state.epoch, state.settled_ms = fresh_epoch, '0'
  write('format', FORMAT)
  write('epoch', state.epoch)
  write('run_id', run_id)
  write('master_replid', replid)
  write('settled_ms', state.settled_ms)
  if config_epoch ~= '' then
    write('config_epoch', config_epoch)
  end
elseif state.epoch == watched_epoch and tonumber(watched_ms) > tonumber(state.settled_ms) then
  state.settled_ms = watched_ms
  write('settled_ms', watched_ms)
end


-- What the steps share. It follows `state.lua`.

-- `store` gives it a version and a text.
local function new_record(value, token, lease_ms, delay_ms, labels, version, text)
  return {
    value = value, token = token, lease_ms = lease_ms, delay_ms = delay_ms, labels = labels,
    version = version or false, text = text or false,
  }
end

local function parse_record(text)
  local version, value, token, lease_ms, delay_ms, labels =
    match(text, '^(%d+)\t([^\t\n]+)\t(%d+)\t(%d+)\t(%d+)\t([^\t\n]*\t[^\t\n]*\t[^\t\n]*)$')
  if version and #version < 16 and #lease_ms < 16 and #delay_ms < 16 and fits(token) then
    return new_record(value, token, lease_ms, delay_ms, labels, version, text)
  end
end

local function is_queue(text)
  return string.gsub(text, ' %d+:%d+', '') == '' and not find(text, '%D' .. string.rep('%d', 16))
end

local function is_transfer(text)
  local id, window_ms = match(text, '^([1-9]%d*)\t(%d+)\t[^\t\n]*\t[^\t\n]*\t[^\t\n]*$')
  return is_number(id) and is_number(window_ms)
end

-- Two requests of one call may name one election, so they share its table.
local elections, transferred = {}, {}
for index = 0, request_count - 1 do
  local name, at = ARGV[HEADER_ARGS + index * width + 1], STATE_FIELDS + index * 3
  local text, queue, transfer = stored[at + 1], stored[at + 2], stored[at + 3]
  local record = text and parse_record(text)
  local unreadable = text and not record and RECORD_FIELD or queue and not is_queue(queue) and QUEUE_FIELD
    or transfer and not is_transfer(transfer) and TRANSFER_FIELD
  elections[name] = {
    name = name, key = KEYS[index + 2], field = fields[at + 1],
    record = record, queue = queue or '', transfer = transfer or '', unreadable = unreadable,
    -- Its key's lifetime, once this call has set or deleted it.
    ttl_ms = false,
  }
  if transfer and not unreadable then
    transferred[name] = elections[name]
  end
end

-- For each field that `reply` must write, its new text. The empty text deletes it.
local changes = {}

if needs_new_epoch then
  state.epoch, state.settled_ms = fresh_epoch, '0'
  changes = { format = FORMAT, epoch = state.epoch, run_id = run_id, master_replid = replid, settled_ms = state.settled_ms }
  changes.config_epoch = config_epoch ~= '' and config_epoch or nil
elseif has_settled_further then
  state.settled_ms, changes.settled_ms = watched_ms, watched_ms
end

-- A call's writes share one version: nobody sees what stands between them.
local old_version = state.version
local function next_version()
  if state.version == old_version then
    state.version = string.format('%.0f', old_version + 1)
  end
  return state.version
end

local function change(field, text)
  changes[field] = text
  next_version()
end

local function higher(one, other)
  return one ~= other and tonumber(one) > tonumber(other) and one or other
end

local function is_ours(election, value)
  return election.record and election.record.value == value
end

-- The site that a record holds the election for, if it has a delay.
local function site_held(record)
  return record.delay_ms ~= '0' and match(record.labels, '\t([^\t]*)\t')
end

local function transfer_id(election)
  return election.transfer == '' and '0' or match(election.transfer, '^%d+')
end

local function now_ms()
  return tonumber(match(info, '\nserver_time_usec:(%d+)') or 0) / 1000
end

local function set_expiry(election, text)
  if text ~= '' or election.expiry then
    election.expiry, changes[EXPIRY_FIELD .. election.name] = text ~= '' and text, text
  end
end

local function set_transfer(election, text)
  election.transfer = text
  change(TRANSFER_FIELD .. election.name, text)
  if text == '' then
    set_expiry(election, '')
  end
end

-- Rule 11. A request ends with its requester. No safety rests on this clock.
for name, election in pairs(transferred) do
  election.expiry = redis.call('HMGET', state_key, EXPIRY_FIELD .. name)[1]
  local id, at_ms = match(election.expiry or '', '^(%d+)\t(%d+)$')
  if id == transfer_id(election) and now_ms() > tonumber(at_ms) then
    set_transfer(election, '')
  end
end

-- An absent record has version 0.
local function is_unchanged(election, epoch, version)
  return state.epoch == epoch and (election.record and election.record.version or '0') == version
end

-- Rule 2. A key that redleader wrote counts only beside a record. Without one nobody can watch it,
-- so a clock that stepped back could keep it for ever; and settling covers its holder.
local function key_ttl_ms(election)
  local ttl_ms = redis.call('PTTL', election.key)
  if ttl_ms == tonumber(NO_KEY) then
    return NO_KEY
  elseif not election.record then
    local seed = match(tostring(redis.pcall('GET', election.key)), '^(%x+)%-%x+$')
    if seed and #seed == 32 then
      return NO_KEY
    end
  end
  return string.format('%.0f', ttl_ms)
end

local function store(election, record)
  record.version = next_version()
  record.text = record.version .. '\t' .. record.value .. '\t' .. record.token .. '\t' .. record.lease_ms
    .. '\t' .. record.delay_ms .. '\t' .. record.labels
  if record.token ~= '0' then
    state.token = higher(state.token, record.token)
  end
  election.record, changes[election.field] = record, record.text
end

local function write(election, record)
  store(election, record)
  redis.call('SET', election.key, record.value, 'PX', record.lease_ms)
  election.ttl_ms = record.lease_ms
end

local function delete_key_if_ours(election, value)
  if redis.pcall('GET', election.key) == value then
    redis.call('DEL', election.key)
    election.ttl_ms = NO_KEY
  end
end

local function delete(election)
  delete_key_if_ours(election, election.record.value)
  election.record = false
  change(election.field, '')
end

local function queue_without(election, ticket)
  return election.queue == '' and '' or (string.gsub(election.queue, ' ' .. ticket .. ':%d+', ''))
end

-- The record's version stays, so that a waiter restarts nobody's watch.
local function set_queue(election, queue)
  if queue ~= election.queue then
    election.queue = queue
    change(QUEUE_FIELD .. election.name, queue)
  end
end

local is_news = false
local function announce()
  is_news = true
end

-- Starts our record's lease afresh. A late call never lowers its token.
local function extend(election, token)
  election.record.token = higher(election.record.token, token)
  write(election, election.record)
  announce()
end

local function save()
  local words, count, deleted = { 'token', state.token, 'version', state.version }, 4, {}
  for field, text in pairs(changes) do
    if text == '' then
      deleted[#deleted + 1] = field
    else
      words[count + 1], words[count + 2], count = field, text, count + 2
    end
  end
  redis.call('HSET', state_key, unpack(words))
  if #deleted > 0 then
    redis.call('HDEL', state_key, unpack(deleted))
  end
end

-- `reply` fills in the first lines.
local lines, line_count = { first_line, state.epoch, voter, state.settled_ms, '', '' }, 6

local function show(name, outcome, ttl_ms, record, queue, transfer)
  local at = line_count
  lines[at + 1], lines[at + 2], lines[at + 3] = name, outcome, ttl_ms
  lines[at + 4], lines[at + 5], lines[at + 6] = record and record.text or '', queue, transfer
  line_count = at + 6
end

local function reply()
  if next(changes) then
    save()
  end
  lines[5], lines[6] = state.token, state.version
  return join_reply(lines, is_news)
end

-- Runs `step` for each request, and reports whether it was done and what now stands.
local function for_each_request(step)
  for first = HEADER_ARGS + 1, #ARGV, width do
    local election = elections[ARGV[first]]
    if election.unreadable then
      -- Junk is never overwritten, and costs only its own election this server's vote.
      show(election.name, election.unreadable, NO_KEY, false, '', '')
    else
      local done = step(election, unpack(ARGV, first + 1, first + width - 1))
      local ttl_ms = election.ttl_ms or key_ttl_ms(election)
      show(election.name, done and '1' or '0', ttl_ms, election.record, election.queue, election.transfer)
    end
  end
  return reply()
end


-- What the steps share. It follows `state.lua`. Lua makes every function anew on each call, which
-- costs as much as the commands do. So the functions are few, and what is rare is tested for first.
-- On the path of each lock, `text + 0` saves a call of `tonumber`, and lists are filled in order.

-- The election of the request at hand, and its lock key.
local name, key
-- Its fields, each empty if absent. A step assigns to them, and `for_each_request` stores the changes.
local record, queue, transfer, expiry
-- The parts of its record. `holder` is the random value, or false if there is no record.
local holder, token, details
-- Its key's lifetime, once the step has set or deleted the key.
local ttl_ms
-- `reply` deletes these with one command. No step that deletes a key sets one.
local deleted_keys = {}
-- Rule 8: whether `reply` publishes.
local is_news = false
local is_read_only = false

-- A call's writes share one version: nobody sees what stands between them.
local version, next_version = state.version, string.format('%.0f', state.version + 1)
local highest_token, highest_number = state.token, tonumber(state.token)

local first_line = config_epoch ~= '' and fresh_epoch .. '\tgroup' or was_replica and fresh_epoch .. '\tpromoted' or fresh_epoch
-- `reply` fills in the token and the version.
local lines = { first_line, state.epoch, voter, state.settled_ms, '', '' }

local function now_ms()
  return tonumber(match(info, '\nserver_time_usec:(%d+)') or 0) / 1000
end

-- A record's details are its lease, delay, fingerprint, site and identity. Most records of a call
-- have the same, so each text is parsed once.
local parsed_details = {}
local function parse_details(text)
  local lease_ms, delay_ms, labels, site = match(text, '^(%d+)\t(%d+)\t([^\t\n]*\t([^\t\n]*)\t[^\t\n]*)$')
  parsed_details[text] = lease_ms and #lease_ms < 16 and #delay_ms < 16
    and { text = text, lease_ms = lease_ms, delay_ms = delay_ms, labels = labels, held_for = delay_ms ~= '0' and site }
  return parsed_details[text]
end

-- Takes the three fields, each false if absent. For one that holds junk, it gives the start of its name.
local function parse_election(stored_record, stored_queue, stored_transfer)
  holder, record, queue, transfer = false, stored_record or '', stored_queue or '', stored_transfer or ''
  if stored_record then
    local record_version, text
    record_version, holder, token, text = match(record, '^(%d+)\t([^\t\n]+)\t(%d+)\t(.*)')
    details = holder and #record_version < 16 and (#token < 16 or token + 0 < 9e15)
      and (parsed_details[text] or parse_details(text))
    if not details then
      return RECORD_FIELD
    end
  end
  if queue ~= '' and (string.gsub(queue, ' %d+:%d+', '') ~= '' or find(queue, '%D' .. string.rep('%d', 16))) then
    return QUEUE_FIELD
  end
  if stored_transfer then
    local id, window_ms = match(transfer, '^([1-9]%d*)\t(%d+)\t[^\t\n]*\t[^\t\n]*\t[^\t\n]*$')
    return not (is_number(id) and is_number(window_ms)) and TRANSFER_FIELD
  end
end

-- An absent record has version 0.
local function is_unchanged(epoch, record_version)
  return state.epoch == epoch and (match(record, '^%d+') or '0') == record_version
end

-- Rule 2. A key that redleader wrote counts only beside a record. Without one nobody can watch it,
-- so a clock that stepped back could keep it for ever; and settling covers its holder.
local function key_ttl_ms()
  local left_ms = string.format('%.0f', redis.call('PTTL', key))
  local seed = left_ms ~= NO_KEY and not holder and match(tostring(redis.pcall('GET', key)), '^(%x+)%-%x+$')
  return seed and #seed == 32 and NO_KEY or left_ms
end

-- A late call never lowers the token of a record that it extends.
local function set_record(value, new_token, new_details)
  if new_token ~= '0' then
    local number = new_token + 0
    if holder == value and token ~= '0' and tonumber(token) > number then
      new_token = token
    elseif number > highest_number then
      highest_token, highest_number = new_token, number
    end
  end
  holder, record = value, next_version .. '\t' .. value .. '\t' .. new_token .. '\t' .. new_details.text
end

local function set_key(lease_ms)
  redis.call('SET', key, holder, 'PX', lease_ms)
  ttl_ms = lease_ms
end

local function delete_key_if(value)
  if redis.pcall('GET', key) == value then
    deleted_keys[#deleted_keys + 1], ttl_ms = key, NO_KEY
  end
end

local function remove_from_queue(ticket)
  queue = string.gsub(queue, ' ' .. ticket .. ':%d+', '')
end

local function reply()
  if deleted_keys[1] then
    redis.call('DEL', unpack(deleted_keys))
  end
  if (written_count > 4 or deleted[1]) and not is_read_only then
    written[2], written[4] = highest_token, version
    redis.call('HSET', state_key, unpack(written))
    if deleted[1] then
      redis.call('HDEL', state_key, unpack(deleted))
    end
  end
  lines[5], lines[6] = highest_token, version
  -- Redis hashes every byte of every string that Lua makes, so the reply is the message too.
  local text = table.concat(lines, '\n')
  if is_news then
    -- An ACL may refuse this, and messages only save time.
    redis.pcall(PUBLISH, channel, text)
  end
  return text
end

-- Runs `step` for each request, stores what it has changed, and reports its outcome and what now stands.
local function for_each_request(step)
  local at, first, line = STATE_FIELDS, HEADER_ARGS + 1, #lines
  for index = 2, #KEYS do
    name, key = ARGV[first], KEYS[index]
    local outcome = parse_election(stored[at + 1], stored[at + 2], stored[at + 3])
    local old_record, old_queue, old_transfer, old_expiry = record, queue, transfer, ''
    if outcome then
      -- Junk is never overwritten, and costs only its own election this server's vote.
      ttl_ms, record, queue, transfer = NO_KEY, '', '', ''
    else
      if old_transfer ~= '' then
        -- Rule 11. A transfer ends with its requester. No safety rests on this clock.
        old_expiry = redis.call('HMGET', state_key, EXPIRY_FIELD .. name)[1] or ''
        local id, at_ms = match(old_expiry, '^(%d+)\t(%d+)$')
        if id == match(transfer, '^%d+') and now_ms() > tonumber(at_ms) then
          transfer = ''
        end
      end
      ttl_ms, expiry = false, old_expiry
      outcome = step(unpack(ARGV, first + 1, first + width - 1))
      if record ~= old_record then
        version = next_version
        write(fields[at + 1], record)
      end
      -- The record's own version stays, so that a waiter restarts nobody's watch.
      if queue ~= old_queue then
        version = next_version
        write(fields[at + 2], queue)
      end
      if transfer ~= old_transfer then
        version, expiry = next_version, transfer == '' and '' or expiry
        write(fields[at + 3], transfer)
      end
      if expiry ~= old_expiry then
        write(EXPIRY_FIELD .. name, expiry)
      end
    end
    lines[line + 3], lines[line + 2], lines[line + 1] = ttl_ms or key_ttl_ms(), outcome, name
    lines[line + 6], lines[line + 5], lines[line + 4] = transfer, queue, record
    at, first, line = at + 3, first + width, line + 6
  end
  return reply()
end


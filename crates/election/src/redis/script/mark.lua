-- Rule 16. With no `text`, it is done if this server has kept its data since `kept_since_ms`.
local MARK_FIELD, DATE_FIELD = 'mark:', 'epoch_seen'
local SAMPLE_SIZE, KEPT_MS = 128, 24 * 3600 * 1000

local function until_ms(text)
  local ends_ms, written_ms = match(text, '^(%d+)\t(%d+)\t[^\t\n]*$')
  return is_number(ends_ms) and is_number(written_ms) and tonumber(ends_ms)
end

local function read(field)
  return changes[field] or redis.call('HMGET', state_key, field)[1] or ''
end

-- The earliest time, by its callers' clocks, at which this epoch is known to have stood.
local function epoch_began_ms(caller_ms)
  local known_ms, epoch = match(read(DATE_FIELD), '^(%d+)\t(.*)$')
  known_ms = epoch == state.epoch and tonumber(known_ms) or math.huge
  -- Only from a caller that has seen it, or a call that was delayed would date it too early.
  if state.epoch == watched_epoch and caller_ms < known_ms then
    changes[DATE_FIELD] = string.format('%.0f\t', caller_ms) .. state.epoch
  end
  return math.min(known_ms, caller_ms - state.settled_ms * 0.99)
end

-- By both clocks, so that one that is wrong deletes nothing.
local function sweep(caller_ms)
  local before_ms = math.min(caller_ms, now_ms()) - KEPT_MS
  local sample = redis.call('HRANDFIELD', state_key, SAMPLE_SIZE, 'WITHVALUES')
  for index = 1, #sample, 2 do
    local field = sample[index]
    local ends_ms = find(field, '^' .. MARK_FIELD) and not changes[field] and until_ms(sample[index + 1])
    if ends_ms and ends_ms < before_ms then
      changes[field] = ''
    end
  end
end

local sweeps_at_ms
for first = HEADER_ARGS + 1, #ARGV, width do
  local name, kept_since_ms, caller_ms, text = unpack(ARGV, first, first + width - 1)
  local election, field = elections[name], MARK_FIELD .. name
  local mark = read(field)
  local unreadable = election.unreadable or mark ~= '' and not until_ms(mark) and MARK_FIELD
  if unreadable then
    show(name, unreadable, NO_KEY, false, '', '')
  else
    if text ~= '' and until_ms(text) > (until_ms(mark) or 0) then
      mark, changes[field], sweeps_at_ms = text, text, tonumber(caller_ms)
    end
    local done = epoch_began_ms(tonumber(caller_ms)) <= tonumber(kept_since_ms) or text ~= ''
    local outcome = (done and '1\t' or '0\t') .. mark
    show(name, outcome, key_ttl_ms(election), election.record, election.queue, election.transfer)
  end
end
if sweeps_at_ms then
  sweep(sweeps_at_ms)
end
return reply()

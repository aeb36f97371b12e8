-- Rule 16. It shows the mark, and for how long this server cannot have lost one.
local MARK_FIELD, DATE_FIELD = 'mark:', 'epoch_seen'
local SAMPLE_SIZE, KEPT_MS = 128, 24 * 3600 * 1000

local function parse_mark(text)
  local ends_ms, written_ms, identity = match(text, '^(%d+)\t(%d+)\t([^\t\n]*)$')
  return is_number(ends_ms) and is_number(written_ms) and { ends_ms = ends_ms, written_ms = written_ms, identity = identity }
end

local function read(field)
  return redis.call('HMGET', state_key, field)[1] or ''
end

-- The earliest time, by its callers' clocks, at which this epoch is known to have stood.
local function epoch_began_ms(caller_ms)
  local known_ms, epoch = match(read(DATE_FIELD), '^(%d+)\t(.*)$')
  known_ms = epoch == state.epoch and tonumber(known_ms) or math.huge
  -- Only from a caller that has seen it, or a call that was delayed would date it too early.
  if state.epoch == watched_epoch and caller_ms < known_ms then
    write(DATE_FIELD, string.format('%.0f\t', caller_ms) .. state.epoch)
  end
  return math.min(known_ms, caller_ms - state.settled_ms * 0.99)
end

-- It dates a first use, and a restart or a failover that no process saw.
local function undisturbed_ms(named_ms)
  local stats = redis.call('INFO', 'stats', 'commandstats')
  if not find(stats, '\nevicted_keys:0\r', 1, true) or find(stats, '\ncmdstat_flush%a+:calls=[1-9]')
    or find(stats, '\ncmdstat_swapdb:calls=[1-9]') then
    return 0
  end
  -- It counts from the start of the second in which the server began.
  local up_ms = (tonumber(match(info, '\nuptime_in_seconds:(%d+)') or 0) - 1) * 1000 + now_ms() % 1000
  -- A Cluster's slot may have moved here, and no node shows since when it has had it.
  local has_followed = config_epoch ~= '' or was_replica or find(stats, '\ncmdstat_replicaof:', 1, true) or find(stats, '\ncmdstat_slaveof:', 1, true)
  return has_followed and math.min(up_ms, state.epoch == watched_epoch and named_ms or 0) or up_ms
end

-- Spares the marks of this call's own elections. By both clocks, so that one that is wrong deletes nothing.
local is_ours = {}
local function sweep(caller_ms)
  local before_ms = math.min(caller_ms, now_ms()) - KEPT_MS
  local sample = redis.call('HRANDFIELD', state_key, SAMPLE_SIZE, 'WITHVALUES')
  for index = 1, #sample, 2 do
    local field = sample[index]
    local mark = find(field, '^' .. MARK_FIELD) and not is_ours[field] and parse_mark(sample[index + 1])
    if mark and tonumber(mark.ends_ms) < before_ms then
      write(field, '')
    end
  end
end

for first = HEADER_ARGS + 1, #ARGV, width do
  is_ours[MARK_FIELD .. ARGV[first]] = true
end
local has_swept = false
return for_each_request(function(named_ms, caller_ms, text)
  local mark = read(MARK_FIELD .. name)
  local old, new = parse_mark(mark), parse_mark(text)
  if mark ~= '' and not old then
    return MARK_FIELD
  end
  if new and (not old or tonumber(new.written_ms) > tonumber(old.written_ms)) then
    -- A shorter period must not get a longer tick's mark swept early.
    local ends_ms = old and tonumber(old.ends_ms) > tonumber(new.ends_ms) and old.ends_ms or new.ends_ms
    mark = ends_ms .. '\t' .. new.written_ms .. '\t' .. new.identity
    write(MARK_FIELD .. name, mark)
    if not has_swept then
      has_swept = true
      sweep(tonumber(caller_ms))
    end
  end
  local kept_ms = math.max(0, caller_ms - epoch_began_ms(tonumber(caller_ms)), new and 0 or undisturbed_ms(tonumber(named_ms)))
  return string.format('%s\t%.0f\t', DONE, math.floor(kept_ms)) .. mark
end)

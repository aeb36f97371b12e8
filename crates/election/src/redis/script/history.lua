-- Adds lines to elections' histories. ARGV has an election, then its lines, and so on. A line that
-- is there already changes nothing, so a call may be repeated, and one server filled from another.
local key = KEYS[1]
local MOST_FOR_ONE, MOST_IN_ALL = 16 * 1024, 8 * 1024 * 1024
-- No election's name has a tab.
local SIZE_FIELD = '\tbytes'
local FIELD_OVERHEAD, LEAST_GAIN = 64, 256
-- A line starts with its token and its time, each padded to 16 digits, so lines sort as text.
local ORDER_BYTES = 33
local match, sub = string.match, string.sub

local size = tonumber(redis.call('HMGET', key, SIZE_FIELD)[1] or '')
if not size and redis.call('TYPE', key).ok ~= 'none' then
  return redis.error_reply('BADSTATE the key holds fields that redleader did not write')
elseif lacks_room(MOST_FOR_ONE * #ARGV / 2) then
  return redis.error_reply(NO_ROOM)
end
size = size or 0

-- False for junk, which is left alone.
local function parse(text)
  local entries = {}
  for line in string.gmatch(text, '[^\n]+') do
    local kind, value = match(line, '^%d+\t%d+\t([^\t]+)\t([^\t]*\t[^\t]*)\t')
    if not kind then
      return false
    end
    entries[#entries + 1] = { line = line, kind = kind, value = value, order = sub(line, 1, ORDER_BYTES) }
  end
  return entries
end

local function merge(entries, new)
  local known = {}
  for _, entry in ipairs(entries) do
    known[entry.line] = true
  end
  for _, entry in ipairs(new) do
    local at = #entries + 1
    while at > 1 and entries[at - 1].order > entry.order do
      at = at - 1
    end
    if not known[entry.line] then
      known[entry.line] = true
      table.insert(entries, at, entry)
    end
  end
end

-- Each new leader says again what is active. The first and the last of such repeats are kept,
-- because a line that belongs between them may still be on its way.
local function drop_repeats(entries)
  local last = {}
  for _, entry in ipairs(entries) do
    local before = last[entry.kind]
    entry.is_repeat = before and before.value == entry.value and entry.kind ~= 'leader'
    if entry.is_repeat and before.is_repeat then
      before.is_dropped = true
    end
    last[entry.kind] = entry
  end
end

-- The oldest go first, but the newest change of each kind stays, however old it is.
local function text_within(entries, limit)
  local lines, bytes, has_change = {}, 0, {}
  for index = #entries, 1, -1 do
    local entry = entries[index]
    if not entry.is_dropped then
      bytes = bytes + #entry.line + 1
      if bytes <= limit or not has_change[entry.kind] then
        table.insert(lines, 1, entry.line)
      end
      has_change[entry.kind] = has_change[entry.kind] or not entry.is_repeat
    end
  end
  return table.concat(lines, '\n')
end

local function cost(election, text)
  return text == '' and 0 or #election + #text + FIELD_OVERHEAD
end

local function replace(election, old, new)
  size = size + cost(election, new) - cost(election, old)
  if new == '' then
    redis.call('HDEL', key, election)
  elseif new ~= old then
    redis.call('HSET', key, election, new)
  end
end

-- Of a few elections, it halves the longest history. If that gains little, it forgets the one that
-- changed longest ago.
local function make_room()
  local sample, longest, oldest = redis.call('HRANDFIELD', key, 8, 'WITHVALUES'), nil, nil
  for index = 1, #sample, 2 do
    local one = { election = sample[index], text = sample[index + 1], entries = parse(sample[index + 1]) }
    if one.entries and #one.entries > 0 then
      one.changed = match(one.entries[#one.entries].line, '\t(%d+)')
      longest = longest and #longest.text >= #one.text and longest or one
      oldest = oldest and oldest.changed <= one.changed and oldest or one
    end
  end
  if not longest then
    return false
  end
  drop_repeats(longest.entries)
  local half = text_within(longest.entries, #longest.text / 2)
  if #longest.text - #half >= LEAST_GAIN then
    replace(longest.election, longest.text, half)
  else
    replace(oldest.election, oldest.text, '')
  end
  return true
end

-- First, so that a call that fails halfway leaves a key that the next one knows.
redis.call('HSET', key, SIZE_FIELD, size)
for index = 1, #ARGV, 2 do
  local election = ARGV[index]
  local old = redis.call('HMGET', key, election)[1] or ''
  local entries, new = parse(old), parse(ARGV[index + 1])
  if entries and new then
    merge(entries, new)
    drop_repeats(entries)
    replace(election, old, text_within(entries, MOST_FOR_ONE))
  end
end
while size > MOST_IN_ALL and make_room() do
end
return redis.call('HSET', key, SIZE_FIELD, size)

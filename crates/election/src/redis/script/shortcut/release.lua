local shortcut = take_shortcut(function(_, lines)
  local deleted = {}
  for index = 0, request_count - 1 do
    local first, at = HEADER_ARGS + index * width + 1, STATE_FIELDS + index * 3 + 1
    local name, value = ARGV[first], ARGV[first + 1]
    local rest = after_value(stored[at], value)
    -- With no delay, and its key still its own.
    if not (rest and find(stored[at], '^\t%d+\t%d+\t0\t', rest) and redis.pcall('GET', KEYS[index + 2]) == value) then
      return
    end
    deleted[index + 1], lines[7 + index * 2], lines[8 + index * 2] = fields[at], name, '1\n-2\n\n\n'
  end
  redis.call('DEL', unpack(KEYS, 2))
  redis.call('HDEL', state_key, unpack(deleted))
  return true, true
end)
if shortcut then
  return shortcut
end


local shortcut = take_shortcut(function(words, lines, version)
  local highest, highest_number = state.token, tonumber(state.token)
  for index = 0, request_count - 1 do
    local first, at = HEADER_ARGS + index * width + 1, STATE_FIELDS + index * 3 + 1
    local name, value, token, epoch = unpack(ARGV, first, first + 3)
    local rest = epoch == state.epoch and after_value(stored[at], value)
    local lease_ms = rest and match(stored[at], '^\t0\t(%d+)\t', rest)
    if not lease_ms then
      return
    end
    local number = tonumber(token)
    if number > highest_number then
      highest, highest_number = token, number
    end
    local text = version .. '\t' .. value .. '\t' .. token .. string.sub(stored[at], rest + 2)
    local word, line = 6 + index * 2, 6 + index * 5
    words[word + 1], words[word + 2] = fields[at], text
    lines[line + 1], lines[line + 2], lines[line + 3], lines[line + 4], lines[line + 5] = name, '1', lease_ms, text, '\n'
  end
  for index = 0, request_count - 1 do
    redis.call('SET', KEYS[index + 2], ARGV[HEADER_ARGS + index * width + 2], 'PX', lines[9 + index * 5])
  end
  words[2], lines[5] = highest, highest
  return true, true
end)
if shortcut then
  return shortcut
end


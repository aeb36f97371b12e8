local shortcut = take_shortcut(function(words, lines, version, settled_ms)
  for index = 0, request_count - 1 do
    local first, at = HEADER_ARGS + index * width + 1, STATE_FIELDS + index * 3 + 1
    local name, value, token, lease_ms, delay_ms, labels, settling_ms = unpack(ARGV, first, first + 6)
    if stored[at] or token ~= '0' or ARGV[first + 10] ~= '0' or tonumber(settled_ms) < tonumber(settling_ms)
      or not redis.call('SET', KEYS[index + 2], value, 'PX', lease_ms, 'NX') then
      -- The keys that it has set have no record, so the step ignores them, and sets them again.
      return
    end
    local text = version .. '\t' .. value .. '\t0\t' .. lease_ms .. '\t' .. delay_ms .. '\t' .. labels
    local word, line = 6 + index * 2, 6 + index * 5
    words[word + 1], words[word + 2] = fields[at], text
    lines[line + 1], lines[line + 2], lines[line + 3], lines[line + 4], lines[line + 5] = name, '1', lease_ms, text, '\n'
  end
  return true
end)
if shortcut then
  return shortcut
end


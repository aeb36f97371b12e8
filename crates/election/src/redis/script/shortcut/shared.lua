-- Where nobody waits, a vote, a commit or a release needs few of the prelude's tables and functions,
-- which cost more than its commands. A shortcut does exactly what its step would, for the whole
-- call, or else leaves the call to the step. A test compares the two.
local function take_shortcut(run)
  if needs_new_epoch or request_count == 0 then
    return
  end
  local seen = {}
  for at = STATE_FIELDS + 1, #fields, 3 do
    if stored[at + 1] or stored[at + 2] or seen[fields[at]] then
      return
    end
    seen[fields[at]] = true
  end
  local settled_ms = has_settled_further and watched_ms or state.settled_ms
  local version = string.format('%.0f', state.version + 1)
  local words = { 'token', state.token, 'version', version, 'settled_ms', settled_ms }
  local lines = { first_line, state.epoch, voter, settled_ms, state.token, version }
  local is_done, is_news = run(words, lines, version, settled_ms)
  if is_done then
    redis.call('HSET', state_key, unpack(words))
    return join_reply(lines, is_news)
  end
end

-- Where a record goes on after its value, if it has that one.
local function after_value(text, value)
  local first, last = find(text or '', value, 1, true)
  return first and first - 1 == find(text, '\t', 1, true) and last + 1
end


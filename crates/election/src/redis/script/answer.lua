-- Answers a roll call. Both keys expire, and a process has one answer however often it is asked.
local roll_key, answer_key, process, text = KEYS[1], KEYS[2], ARGV[1], ARGV[2]
local LASTS_MS, SMALL = 5000, 4096
if #text > SMALL and lacks_room(#text) then
  return redis.error_reply(NO_ROOM)
end
redis.call('SET', answer_key, text, 'PX', LASTS_MS)
return redis.call('SET', roll_key, (redis.call('GET', roll_key) or '') .. process .. ' ', 'PX', LASTS_MS)

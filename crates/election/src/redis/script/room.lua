#!lua
-- What is only for people starts with this. It must never fill a server, which would then not vote.
local function lacks_room(bytes)
  local info = redis.call('INFO', 'memory')
  local limit = tonumber(string.match(info, '\nmaxmemory:(%d+)')) or 0
  local used = tonumber(string.match(info, '\nused_memory:(%d+)')) or 0
  return limit > 0 and used + bytes > limit * 0.75
end
local NO_ROOM = 'NOROOM it has used three quarters of maxmemory'


-- Shows some records, queues and transfers, so that the caller can watch them and sweep the abandoned ones.
local SAMPLE_SIZE = 128
local fields = redis.call('HRANDFIELD', state_key, SAMPLE_SIZE, 'WITHVALUES')
local sightings = {}
for index = 1, #fields, 2 do
  local kind, name = string.match(fields[index], '^(%l+:)(.+)$')
  local text = fields[index + 1]
  if kind == RECORD_FIELD and parse_record(text) then
    sightings[#sightings + 1] = { name, 1, text, NO_KEY, '', '' }
  elseif kind == QUEUE_FIELD and is_queue(text) then
    sightings[#sightings + 1] = { name, 1, '', NO_KEY, text, '' }
  elseif kind == TRANSFER_FIELD and is_transfer(text) and not redis.call('HMGET', state_key, RECORD_FIELD .. name)[1] then
    sightings[#sightings + 1] = { name, 1, '', NO_KEY, '', text }
  end
end
return reply(sightings)

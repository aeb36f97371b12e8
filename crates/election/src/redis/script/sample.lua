-- Shows some records, queues and transfers, so that the caller can watch them and sweep the abandoned ones.
local SAMPLE_SIZE = 128
local sample = redis.call('HRANDFIELD', state_key, SAMPLE_SIZE, 'WITHVALUES')
for index = 1, #sample, 2 do
  local kind, election = match(sample[index], '^(%l+:)([^\t\n]+)$')
  local text = sample[index + 1]
  local is_lone_transfer = kind == TRANSFER_FIELD and not redis.call('HMGET', state_key, RECORD_FIELD .. election)[1]
  local junk_field = parse_election(kind == RECORD_FIELD and text, kind == QUEUE_FIELD and text, is_lone_transfer and text)
  if not junk_field and record .. queue .. transfer ~= '' then
    lines[#lines + 1] = table.concat({ election, DONE, NO_KEY, record, queue, transfer }, '\n')
  end
end
return reply()

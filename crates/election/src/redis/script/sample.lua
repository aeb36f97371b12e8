-- Shows some records, queues and transfers, so that the caller can watch them and sweep the abandoned ones.
local SAMPLE_SIZE = 128
local sample = redis.call('HRANDFIELD', state_key, SAMPLE_SIZE, 'WITHVALUES')
for index = 1, #sample, 2 do
  local kind, election = match(sample[index], '^(%l+:)([^\t\n]+)$')
  local text = sample[index + 1]
  record, queue = kind == RECORD_FIELD and text or '', kind == QUEUE_FIELD and text or ''
  transfer = kind == TRANSFER_FIELD and not redis.call('HMGET', state_key, RECORD_FIELD .. election)[1] and text or ''
  if record .. queue .. transfer ~= '' and not parse_election() then
    lines[#lines + 1] = table.concat({ election, DONE, NO_KEY, record, queue, transfer }, '\n')
  end
end
return reply()

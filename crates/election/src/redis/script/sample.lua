-- Shows some records, queues and transfers, so that the caller can watch them and sweep the abandoned ones.
local SAMPLE_SIZE = 128
local sample = redis.call('HRANDFIELD', state_key, SAMPLE_SIZE, 'WITHVALUES')
for index = 1, #sample, 2 do
  local kind, name = match(sample[index], '^(%l+:)([^\t\n]+)$')
  local text = sample[index + 1]
  local record = kind == RECORD_FIELD and parse_record(text)
  if record then
    show(name, '1', NO_KEY, record, '', '')
  elseif kind == QUEUE_FIELD and is_queue(text) then
    show(name, '1', NO_KEY, false, text, '')
  elseif kind == TRANSFER_FIELD and is_transfer(text) and not redis.call('HMGET', state_key, RECORD_FIELD .. name)[1] then
    show(name, '1', NO_KEY, false, '', text)
  end
end
return reply()

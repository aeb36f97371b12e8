-- Deletes records that the caller has watched for long enough to overwrite them, and
-- queues with no record. A waiter that is still there joins again. A forced transfer uses it too.
return for_each_request(function(epoch, record_version)
  if not is_unchanged(epoch, record_version) then
    return REFUSED
  end
  if holder then
    delete_key_if(holder)
    is_news = true
  end
  holder, record, queue = false, '', ''
  return DONE
end)

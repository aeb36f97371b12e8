-- Deletes records that the caller has watched for long enough to overwrite them, and
-- queues with no record. A waiter that is still there joins again. A forced transfer uses it too.
return for_each_request(function(election, epoch, version)
  if not is_unchanged(election, epoch, version) then
    return false
  end
  set_queue(election, '')
  if election.record then
    delete(election)
    announce()
  end
  return true
end)

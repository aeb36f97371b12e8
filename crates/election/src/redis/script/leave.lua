-- Rule 9.
return for_each_request(function(election, ticket)
  set_queue(election, queue_without(election, ticket))
  -- While someone holds it, the next renewal's message is soon enough.
  if not election.record then
    announce()
  end
  return true
end)

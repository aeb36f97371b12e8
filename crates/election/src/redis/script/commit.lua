-- Rule 3.
return for_each_request(function(election, value, token, epoch, ticket)
  set_queue(election, queue_without(election, ticket))
  if state.epoch ~= epoch or not is_ours(election, value) then
    return false
  end
  extend(election, token)
  return true
end)

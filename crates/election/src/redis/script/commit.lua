-- Rule 3.
return for_each_request(function(value, new_token, epoch, ticket)
  if queue ~= '' then
    remove_from_queue(ticket)
  end
  if state.epoch ~= epoch or holder ~= value then
    return REFUSED
  end
  set_record(value, new_token, details)
  set_key(details.lease_ms)
  is_news = true
  return DONE
end)

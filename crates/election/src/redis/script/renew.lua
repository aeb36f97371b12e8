-- Rule 5.
return for_each_request(function(value, new_token, delay_ms)
  if holder ~= value then
    return REFUSED
  end
  -- A new delay comes with a new token, so that a late call cannot undo it.
  if delay_ms ~= details.delay_ms and tonumber(new_token) >= tonumber(token) then
    details = parse_details(details.lease_ms .. '\t' .. delay_ms .. '\t' .. details.labels)
  end
  -- Rule 11. A leader that is stopping its work needs no requester any more.
  if expiry ~= '' and not (details.held_for and find(transfer, '\t$')) then
    expiry = ''
  end
  set_record(value, new_token, details)
  set_key(details.lease_ms)
  is_news = true
  return DONE
end)

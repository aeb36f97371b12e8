-- Rule 5.
return for_each_request(function(election, value, token, delay_ms)
  if not is_ours(election, value) then
    return false
  end
  -- A new delay comes with a new token, so that a late call cannot undo it.
  if higher(election.record.token, token) == token then
    election.record.delay_ms = delay_ms
  end
  -- Rule 11. A leader that is stopping its work needs no requester any more.
  if election.expiry and not (site_held(election.record) and find(election.transfer, '\t$')) then
    set_expiry(election, '')
  end
  extend(election, token)
  return true
end)

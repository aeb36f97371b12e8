-- Rule 7. It also gives a vote back.
return for_each_request(function(election, value, reserves)
  if not is_ours(election, value) then
    -- The hash may have been evicted without the key.
    delete_key_if_ours(election, value)
    return false
  end
  if reserves == '1' and site_held(election.record) then
    -- Rule 10. The value changes, so that no late renewal revives the term.
    delete_key_if_ours(election, value)
    election.record.value = RESERVED
    store(election, election.record)
  else
    delete(election)
  end
  announce()
  return true
end)

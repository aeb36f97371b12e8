-- Rule 7. It also gives a vote back.
return for_each_request(function(value, reserves)
  -- Even with no record: the hash may have been evicted without the key.
  delete_key_if(value)
  if holder ~= value then
    return REFUSED
  end
  if reserves == '1' and details.held_for then
    -- Rule 10. The value changes, so that no late renewal revives the term.
    set_record(RESERVED, token, details)
  else
    holder, record = false, ''
  end
  is_news = true
  return DONE
end)

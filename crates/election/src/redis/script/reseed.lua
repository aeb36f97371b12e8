-- Rule 6.
return for_each_request(function(value, text, new_token, epoch, record_version)
  if not is_unchanged(epoch, record_version) then
    return REFUSED
  end
  details = parsed_details[text] or parse_details(text)
  set_record(value, new_token, details)
  set_key(details.lease_ms)
  is_news = true
  return DONE
end)

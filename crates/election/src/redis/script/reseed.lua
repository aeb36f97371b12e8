-- Rule 6.
return for_each_request(function(election, value, token, lease_ms, delay_ms, labels, epoch, version)
  if not is_unchanged(election, epoch, version) then
    return false
  end
  write(election, new_record(value, token, lease_ms, delay_ms, labels))
  announce()
  return true
end)

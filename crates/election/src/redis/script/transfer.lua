-- Rule 11. It writes, accepts or closes a transfer, by compare-and-set on its id.
return for_each_request(function(election, id, text)
  if transfer_id(election) ~= id then
    return false
  end
  if text ~= election.transfer then
    election.transfer = text
    change(TRANSFER_FIELD .. election.name, text)
    announce()
  end
  return true
end)

-- Rule 11. It writes, accepts or closes a transfer, by compare-and-set on its id.
return for_each_request(function(election, id, text)
  if transfer_id(election) ~= id then
    return false
  end
  if text ~= election.transfer then
    election.transfer = text
    set_field(TRANSFER_FIELD .. election.name, text)
    announce(election)
  end
  return true
end)

-- Rule 11. It writes, accepts or closes a transfer, by compare-and-set on its id. With `lasts_ms`,
-- it only says for how long the request stands if its requester goes silent.
return for_each_request(function(election, id, text, lasts_ms)
  if transfer_id(election) ~= id then
    return false
  end
  if lasts_ms ~= '' then
    set_expiry(election, string.format('%s\t%.0f', id, now_ms() + tonumber(lasts_ms)))
  elseif text ~= election.transfer then
    set_transfer(election, text)
    announce()
  end
  return true
end)

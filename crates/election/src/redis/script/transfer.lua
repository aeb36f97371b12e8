-- Rule 11. It writes, accepts or closes a transfer, by compare-and-set on its id. With `lasts_ms`,
-- it only says for how long the request stands if its requester goes silent.
return for_each_request(function(id, text, lasts_ms)
  if (match(transfer, '^%d+') or '0') ~= id then
    return REFUSED
  end
  if lasts_ms ~= '' then
    expiry = string.format('%s\t%.0f', id, now_ms() + tonumber(lasts_ms))
  elseif text ~= transfer then
    transfer, is_news = text, true
  end
  return DONE
end)

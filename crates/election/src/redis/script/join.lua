-- Rule 9.
return for_each_request(function(ticket, patience_ms, limit)
  remove_from_queue(ticket)
  local places = {}
  for place, other in string.gmatch(queue, '((%d+):%d+)') do
    places[#places + 1] = { text = place, ticket = tonumber(other) }
  end
  places[#places + 1] = { text = ticket .. ':' .. patience_ms, ticket = tonumber(ticket) }
  table.sort(places, function(one, other) return one.ticket < other.ticket end)
  queue = ''
  for index = 1, math.min(#places, tonumber(limit)) do
    queue = queue .. ' ' .. places[index].text
  end
  return DONE
end)

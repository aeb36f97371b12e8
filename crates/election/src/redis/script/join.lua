-- Rule 9.
return for_each_request(function(election, ticket, patience_ms, limit)
  local places = {}
  for place, other in string.gmatch(queue_without(election, ticket), '((%d+):%d+)') do
    places[#places + 1] = { text = place, ticket = tonumber(other) }
  end
  places[#places + 1] = { text = ticket .. ':' .. patience_ms, ticket = tonumber(ticket) }
  table.sort(places, function(one, other) return one.ticket < other.ticket end)
  local queue = ''
  for index = 1, math.min(#places, tonumber(limit)) do
    queue = queue .. ' ' .. places[index].text
  end
  set_queue(election, queue)
  return true
end)

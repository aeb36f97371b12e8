-- Rule 9.
return for_each_request(function(ticket)
  remove_from_queue(ticket)
  -- While someone holds it, the next renewal's message is soon enough.
  is_news = is_news or not holder
  return DONE
end)

-- Changes no election. With no requests, it is the probe that keeps a server watched.
return for_each_request(function()
  return DONE
end)

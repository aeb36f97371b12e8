-- For `redleader status`. It shows what a step would find, and does not store even a new epoch.
changes = {}
return for_each_request(function()
  return true
end)

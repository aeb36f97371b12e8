-- For `redleader status`. It shows what a step would find, and does not store even a new epoch.
state_changed = false
return for_each_request(function()
  return true
end)

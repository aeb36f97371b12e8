-- For `redleader status`. It shows what a step would find, and does not store even a new epoch.
is_read_only = true
return for_each_request(function()
  return DONE
end)

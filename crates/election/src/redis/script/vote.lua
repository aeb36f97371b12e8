-- Rule 2.
return for_each_request(function(
    election, value, token, lease_ms, delay_ms, labels,
    settling_ms, epoch, version, record_watched_ms, transfer, ticket, passed_ticket)
  if tonumber(state.settled_ms) < tonumber(settling_ms) or transfer_id(election) ~= transfer then
    return false
  end
  local record = new_record(value, token, lease_ms, delay_ms, labels)
  local key_counts = true
  local old = election.record
  if old then
    local wait_ms = tonumber(old.lease_ms) + tonumber(old.delay_ms)
    -- Rule 10.
    if site_held(old) and site_held(old) == site_held(record) then
      wait_ms = old.value == RESERVED and 0 or tonumber(old.lease_ms)
    end
    local overdue_ms = tonumber(record_watched_ms) - wait_ms
    if not is_unchanged(election, epoch, version) or overdue_ms < 0 then
      return false
    end
    -- A key that outlives a second lease means that this server's clock stepped back.
    key_counts = overdue_ms < tonumber(old.lease_ms)
  end
  if key_counts and key_ttl_ms(election) ~= NO_KEY then
    return false
  end
  -- Rule 9. With no ticket at all, it skips the queue.
  local first = match(election.queue, '%d+')
  if first and first ~= ticket and ticket ~= '' then
    if first ~= passed_ticket then
      return false
    end
    set_queue(election, queue_without(election, first))
  end
  write(election, record)
  return true
end)

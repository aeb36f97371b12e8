-- Rule 2.
local settled_ms = tonumber(state.settled_ms)
return for_each_request(function(value, text, settling_ms, epoch, record_version, record_watched_ms, transfer_id, ticket, passed_ticket)
  if settled_ms < settling_ms + 0 or transfer_id ~= (transfer == '' and '0' or match(transfer, '^%d+')) then
    return REFUSED
  end
  -- Rule 9. With no ticket at all, it skips the queue.
  local first = queue ~= '' and ticket ~= '' and match(queue, '%d+')
  local passes_first = first and first ~= ticket
  if passes_first and first ~= passed_ticket then
    return REFUSED
  end
  local ours, key_counts = parsed_details[text] or parse_details(text), true
  if holder then
    local wait_ms = tonumber(details.lease_ms) + tonumber(details.delay_ms)
    -- Rule 10.
    if details.held_for and details.held_for == ours.held_for then
      wait_ms = holder == RESERVED and 0 or tonumber(details.lease_ms)
    end
    local overdue_ms = tonumber(record_watched_ms) - wait_ms
    if not is_unchanged(epoch, record_version) or overdue_ms < 0 then
      return REFUSED
    end
    -- A key that outlives a second lease means that this server's clock stepped back.
    key_counts = overdue_ms < tonumber(details.lease_ms)
  end
  -- Mostly there is no key, and this one command does.
  ttl_ms = redis.call('SET', key, value, 'PX', ours.lease_ms, 'NX') and ours.lease_ms
  if not ttl_ms and key_counts and key_ttl_ms() ~= NO_KEY then
    return REFUSED
  end
  set_record(value, '0', ours)
  if not ttl_ms then
    set_key(ours.lease_ms)
  end
  if passes_first then
    remove_from_queue(first)
  end
  return DONE
end)

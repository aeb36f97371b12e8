# The chart replaces SELECTOR with the label matchers of the release's controllers.
# Each controller reports every workload and server, so a rule takes the most hopeful view.
# Only `critical` should page: the promise is broken, or nobody is left to keep it.

# A pod that has the label and is not Ready serves nobody.
- alert: RedleaderNothingActive
  expr: |
    max by (election) (
      max by (election, workload_kind, workload) (redleader_serving_pods{SELECTOR}) == 0
      and max by (election, workload_kind, workload) (redleader_desired_active_pods{SELECTOR}) >= 1
    )
  for: 3m
  labels:
    severity: critical
  annotations:
    summary: "{{ $labels.election }} has no active pod."

# The sum finds two workloads in one election, each with a pod of its own. In a group, each counts alone.
# One that asks for more replicas is left out, because a rollout may surge past those.
- alert: RedleaderMoreThanOneActive
  expr: |
    min by (election) (
      sum by (election, instance) (
        redleader_active_pods{SELECTOR} and redleader_desired_active_pods{SELECTOR} <= 1
        unless redleader_order{SELECTOR}
      )
      or max by (election, instance) (
        redleader_active_pods{SELECTOR} and redleader_desired_active_pods{SELECTOR} <= 1
      )
    ) > 1
  for: 1m
  labels:
    severity: critical
  annotations:
    summary: "{{ $labels.election }} has {{ $value }} active pods."

# The counter finds an overlap that is over between two scrapes. The problem finds one that a
# controller did not see begin.
- alert: RedleaderRanTwice
  expr: |
    max by (election) (increase(redleader_double_runs_total{SELECTOR}[10m])) > 0
    or max by (election) (redleader_problem{problem="several_active",SELECTOR} offset 5m)
      and max by (election) (redleader_problem{problem="several_active",SELECTOR})
  labels:
    severity: critical
  annotations:
    summary: "{{ $labels.election }} has run two pods at once."

- alert: RedleaderNodeLost
  expr: |
    max by (election, workload_namespace, lost_pod, lost_node) (redleader_lost_pod_info{SELECTOR})
  for: 1m
  labels:
    severity: critical
  annotations:
    summary: "{{ $labels.election }} waits for Pod {{ $labels.lost_pod }}, which may still run on node {{ $labels.lost_node }}."
    description: "Once that node is off, run: kubectl --namespace {{ $labels.workload_namespace }} delete pod {{ $labels.lost_pod }} --force"

- alert: RedleaderSiteOverlap
  expr: |
    max by (election) (redleader_site_overlap{SELECTOR}) == 1
  for: 1m
  labels:
    severity: critical
  annotations:
    summary: "{{ $labels.election }} runs here while another site holds it."

# Without a quorum nobody leads anything, and that has its own alert.
- alert: RedleaderNoLeader
  expr: |
    max by (election) (redleader_has_leader{SELECTOR}) == 0
    unless on () max(avg by (instance) (redleader_redis_up{SELECTOR})) <= 0.5
  for: 3m
  labels:
    severity: critical
  annotations:
    summary: "Nobody leads {{ $labels.election }}, so nothing fails over."

- alert: RedleaderQuorumLost
  expr: |
    max(avg by (instance) (redleader_redis_up{SELECTOR})) <= 0.5
  for: 1m
  labels:
    severity: critical
  annotations:
    summary: No controller reaches a majority of the Redis servers, so nothing fails over.

# Without a quorum no controller is ready either, and that has its own alert.
- alert: RedleaderControllerAbsent
  expr: |
    absent(redleader_ready{SELECTOR} == 1)
    unless on () max(avg by (instance) (redleader_redis_up{SELECTOR})) <= 0.5
  for: 3m
  labels:
    severity: critical
  annotations:
    summary: No ready controller is scraped, so nothing fails over.

- alert: RedleaderNoStandbyController
  expr: |
    sum(redleader_ready{SELECTOR}) == 1
  for: 15m
  labels:
    severity: warning
  annotations:
    summary: Only one controller is ready.

- alert: RedleaderUngated
  expr: |
    max by (election) (redleader_problem{problem="ungated",SELECTOR})
  for: 15m
  labels:
    severity: warning
  annotations:
    summary: "{{ $labels.election }} has no gate, so it can run two pods at once."

- alert: RedleaderUnguarded
  expr: |
    max by (election) (redleader_problem{problem=~"unguarded|guard_silent",SELECTOR})
  for: 15m
  labels:
    severity: warning
  annotations:
    summary: "{{ $labels.election }} asks for a guard, and has a pod whose guard does not work."

- alert: RedleaderGroupIncomplete
  expr: |
    max by (election) (redleader_problem{problem="incomplete",SELECTOR})
  for: 15m
  labels:
    severity: warning
  annotations:
    summary: "This site lacks a workload of {{ $labels.election }}, so it cannot take over."

- alert: RedleaderWatchFailing
  expr: |
    max by (resource) (redleader_failing_watches{SELECTOR}) > 0
  for: 2m
  labels:
    severity: warning
  annotations:
    summary: "A controller cannot list or watch {{ $labels.resource }}."

- alert: RedleaderPausedWithNothingActive
  expr: |
    max by (election) (redleader_serving_pods{SELECTOR}) == 0
    and min by (election) (redleader_paused{SELECTOR}) == 1
  for: 15m
  labels:
    severity: warning
  annotations:
    summary: "{{ $labels.election }} is paused, and has no active pod."

# A server that keeps restarting is up and never settled. A list of one or two
# has no spare by choice, so it counts only once a server is missing.
- alert: RedleaderOneServerFromLosingQuorum
  expr: |
    max(
      (sum by (instance) (redleader_redis_settled{SELECTOR}) - 1)
      / count by (instance) (redleader_redis_settled{SELECTOR})
    ) <= 0.5
    and max(avg by (instance) (redleader_redis_settled{SELECTOR})) < 1
    and max(avg by (instance) (redleader_redis_up{SELECTOR})) > 0.5
  for: 10m
  labels:
    severity: warning
  annotations:
    summary: If one more Redis server fails, nobody can lead.

# A group that has no spare by choice counts only once a witness is missing.
- alert: RedleaderOneWitnessFromLosingVote
  expr: |
    max by (server) (redleader_redis_witnesses_up{SELECTOR})
      < max by (server) (redleader_redis_witnesses{SELECTOR})
    and max by (server) (redleader_redis_witnesses_up{SELECTOR}) - 1
      <= max by (server) (redleader_redis_witnesses{SELECTOR}) / 2
  for: 10m
  labels:
    severity: warning
  annotations:
    summary: "{{ $labels.server }} has no Sentinel or Cluster node to spare."

- alert: RedleaderServerChangeStuck
  expr: |
    max(redleader_server_list_refused{SELECTOR}) == 1
    or max(redleader_redis_leaving{SELECTOR}) == 1
  for: 30m
  labels:
    severity: warning
  annotations:
    summary: A change to the list of Redis servers is refused, or waits for the old server to stop.

# A handover counts twice: one loses, and one gains. A rollout makes two handovers at most.
- alert: RedleaderFlapping
  expr: |
    max(sum by (election) (increase(redleader_leader_transitions_total{SELECTOR}[15m]))) > 6
  labels:
    severity: warning
  annotations:
    summary: An election's leader keeps changing.

# The pod is still Ready, or it would not be probed. So the fault may be in our own network.
- alert: RedleaderProbeFailing
  expr: |
    max by (election) (redleader_probe_failing{SELECTOR}) == 1
  for: 5m
  labels:
    severity: warning
  annotations:
    summary: "The active pod of {{ $labels.election }} does not answer a controller's probes."

# The window bridges a change of leader.
- alert: RedleaderDrainStuck
  expr: |
    max by (election) (max_over_time(redleader_site_draining{SELECTOR}[2m])) == 1
  for: 15m
  labels:
    severity: warning
  annotations:
    summary: "{{ $labels.election }} cannot leave this site, because a pod or a Job does not end."

# The window bridges a change of leader, after which the wait is timed afresh.
- alert: RedleaderStepStuck
  expr: |
    max by (election) (max_over_time(redleader_step_stuck{SELECTOR}[2m])) == 1
  for: 5m
  labels:
    severity: warning
  annotations:
    summary: "{{ $labels.election }} cannot finish starting, because one of its steps is not Ready."

# A second cluster is counted once, perhaps before the first scrape, so it has a gauge too.
- alert: RedleaderConflict
  expr: |
    sum by (election) (increase(redleader_conflicts_total{SELECTOR}[15m])) > 0
    or max by (election) (redleader_held_by_other_cluster{SELECTOR}) == 1
  labels:
    severity: warning
  annotations:
    summary: "Someone else is working against redleader on {{ $labels.election }}."

# In turn: a server that some controller lacks; a leader, scraped or not, with another
# list; and two leaders, as with two prefixes or databases.
- alert: RedleaderServerListsDiffer
  expr: |
    min(count by (server) (redleader_redis_up{SELECTOR})) < count(redleader_ready{SELECTOR})
    or max(redleader_server_list_mismatches{SELECTOR}) > 0
    or max(sum by (election) (redleader_is_leader{SELECTOR})) > 1
  for: 5m
  labels:
    severity: warning
  annotations:
    summary: The controllers do not all list the same Redis servers.

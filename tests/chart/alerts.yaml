# For `promtool test rules`. A sample is a minute; `1x5` is six samples of 1.
# A check with no exp_alerts expects silence.
rule_files: [rules.json]
tests:
  - name: a short failover is silent, and three minutes with nothing active pages
    interval: 1m
    input_series:
      - {series: 'redleader_serving_pods{instance="a",election="apps/web"}', values: 1 0 0 1 0x9}
      - {series: 'redleader_desired_active_pods{instance="a",election="apps/web"}', values: 1x13}
      - {series: 'redleader_serving_pods{instance="a",election="apps/paused"}', values: 0x13}
      - {series: 'redleader_serving_pods{instance="a",election="apps/scaled-to-0"}', values: 0x13}
      - {series: 'redleader_desired_active_pods{instance="a",election="apps/scaled-to-0"}', values: 0x13}
    alert_rule_test:
      - {eval_time: 2m, alertname: RedleaderNothingActive}
      - {eval_time: 6m, alertname: RedleaderNothingActive}
      - eval_time: 7m
        alertname: RedleaderNothingActive
        exp_alerts:
          - exp_labels: {severity: critical, namespace: system, election: apps/web}
            exp_annotations: {summary: apps/web has no active pod.}

  - name: one pod that two controllers report is one, and a second workload's pod is two
    interval: 1m
    input_series:
      - {series: 'redleader_active_pods{instance="a",election="apps/web",workload="x"}', values: 1 2 1x8}
      - {series: 'redleader_active_pods{instance="b",election="apps/web",workload="x"}', values: 1 2 2 2 1x6}
      - {series: 'redleader_active_pods{instance="a",election="apps/web",workload="y"}', values: _x5 1x5}
      - {series: 'redleader_active_pods{instance="b",election="apps/web",workload="y"}', values: _x5 1x5}
      - {series: 'redleader_desired_active_pods{instance="a",election="apps/web",workload="x"}', values: 1x10}
      - {series: 'redleader_desired_active_pods{instance="b",election="apps/web",workload="x"}', values: 1x10}
      - {series: 'redleader_desired_active_pods{instance="a",election="apps/web",workload="y"}', values: _x5 1x5}
      - {series: 'redleader_desired_active_pods{instance="b",election="apps/web",workload="y"}', values: _x5 1x5}
      - {series: 'redleader_active_pods{instance="a",election="apps/paused",workload="z"}', values: 3x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: RedleaderMoreThanOneActive}
      - {eval_time: 3m, alertname: RedleaderMoreThanOneActive}
      - eval_time: 6m
        alertname: RedleaderMoreThanOneActive
        exp_alerts:
          - exp_labels: {severity: critical, namespace: system, election: apps/web}
            exp_annotations: {summary: apps/web has 2 active pods.}

  - name: a group's workloads count alone, and a stuck step warns
    interval: 1m
    input_series:
      - {series: 'redleader_active_pods{instance="a",election="apps/shop",workload="db"}', values: 1x19 2x5}
      - {series: 'redleader_active_pods{instance="a",election="apps/shop",workload="web"}', values: 1x25}
      - {series: 'redleader_active_pods{instance="a",election="apps/shop",workload="api"}', values: 4x9 0x15}
      - {series: 'redleader_serving_pods{instance="a",election="apps/shop",workload="api"}', values: 4x9 0x15}
      - {series: 'redleader_desired_active_pods{instance="a",election="apps/shop",workload="db"}', values: 1x25}
      - {series: 'redleader_desired_active_pods{instance="a",election="apps/shop",workload="web"}', values: 1x25}
      - {series: 'redleader_desired_active_pods{instance="a",election="apps/shop",workload="api"}', values: 3x25}
      - {series: 'redleader_order{instance="a",election="apps/shop",workload="db"}', values: 0x25}
      - {series: 'redleader_order{instance="a",election="apps/shop",workload="web"}', values: 1x25}
      - {series: 'redleader_order{instance="a",election="apps/shop",workload="api"}', values: 2x25}
      - {series: 'redleader_step_stuck{instance="a",election="apps/shop"}', values: 0 1 1 0x6 1x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: RedleaderMoreThanOneActive}
      - {eval_time: 9m, alertname: RedleaderNothingActive}
      - {eval_time: 14m, alertname: RedleaderStepStuck}
      - eval_time: 15m
        alertname: RedleaderStepStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: system, election: apps/shop}
            exp_annotations: {summary: "apps/shop cannot finish starting, because one of its steps is not Ready."}
      - eval_time: 15m
        alertname: RedleaderNothingActive
        exp_alerts:
          - exp_labels: {severity: critical, namespace: system, election: apps/shop}
            exp_annotations: {summary: apps/shop has no active pod.}
      - eval_time: 22m
        alertname: RedleaderMoreThanOneActive
        exp_alerts:
          - exp_labels: {severity: critical, namespace: system, election: apps/shop}
            exp_annotations: {summary: apps/shop has 2 active pods.}

  - name: a failover by probe is silent, and one controller that cannot reach the pod warns
    interval: 1m
    input_series:
      - {series: 'redleader_probe_failing{instance="a",election="apps/web"}', values: 1 0x12}
      - {series: 'redleader_probe_failing{instance="b",election="apps/web"}', values: 1 0x4 1x6}
    alert_rule_test:
      - {eval_time: 10m, alertname: RedleaderProbeFailing}
      - eval_time: 11m
        alertname: RedleaderProbeFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: system, election: apps/web}
            exp_annotations: {summary: The active pod of apps/web does not answer a controller's probes.}

  - name: of three servers, the first loss warns, and the second pages once
    interval: 1m
    input_series:
      - {series: 'redleader_redis_up{instance="a",server="0"}', values: 1x60}
      - {series: 'redleader_redis_up{instance="a",server="1"}', values: 1x39 0x20}
      - {series: 'redleader_redis_up{instance="a",server="2"}', values: 1x19 0x40}
      - {series: 'redleader_redis_settled{instance="a",server="0"}', values: 1x60}
      - {series: 'redleader_redis_settled{instance="a",server="1"}', values: 1x39 0x20}
      - {series: 'redleader_redis_settled{instance="a",server="2"}', values: 1x19 0x40}
      - {series: 'redleader_ready{instance="a"}', values: 1x39 0x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: RedleaderOneServerFromLosingQuorum}
      - {eval_time: 29m, alertname: RedleaderOneServerFromLosingQuorum}
      - eval_time: 30m
        alertname: RedleaderOneServerFromLosingQuorum
        exp_alerts: &at-the-edge
          - exp_labels: {severity: warning, namespace: system}
            exp_annotations: {summary: "If one more Redis server fails, nobody can lead."}
      - {eval_time: 39m, alertname: RedleaderQuorumLost}
      - eval_time: 41m
        alertname: RedleaderQuorumLost
        exp_alerts: &quorum-lost
          - exp_labels: {severity: critical, namespace: system}
            exp_annotations:
              summary: No controller reaches a majority of the Redis servers, so nothing fails over.
      - {eval_time: 55m, alertname: RedleaderOneServerFromLosingQuorum}
      - {eval_time: 55m, alertname: RedleaderControllerAbsent}

  - name: of four servers, one that never settles is the edge, and half is no quorum
    interval: 1m
    input_series:
      - {series: 'redleader_redis_up{instance="a",server="0"}', values: 1x20}
      - {series: 'redleader_redis_up{instance="a",server="1"}', values: 1x20}
      - {series: 'redleader_redis_up{instance="a",server="2"}', values: 1x14 0x5}
      - {series: 'redleader_redis_up{instance="a",server="3"}', values: 1x14 0x5}
      - {series: 'redleader_redis_settled{instance="a",server="0"}', values: 1x20}
      - {series: 'redleader_redis_settled{instance="a",server="1"}', values: 1x20}
      - {series: 'redleader_redis_settled{instance="a",server="2"}', values: 1x14 0x5}
      - {series: 'redleader_redis_settled{instance="a",server="3"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 12m, alertname: RedleaderOneServerFromLosingQuorum, exp_alerts: *at-the-edge}
      - {eval_time: 18m, alertname: RedleaderQuorumLost, exp_alerts: *quorum-lost}

  - name: of five servers, one is spare
    interval: 1m
    input_series:
      - {series: 'redleader_redis_up{instance="a",server="0"}', values: 1x20}
      - {series: 'redleader_redis_settled{instance="a",server="0"}', values: 1x20}
      - {series: 'redleader_redis_settled{instance="a",server="1"}', values: 1x20}
      - {series: 'redleader_redis_settled{instance="a",server="2"}', values: 1x20}
      - {series: 'redleader_redis_settled{instance="a",server="3"}', values: 1x20}
      - {series: 'redleader_redis_settled{instance="a",server="4"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: RedleaderOneServerFromLosingQuorum}

  - name: a single server is a choice, and one controller that loses it is only a lost standby
    interval: 1m
    input_series:
      - {series: 'redleader_redis_up{instance="a",server="0"}', values: 1x40}
      - {series: 'redleader_redis_up{instance="b",server="0"}', values: 1x19 0x20}
      - {series: 'redleader_redis_settled{instance="a",server="0"}', values: 1x40}
      - {series: 'redleader_redis_settled{instance="b",server="0"}', values: 1x19 0x20}
      - {series: 'redleader_ready{instance="a"}', values: 1x40}
      - {series: 'redleader_ready{instance="b"}', values: 1x19 0x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: RedleaderOneServerFromLosingQuorum}
      - {eval_time: 19m, alertname: RedleaderServerListsDiffer}
      - {eval_time: 34m, alertname: RedleaderNoStandbyController}
      - {eval_time: 35m, alertname: RedleaderQuorumLost}
      - {eval_time: 35m, alertname: RedleaderControllerAbsent}
      - eval_time: 35m
        alertname: RedleaderNoStandbyController
        exp_alerts:
          - exp_labels: {severity: warning, namespace: system}
            exp_annotations: {summary: Only one controller is ready.}

  - name: a controller that cannot see the cluster, or is not scraped, is absent
    interval: 1m
    input_series:
      - {series: 'redleader_ready{instance="a"}', values: 1x4 0x4 stale}
      - {series: 'redleader_redis_up{instance="a",server="0"}', values: 1x9 stale}
    alert_rule_test:
      - {eval_time: 7m, alertname: RedleaderControllerAbsent}
      - eval_time: 8m
        alertname: RedleaderControllerAbsent
        exp_alerts: &absent
          - exp_labels: {severity: critical, namespace: system}
            exp_annotations: {summary: "No ready controller is scraped, so nothing fails over."}
      - {eval_time: 30m, alertname: RedleaderControllerAbsent, exp_alerts: *absent}
      - {eval_time: 30m, alertname: RedleaderNoStandbyController}

  - name: two handovers of each election are a rollout, and one a minute is flapping
    interval: 1m
    input_series:
      - {series: 'redleader_leader_transitions_total{instance="a",election="apps/web"}', values: 1x4 2 3x14 4+1x9}
      - {series: 'redleader_leader_transitions_total{instance="b",election="apps/web"}', values: 0x4 1 2x14 3+1x9}
      - {series: 'redleader_leader_transitions_total{instance="a",election="apps/job"}', values: 1x4 2 3x24}
      - {series: 'redleader_leader_transitions_total{instance="b",election="apps/job"}', values: 0x4 1 2x24}
    alert_rule_test:
      - {eval_time: 10m, alertname: RedleaderFlapping}
      - eval_time: 25m
        alertname: RedleaderFlapping
        exp_alerts:
          - exp_labels: {severity: warning, namespace: system}
            exp_annotations: {summary: An election's leader keeps changing.}

  - name: a short drain is silent, and a long one warns through a change of leader
    interval: 1m
    input_series:
      - {series: 'redleader_site_draining{instance="a",election="apps/web"}', values: 1x4 0x14 1x7 0x22}
      - {series: 'redleader_site_draining{instance="b",election="apps/web"}', values: 0x28 1x11 0x9}
    alert_rule_test:
      - {eval_time: 16m, alertname: RedleaderDrainStuck}
      - {eval_time: 34m, alertname: RedleaderDrainStuck}
      - eval_time: 35m
        alertname: RedleaderDrainStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: system, election: apps/web}
            exp_annotations:
              summary: "apps/web cannot leave this site, because a pod or a Job does not end."
      - {eval_time: 45m, alertname: RedleaderDrainStuck}

  - name: a conflict is recent, or is a second cluster that was there before the first scrape
    interval: 1m
    input_series:
      - {series: 'redleader_conflicts_total{instance="a",election="apps/web"}', values: 3x4 4x55}
      - {series: 'redleader_conflicts_total{instance="a",election="apps/job"}', values: _x30 1x30}
      - {series: 'redleader_held_by_other_cluster{instance="a",election="apps/job"}', values: _x30 1x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: RedleaderConflict}
      - eval_time: 5m
        alertname: RedleaderConflict
        exp_alerts:
          - exp_labels: {severity: warning, namespace: system, election: apps/web}
            exp_annotations: {summary: Someone else is working against redleader on apps/web.}
      - {eval_time: 25m, alertname: RedleaderConflict}
      - eval_time: 60m
        alertname: RedleaderConflict
        exp_alerts:
          - exp_labels: {severity: warning, namespace: system, election: apps/job}
            exp_annotations: {summary: Someone else is working against redleader on apps/job.}

  - name: lists differ for longer than a rollout, by their servers, by the leader's, or by two leaders
    interval: 1m
    input_series:
      - {series: 'redleader_ready{instance="a"}', values: 1x60}
      - {series: 'redleader_ready{instance="b"}', values: 1x60}
      - {series: 'redleader_redis_up{instance="a",server="old"}', values: 1x9 stale}
      - {series: 'redleader_redis_up{instance="a",server="new"}', values: _x10 1x50}
      - {series: 'redleader_redis_up{instance="b",server="new"}', values: 1x60}
      - {series: 'redleader_server_list_mismatches{instance="a"}', values: 0x19 1x9 0x30}
      - {series: 'redleader_is_leader{instance="a",election="apps/web"}', values: 1x60}
      - {series: 'redleader_is_leader{instance="b",election="apps/web"}', values: 0x39 1x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: RedleaderServerListsDiffer}
      - eval_time: 5m
        alertname: RedleaderServerListsDiffer
        exp_alerts: &lists-differ
          - exp_labels: {severity: warning, namespace: system}
            exp_annotations:
              summary: The controllers do not all list the same Redis servers.
      - {eval_time: 19m, alertname: RedleaderServerListsDiffer}
      - {eval_time: 25m, alertname: RedleaderServerListsDiffer, exp_alerts: *lists-differ}
      - {eval_time: 39m, alertname: RedleaderServerListsDiffer}
      - {eval_time: 45m, alertname: RedleaderServerListsDiffer, exp_alerts: *lists-differ}

  - name: a group warns once it has lost its last spare witness
    interval: 1m
    input_series:
      - {series: 'redleader_redis_witnesses{server="six"}', values: 6x30}
      - {series: 'redleader_redis_witnesses_up{server="six"}', values: 5x14 4x15}
      - {series: 'redleader_redis_witnesses{server="one"}', values: 1x30}
      - {series: 'redleader_redis_witnesses_up{server="one"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 24m, alertname: RedleaderOneWitnessFromLosingVote}
      - eval_time: 25m
        alertname: RedleaderOneWitnessFromLosingVote
        exp_alerts:
          - exp_labels: {severity: warning, namespace: system, server: six}
            exp_annotations: {summary: six has no Sentinel or Cluster node to spare.}

  - name: a list that stays refused, and a server that is never stopped
    interval: 1m
    input_series:
      - {series: 'redleader_server_list_refused{instance="a"}', values: 1x34 0x45}
      - {series: 'redleader_redis_leaving{instance="a",server="old"}', values: 0x39 1x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: RedleaderServerChangeStuck}
      - eval_time: 30m
        alertname: RedleaderServerChangeStuck
        exp_alerts: &change-stuck
          - exp_labels: {severity: warning, namespace: system}
            exp_annotations:
              summary: A change to the list of Redis servers is refused, or waits for the old server to stop.
      - {eval_time: 69m, alertname: RedleaderServerChangeStuck}
      - {eval_time: 70m, alertname: RedleaderServerChangeStuck, exp_alerts: *change-stuck}

  - name: a pod that keeps the active label and is not Ready pages
    interval: 1m
    input_series:
      - {series: 'redleader_active_pods{instance="a",election="apps/web"}', values: 1x13}
      - {series: 'redleader_serving_pods{instance="a",election="apps/web"}', values: 1x3 0x9}
      - {series: 'redleader_desired_active_pods{instance="a",election="apps/web"}', values: 1x13}
    alert_rule_test:
      - {eval_time: 6m, alertname: RedleaderNothingActive}
      - eval_time: 7m
        alertname: RedleaderNothingActive
        exp_alerts:
          - exp_labels: {severity: critical, namespace: system, election: apps/web}
            exp_annotations: {summary: apps/web has no active pod.}

  - name: a paused workload warns only once it has had nothing active for a while
    interval: 1m
    input_series:
      - {series: 'redleader_serving_pods{instance="a",election="apps/web"}', values: 1x19 0x20}
      - {series: 'redleader_paused{instance="a",election="apps/web"}', values: 1x40}
      - {series: 'redleader_serving_pods{instance="a",election="apps/standby"}', values: 0x40}
      - {series: 'redleader_paused{instance="a",election="apps/standby"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 34m, alertname: RedleaderPausedWithNothingActive}
      - eval_time: 35m
        alertname: RedleaderPausedWithNothingActive
        exp_alerts:
          - exp_labels: {severity: warning, namespace: system, election: apps/web}
            exp_annotations: {summary: "apps/web is paused, and has no active pod."}

  - name: an election that no controller sees a leader of pages, unless the quorum is the cause
    interval: 1m
    input_series:
      - {series: 'redleader_has_leader{instance="a",election="apps/web"}', values: 0x30}
      - {series: 'redleader_has_leader{instance="b",election="apps/web"}', values: 1x9 0x20}
      - {series: 'redleader_redis_up{instance="b",server="0"}', values: 1x19 0x10}
    alert_rule_test:
      - {eval_time: 12m, alertname: RedleaderNoLeader}
      - eval_time: 13m
        alertname: RedleaderNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, namespace: system, election: apps/web}
            exp_annotations: {summary: "Nobody leads apps/web, so nothing fails over."}
      - {eval_time: 25m, alertname: RedleaderNoLeader}

  - name: one controller's word is enough for an overlap, or for a watch that fails
    interval: 1m
    input_series:
      - {series: 'redleader_site_overlap{instance="a",election="apps/web"}', values: 0x10}
      - {series: 'redleader_site_overlap{instance="b",election="apps/web"}', values: 0x4 1x5}
      - {series: 'redleader_failing_watches{instance="a",resource="pods"}', values: 0x10}
      - {series: 'redleader_failing_watches{instance="b",resource="pods"}', values: 0x4 1x5}
    alert_rule_test:
      - {eval_time: 5m, alertname: RedleaderSiteOverlap}
      - eval_time: 6m
        alertname: RedleaderSiteOverlap
        exp_alerts:
          - exp_labels: {severity: critical, namespace: system, election: apps/web}
            exp_annotations: {summary: apps/web runs here while another site holds it.}
      - {eval_time: 6m, alertname: RedleaderWatchFailing}
      - eval_time: 7m
        alertname: RedleaderWatchFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: system, resource: pods}
            exp_annotations: {summary: A controller cannot list or watch pods.}

  - name: an overlap pages however short it is, and one that nobody saw begin pages once it lasts
    interval: 1m
    input_series:
      - {series: 'redleader_double_runs_total{instance="a",election="apps/web"}', values: 0 0 1x20}
      - {series: 'redleader_problem{instance="a",election="apps/joins",problem="several_active"}', values: 1 1 stale}
      - {series: 'redleader_problem{instance="a",election="apps/found",problem="several_active"}', values: _x10 1x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: RedleaderRanTwice}
      - eval_time: 6m
        alertname: RedleaderRanTwice
        exp_alerts:
          - exp_labels: {severity: critical, namespace: system, election: apps/web}
            exp_annotations: {summary: apps/web has run two pods at once.}
      - {eval_time: 14m, alertname: RedleaderRanTwice}
      - eval_time: 16m
        alertname: RedleaderRanTwice
        exp_alerts:
          - exp_labels: {severity: critical, namespace: system, election: apps/found}
            exp_annotations: {summary: apps/found has run two pods at once.}

  - name: a lost node pages with the command, and a singleton with no gate warns
    interval: 1m
    input_series:
      - {series: 'redleader_lost_pod_info{instance="a",election="apps/web",workload_namespace="apps",lost_pod="web-0",lost_node="n1"}', values: 1x5}
      - {series: 'redleader_problem{instance="a",election="apps/job",problem="ungated"}', values: 1x20}
      - {series: 'redleader_problem{instance="a",election="apps/mail",problem="guard_silent"}', values: 1x20}
      - {series: 'redleader_problem{instance="a",election="apps/shop",problem="incomplete"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 0m, alertname: RedleaderNodeLost}
      - eval_time: 2m
        alertname: RedleaderNodeLost
        exp_alerts:
          - exp_labels: {severity: critical, namespace: system, election: apps/web, workload_namespace: apps, lost_pod: web-0, lost_node: n1}
            exp_annotations:
              summary: apps/web waits for Pod web-0, which may still run on node n1.
              description: "Once that node is off, run: kubectl --namespace apps delete pod web-0 --force"
      - {eval_time: 14m, alertname: RedleaderGroupIncomplete}
      - eval_time: 16m
        alertname: RedleaderGroupIncomplete
        exp_alerts:
          - exp_labels: {severity: warning, namespace: system, election: apps/shop}
            exp_annotations: {summary: "This site lacks a workload of apps/shop, so it cannot take over."}
      - {eval_time: 14m, alertname: RedleaderUngated}
      - eval_time: 16m
        alertname: RedleaderUngated
        exp_alerts:
          - exp_labels: {severity: warning, namespace: system, election: apps/job}
            exp_annotations: {summary: "apps/job has no gate, so it can run two pods at once."}
      - {eval_time: 14m, alertname: RedleaderUnguarded}
      - eval_time: 16m
        alertname: RedleaderUnguarded
        exp_alerts:
          - exp_labels: {severity: warning, namespace: system, election: apps/mail}
            exp_annotations: {summary: "apps/mail asks for a guard, and has a pod whose guard does not work."}

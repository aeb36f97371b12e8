//! How much of everything a run does.

use std::time::Duration;

pub struct Sizes {
    /// Only a run whose figures mean nothing may share the machine.
    pub sections_at_once: usize,
    /// What the proxy adds each way. Zero is no proxy.
    pub delays: &'static [Duration],
    /// Everyone's.
    pub lease: Duration,
    pub rounds: usize,
    /// Where a candidate is slow to start: kube-scheduler, or anyone far from the servers.
    pub slow_rounds: usize,
    pub many_standbys: usize,
    /// Two peers take turns of this length, so that a noisy minute hits both.
    pub turn: Duration,
    pub turns: usize,
    pub short_run: Duration,
    pub long_run: Duration,
    /// How long the node controller waits for a heartbeat.
    pub node_grace: Duration,
    /// How long a pod then stays on that node.
    pub node_toleration: Duration,
    /// The shortest is first.
    pub permits: &'static [Duration],
    pub redis_failovers: usize,
    /// How long a Cluster waits for a silent node.
    pub node_timeout: Duration,
    pub probe_timeouts: &'static [Duration],
    pub elections: usize,
    pub names: usize,
    pub workloads: usize,
    pub other_pods: usize,
    pub file_bytes: usize,
    pub site_workloads: &'static [usize],
    pub evacuated_workloads: &'static [usize],
}

impl Sizes {
    pub const FULL: Self = Self {
        sections_at_once: 1,
        delays: &[Duration::ZERO, Duration::from_millis(1), Duration::from_millis(20)],
        lease: Duration::from_secs(5),
        rounds: 100,
        slow_rounds: 20,
        many_standbys: 10,
        turn: Duration::from_secs(1),
        turns: 8,
        short_run: Duration::from_secs(30),
        long_run: Duration::from_secs(600),
        node_grace: Duration::from_secs(50),
        node_toleration: Duration::from_secs(300),
        permits: &[Duration::from_secs(5), Duration::from_secs(15)],
        redis_failovers: 10,
        node_timeout: Duration::from_secs(15),
        probe_timeouts: &[Duration::from_secs(1), Duration::from_secs(3)],
        elections: 10_000,
        names: 1_000_000,
        workloads: 1000,
        other_pods: 50_000,
        file_bytes: 16 << 20,
        site_workloads: &[10, 100, 1000],
        evacuated_workloads: &[100, 1000],
    };

    pub const SMOKE: Self = Self {
        sections_at_once: 4,
        delays: &[Duration::from_millis(1)],
        lease: Duration::from_secs(3),
        rounds: 2,
        slow_rounds: 1,
        many_standbys: 2,
        turn: Duration::from_millis(200),
        turns: 1,
        short_run: Duration::from_secs(1),
        long_run: Duration::from_secs(1),
        node_grace: Duration::from_secs(10),
        node_toleration: Duration::from_secs(1),
        permits: &[Duration::from_secs(10)],
        redis_failovers: 1,
        node_timeout: Duration::from_secs(3),
        probe_timeouts: &[Duration::from_secs(2)],
        elections: 200,
        names: 200,
        workloads: 10,
        other_pods: 20,
        file_bytes: 64 << 10,
        site_workloads: &[3],
        evacuated_workloads: &[3],
    };
}

//! Prometheus metrics. Most are built at each scrape, so none is stale or outlives its election.

use prometheus::{Histogram, HistogramOpts, IntCounter, IntGauge};
use redleader::{Renewal, Status};

use super::scrape::{Scrape, VALID};
use super::status_source::{Observed, StatusSource};
use crate::support::logging;

/// From a round trip on one host to the longest wait for a reply.
const RENEWAL_BUCKETS: [f64; 14] =
    [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0];

#[derive(Clone)]
pub struct Metrics {
    renewal_seconds: Histogram,
    renewal_failures: IntCounter,
    pub list_refused: IntGauge,
}

impl Metrics {
    pub fn new() -> Self {
        let help = "Time for a majority of servers to answer a renewal.";
        let options = HistogramOpts::new("redleader_renewal_duration_seconds", help)
            .buckets(RENEWAL_BUCKETS.to_vec());
        let help = "Renewals that no majority answered.";
        let refused = "1 if the settings file has changed, and its servers were not taken up.";
        Self {
            list_refused: IntGauge::new("redleader_server_list_refused", refused).expect(VALID),
            renewal_seconds: Histogram::with_opts(options).expect(VALID),
            renewal_failures: IntCounter::new("redleader_renewal_failures_total", help)
                .expect(VALID),
        }
    }

    pub fn renewal_reporter(&self) -> impl Fn(Renewal) + use<> {
        let metrics = self.clone();
        move |renewal| match renewal {
            Renewal::Succeeded(took) => metrics.renewal_seconds.observe(took.as_secs_f64()),
            Renewal::Failed => metrics.renewal_failures.inc(),
        }
    }

    pub fn render(&self, is_ready: bool, status: &Status, source: &dyn StatusSource) -> String {
        let scrape = Scrape::default();
        scrape.register(self.renewal_seconds.clone());
        scrape.register(self.renewal_failures.clone());
        scrape.register(self.list_refused.clone());
        let build = scrape.gauge("redleader_build_info", "Always 1.", &["version"]);
        build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        scrape.set("redleader_ready", "1 if /readyz answers 200.", is_ready.into());
        let help = "Log lines that standard error did not take.";
        let dropped = IntCounter::new("redleader_dropped_log_lines_total", help).expect(VALID);
        scrape.register(dropped).inc_by(logging::dropped_lines());
        add_servers(&scrape, status);
        source.add_metrics(&scrape);
        // Last, so that `redleader_is_leader` is as fresh as can be.
        add_elections(&scrape, &source.elections());
        scrape.encode()
    }
}

fn add_servers(scrape: &Scrape, status: &Status) {
    let up = scrape.gauge(
        "redleader_redis_up",
        "1 if the server answers and takes writes.",
        &["server"],
    );
    let help = "1 if the server is up and has kept its data for the lease and any site's delay.";
    let settled = scrape.gauge("redleader_redis_settled", help, &["server"]);
    let help =
        "1 if the server is off the list in the settings file, and counts until it is stopped.";
    let leaving = scrape.gauge("redleader_redis_leaving", help, &["server"]);
    let help = "Sentinels or Cluster nodes that the server's group has.";
    let witnesses = scrape.gauge("redleader_redis_witnesses", help, &["server"]);
    let help = "Those of them that answer. The server votes only while a majority does.";
    let witnesses_up = scrape.gauge("redleader_redis_witnesses_up", help, &["server"]);
    for server in &status.servers {
        leaving.with_label_values(&[&server.address]).set(server.leaving.into());
        if let Some(group) = server.witnesses {
            witnesses.with_label_values(&[&server.address]).set(group.total as i64);
            witnesses_up.with_label_values(&[&server.address]).set(group.up as i64);
        }
        up.with_label_values(&[&server.address]).set(server.up.into());
        settled.with_label_values(&[&server.address]).set(server.settled.into());
    }
}

fn add_elections(scrape: &Scrape, elections: &[Observed]) {
    let is_leader =
        scrape.gauge("redleader_is_leader", "1 if this process leads the election.", &["election"]);
    let help = "Times that this process gained or lost the election.";
    let transitions = scrape.counter("redleader_leader_transitions_total", help, &["election"]);
    let help = "1 if this process knows of a live leader of the election, at any site.";
    let has_leader = scrape.gauge("redleader_has_leader", help, &["election"]);
    for election in elections {
        let labels = [&election.election];
        has_leader.with_label_values(&labels).set(election.observer.leader().is_some().into());
        is_leader.with_label_values(&labels).set(election.is_leader().into());
        transitions.with_label_values(&labels).inc_by(election.transitions);
    }
    let leaders = elections.iter().filter_map(|election| election.observer.leader());
    scrape.set(
        "redleader_server_list_mismatches",
        "Elections whose leader lists other Redis addresses than this process.",
        leaders.map(|leader| i64::from(!leader.same_servers)).sum(),
    );
}

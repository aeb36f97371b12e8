//! What the controller tells the routes, and the metrics that only it has.

use std::sync::Arc;

use prometheus::{Histogram, HistogramOpts};
use redleader::{Observer, Status};
use redleader_controller::{ElectionHandle, Monitor, TaskStatus, WorkloadReport};
use redleader_election::internal::status::{Activity, Fault};

use crate::http::scrape::{Scrape, VALID};
use crate::http::status_source::{Observed, StatusSource};

/// From a move of the active label to a night with nothing active.
const GAP_BUCKETS: [f64; 14] =
    [0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 180.0, 600.0, 3600.0, 21_600.0];

pub struct Source {
    pub monitor: Arc<Monitor>,
    pub gaps: Histogram,
}

pub fn gap_histogram() -> Histogram {
    let help = "Time for which a workload had no active pod, counted once it has one again.";
    let options = HistogramOpts::new("redleader_inactive_duration_seconds", help);
    Histogram::with_opts(options.buckets(GAP_BUCKETS.to_vec())).expect(VALID)
}

impl StatusSource for Source {
    fn elections(&self) -> Vec<Observed> {
        let status = |it: ElectionHandle| Observed {
            election: it.name(),
            transitions: it.transitions(),
            observer: it.observer,
        };
        self.monitor.elections().into_iter().map(status).collect()
    }

    fn observers(&self, election: &str) -> Vec<Observer> {
        Vec::from_iter(self.monitor.election(election).map(|it| it.observer))
    }

    fn activity(&self, election: &str) -> Option<Activity> {
        self.monitor.election(election)?.status().activity
    }

    fn needs_restart(&self) -> Option<&'static str> {
        self.monitor.needs_restart()
    }

    fn readiness_problem(&self, status: &Status) -> Option<String> {
        self.monitor.readiness_problem(status)
    }

    fn caches_are_filled(&self) -> Option<bool> {
        Some(self.monitor.caches_are_filled())
    }

    fn add_metrics(&self, scrape: &Scrape) {
        add_elections(scrape, &self.monitor);
        scrape.register(self.gaps.clone());
        let help = "Watches of this resource, one for each named namespace, that keep failing.";
        let failing = scrape.gauge("redleader_failing_watches", help, &["resource"]);
        for (resource, is_failing) in self.monitor.watches() {
            failing.with_label_values(&[&resource]).add(is_failing.into());
        }
        add_workloads(scrape, &self.monitor.workloads());
    }
}

fn add_elections(scrape: &Scrape, monitor: &Monitor) {
    let help = "Times that this process found someone else working against it.";
    let conflicts = scrape.counter("redleader_conflicts_total", help, &["election"]);
    let help = "1 while a controller in another cluster holds the election.";
    let held_elsewhere = scrape.gauge("redleader_held_by_other_cluster", help, &["election"]);
    let help = "1 while this process's site holds the election.";
    let active = scrape.gauge("redleader_site_active", help, &["election"]);
    let help =
        "1 while this process waits for its site's pods or Jobs to end, so that it can release.";
    let draining = scrape.gauge("redleader_site_draining", help, &["election"]);
    let help = "1 while the workload runs here and another site holds the election.";
    let overlap = scrape.gauge("redleader_site_overlap", help, &["election"]);
    let help = "1 while the active pod has left this process's probes unanswered for its timeout.";
    let probe_failing = scrape.gauge("redleader_probe_failing", help, &["election"]);
    let help = "1 while this process has waited too long for one step of a group to be Ready.";
    let stuck = scrape.gauge("redleader_step_stuck", help, &["election"]);
    let help = "1 for the site that holds the election, whichever site this process is at.";
    let holder = scrape.gauge("redleader_holding_site", help, &["election", "site"]);
    let site = scrape.gauge("redleader_site_info", "1 for this process's site.", &["site"]);
    monitor.site().inspect(|name| site.with_label_values(&[name]).set(1));
    let help = "Times that this process saw a singleton begin to run two pods.";
    let double_runs = scrape.counter("redleader_double_runs_total", help, &["election"]);
    let help =
        "1 for a singleton's pod that may still run on a lost node, so that no other starts.";
    let names = ["election", "workload_namespace", "lost_pod", "lost_node"];
    let lost = scrape.gauge("redleader_lost_pod_info", help, &names);
    let elections = monitor.elections();
    let statuses = Vec::from_iter(elections.iter().map(|it| (it.name(), it.status())));
    add_activities(scrape, &statuses);
    for (election, (name, status)) in elections.iter().zip(&statuses) {
        if let Some(hold) = election.observer.site_hold().filter(|hold| hold.is_current) {
            holder.with_label_values(&[name, &hold.site]).set(1);
        }
        if let Some([pod, node]) = &status.lost_pod {
            let namespace = name.split('/').next().unwrap_or_default();
            lost.with_label_values(&[&**name, namespace, pod, node]).set(1);
        }
        let labels = [name];
        double_runs.with_label_values(&labels).inc_by(status.double_runs);
        conflicts.with_label_values(&labels).inc_by(status.conflicts);
        held_elsewhere.with_label_values(&labels).set(status.is_held_by_other_cluster.into());
        active.with_label_values(&labels).set(monitor.site_is_active(election).into());
        draining.with_label_values(&labels).set(status.is_draining.into());
        stuck.with_label_values(&labels).set(status.is_stuck.into());
        overlap.with_label_values(&labels).set(status.overlaps.into());
        probe_failing.with_label_values(&labels).set(status.is_probe_failing.into());
    }
}

fn add_activities(scrape: &Scrape, statuses: &[(String, TaskStatus)]) {
    // Prometheus would rename a label called `pod`.
    let pods = scrape.gauge(
        "redleader_active_pod_info",
        "1 for each active pod that is Ready.",
        &["election", "active_pod"],
    );
    let help = "When the active pod or site last changed, in seconds since 1970.";
    let since = scrape.gauge("redleader_last_change_timestamp_seconds", help, &["election"]);
    let help = "1 while a workload should be active, and is not known to be.";
    let down = scrape.gauge("redleader_down", help, &["election"]);
    let help = "1 for what is wrong with the election, as this process sees it.";
    let problems = scrape.gauge("redleader_problem", help, &["election", "problem"]);
    let help = "1 while this process leads the election, or stands for it.";
    let stands = scrape.gauge("redleader_candidate", help, &["election"]);
    for (name, TaskStatus { activity, is_candidate, .. }) in statuses {
        stands.with_label_values(&[name]).set((*is_candidate).into());
        let Some(Activity { active, since_ms, is_down, problem, .. }) = activity else { continue };
        // A stale pod could hide an outage.
        let is_blind = problem.as_ref().is_some_and(|it| it.fault == Fault::CannotSeeCluster);
        active
            .iter()
            .filter(|_| !is_blind)
            .for_each(|pod| pods.with_label_values(&[name, pod]).set(1));
        if *since_ms > 0 {
            since.with_label_values(&[name]).set((since_ms / 1000).cast_signed());
        }
        down.with_label_values(&[name]).set((*is_down).into());
        if let Some(problem) = problem {
            problems.with_label_values(&[name, problem.fault.name()]).set(1);
        }
    }
}

fn add_workloads(scrape: &Scrape, workloads: &[WorkloadReport]) {
    // Prometheus would rename a label called `namespace`.
    let names = ["election", "workload_namespace", "workload_kind", "workload"];
    let help = "Pods with the active label or, under the scale strategy, Ready pods.";
    let active = scrape.gauge("redleader_active_pods", help, &names);
    let running =
        scrape.gauge("redleader_running_pods", "Running pods, terminating ones too.", &names);
    let help = "How many pods should be active. A paused workload or a CronJob has no such series.";
    let desired = scrape.gauge("redleader_desired_active_pods", help, &names);
    let serving = scrape.gauge("redleader_serving_pods", "Active pods that are Ready.", &names);
    let help = "1 for a paused workload, unless it is a CronJob or another site leads.";
    let paused = scrape.gauge("redleader_paused", help, &names);
    let step = scrape.gauge("redleader_order", "The step of a workload in a group.", &names);
    for WorkloadReport { names, pods, is_paused, order } in workloads {
        order.inspect(|order| step.with_label_values(names).set((*order).into()));
        active.with_label_values(names).set(pods.active.into());
        running.with_label_values(names).set(pods.running.into());
        serving.with_label_values(names).set(pods.serving.into());
        paused.with_label_values(names).set((*is_paused).into());
        if let Some(count) = pods.desired {
            desired.with_label_values(names).set(count.into());
        }
    }
}

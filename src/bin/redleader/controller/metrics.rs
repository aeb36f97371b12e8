//! The metrics that only the controller has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::scope::Scope;
use super::site::Site;
use super::state::ElectionState;
use super::store::SyncState;
use super::workload::{Kind, Mode};
use crate::metrics::Scrape;

pub fn add_conflicts(scrape: &Scrape, states: &BTreeMap<String, Arc<ElectionState>>) {
    let help = "Times that this process found someone else working against it.";
    let conflicts = scrape.counter("redleader_conflicts_total", help, &["election"]);
    let help = "1 while a controller in another cluster holds the election.";
    let held_elsewhere = scrape.gauge("redleader_held_by_other_cluster", help, &["election"]);
    for (election, state) in states {
        conflicts.with_label_values(&[election]).inc_by(state.conflicts.load(Relaxed));
        let is_held_elsewhere = state.held_by_other_cluster.load(Relaxed);
        held_elsewhere.with_label_values(&[election]).set(is_held_elsewhere.into());
    }
}

pub fn add_watches(scrape: &Scrape, scopes: &[Arc<Scope>]) {
    let help = "Watches of this resource, one for each named namespace, that keep failing.";
    let failing = scrape.gauge("redleader_failing_watches", help, &["resource"]);
    for (resource, sync_state) in scopes.iter().flat_map(|scope| scope.cache().sync_state()) {
        failing.with_label_values(&[resource]).add((sync_state == SyncState::Stale).into());
    }
}

pub fn add_site(
    scrape: &Scrape,
    states: &BTreeMap<String, Arc<ElectionState>>,
    site: Option<&Site>,
) {
    let help = "1 while this process's site holds the election.";
    let active = scrape.gauge("redleader_site_active", help, &["election"]);
    let help =
        "1 while this process waits for its site's pods or Jobs to end, so that it can release.";
    let draining = scrape.gauge("redleader_site_draining", help, &["election"]);
    let help = "1 while the workload runs here and another site holds the election.";
    let overlap = scrape.gauge("redleader_site_overlap", help, &["election"]);
    for (election, state) in states {
        overlap.with_label_values(&[election]).set(state.overlaps.load(Relaxed).into());
        let is_active =
            site.zip(state.observer.site_hold()).is_some_and(|(site, hold)| site.has(&hold));
        active.with_label_values(&[election]).set(is_active.into());
        draining.with_label_values(&[election]).set(state.is_draining.load(Relaxed).into());
    }
}

pub fn add_workloads(
    scrape: &Scrape,
    states: &BTreeMap<String, Arc<ElectionState>>,
    site: Option<&Site>,
) {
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
    for (election, state) in states {
        let snapshot = state.scope.cache().snapshot(&state.election, &BTreeSet::new());
        if snapshot.is_stale {
            continue;
        }
        // Only while that site answers, so that a standby site's alerts notice a dead one.
        let leading_site = state.observer.leader().and_then(|leader| leader.site);
        let is_standby = site.zip(leading_site).is_some_and(|(site, leading)| site.name != leading);
        for workload in &snapshot.workloads {
            let pods = snapshot.pod_counts(workload);
            let labels = [election, &*workload.namespace, workload.kind.name(), &*workload.name];
            active.with_label_values(&labels).set(pods.active.into());
            running.with_label_values(&labels).set(pods.running.into());
            serving.with_label_values(&labels).set(pods.serving.into());
            let is_paused = workload.opt_in.as_ref().is_some_and(|it| it.mode == Mode::Paused);
            let is_paused = is_paused && workload.kind != Kind::CronJob && !is_standby;
            paused.with_label_values(&labels).set(is_paused.into());
            if let Some(count) = pods.desired {
                desired.with_label_values(&labels).set(if is_standby { 0 } else { count.into() });
            }
        }
    }
}

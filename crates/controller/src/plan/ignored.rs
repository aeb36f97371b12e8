//! What a user has asked for that has no effect. Each is the note of a SettingIgnored Event.

use std::sync::Arc;

use super::site::failover::wanted;
use super::slices::target;
use super::succession::Lineup;
use crate::objects::hold::FailoverMode;
use crate::objects::labels::{
    ACTIVATE, ELECTION, ELIGIBLE, FAILBACK, HANDOVER, PREFER, PREFER_SITE, STRATEGY,
};
use crate::objects::service::Service;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;

const SEE_NODES: &str = "start the controller with --watch-nodes, which is watchNodes in the chart";

/// Each note, with the workload that gets the Event.
pub fn ignored(snapshot: &Snapshot) -> Vec<(&Arc<Workload>, String)> {
    let mut notes = Vec::new();
    for workload in &snapshot.workloads {
        let own = workload.opt_in.iter().flat_map(|opt_in| opt_in.ignored.iter().cloned());
        notes.extend(own.chain(of_site(snapshot, workload)).map(|note| (workload, note)));
    }
    let labelling = snapshot.labelling().map(|(workload, _)| workload);
    if let Some(workload) = labelling.or(snapshot.managed().first()) {
        notes.extend(of_roles(snapshot).into_iter().map(|note| (workload, note)));
    }
    notes
}

fn of_site(snapshot: &Snapshot, workload: &Workload) -> Option<String> {
    let wishes = &workload.opt_in.as_ref()?.succession;
    let (own, (site, failback)) = (wishes.prefer_site.as_deref()?, snapshot.preferred_site()?);
    let Some(here) = snapshot.topology.site() else {
        return Some(format!("{PREFER_SITE} needs a controller with --site."));
    };
    if own != site || wishes.failback.is_some_and(|own| Some(own) != failback) {
        return Some(format!(
            "An earlier workload of the group has another {PREFER_SITE} or {FAILBACK}, and that counts."
        ));
    }
    let was_never_started = !workload.has_our_annotations() && !snapshot.is_running();
    (wanted(here, snapshot) == FailoverMode::Manual && *here.name == *site && was_never_started)
        .then(|| {
            format!(
                "{PREFER_SITE} starts nothing in manual; run `redleader transfer --election {} --to {site}`.",
                snapshot.election
            )
        })
}

fn of_roles(snapshot: &Snapshot) -> Vec<String> {
    let lineup = Lineup::of(snapshot);
    let services = snapshot.services.iter();
    let mut notes: Vec<_> = services.filter_map(|it| of_service(snapshot, lineup, it)).collect();
    let Some((lineup, wishes)) = lineup.zip(snapshot.succession()) else { return notes };
    if wishes.hands_over_early && !snapshot.sees_nodes {
        notes.push(format!("{HANDOVER} covers rollouts, but sees no cordon; {SEE_NODES}."));
    }
    // Only once every pod is marked are all the labels known.
    let members = || snapshot.members.iter().filter(|member| member.takes_role());
    if wishes.prefer.is_some()
        && !snapshot.sees_nodes
        && lineup.incumbent.is_some()
        && members().all(|member| member.pod.details.is_some() && !lineup.is_preferred(member))
    {
        notes.push(format!("{PREFER} matches no pod. To match a node's labels, {SEE_NODES}."));
    }
    for pod in members().map(|it| &it.pod).filter(|pod| pod.is_asked_for && pod.is_excluded) {
        notes.push(format!(
            "Pod {} has {ACTIVATE}, but is not eligible; remove {ELIGIBLE}.",
            pod.name
        ));
    }
    notes
}

fn of_service(
    snapshot: &Snapshot,
    lineup: Option<Lineup<'_>>,
    service: &Service,
) -> Option<String> {
    let name = &service.name;
    match (lineup, service.has_selector) {
        // Tools copy a workload's labels to its ordinary Service.
        (None, true) => None,
        (None, false) => {
            Some(format!("Service {name} gets no endpoints without {STRATEGY}: label."))
        }
        (Some(_), true) => Some(format!(
            "Service {name} has a selector, so it sends traffic to standbys too. Remove the \
             selector or, if that is meant, the label {ELECTION}."
        )),
        (Some(_), false) => {
            let pod = snapshot.labelled.as_ref()?.details.as_ref()?;
            let port = service.ports.iter().find(|port| target(port, pod).is_none())?.port;
            Some(format!(
                "Port {port} of Service {name} has no endpoint, because the active pod has no \
                 port with the name and protocol of its targetPort."
            ))
        }
    }
}

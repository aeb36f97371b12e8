//! What a user has asked for that has no effect. Each is the note of a SettingIgnored Event.

use super::slices::target;
use super::succession::Lineup;
use crate::model::labels::{ACTIVATE, ELECTION, ELIGIBLE, HANDOVER, PREFER, STRATEGY};
use crate::model::service::Service;
use crate::model::snapshot::Snapshot;

const SEE_NODES: &str = "start the controller with --watch-nodes, which is watchNodes in the chart";

pub fn ignored(snapshot: &Snapshot) -> Vec<String> {
    let Some(wishes) = snapshot.succession() else { return Vec::new() };
    let mut notes = wishes.ignored.clone();
    let lineup = Lineup::of(snapshot);
    let services = snapshot.services.iter();
    notes.extend(services.filter_map(|service| of_service(snapshot, lineup, service)));
    let Some(lineup) = lineup else { return notes };
    if wishes.hands_over_early && !snapshot.sees_nodes {
        notes.push(format!("{HANDOVER} covers rollouts, but sees no cordon; {SEE_NODES}."));
    }
    // Only once every pod is marked are all the labels known.
    let members = || snapshot.members.iter();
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

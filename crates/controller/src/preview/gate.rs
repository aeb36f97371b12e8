//! What the gate would do to one election's workloads, or what they risk without it.

use super::finding::{Finding, Level};
use crate::cache::objects::Cache;
use crate::objects::gate::WebhookState;
use crate::objects::snapshot::Snapshot;
use crate::plan::gate::stamp::{self, Change};
use crate::plan::gate::{guard, status, undo};

pub fn findings(cache: &Cache, snapshot: &Snapshot, has_webhook: bool) -> Vec<Finding> {
    let (view, mut found) = (cache.gate_view(snapshot), Vec::new());
    for workload in &snapshot.workloads {
        let is_running =
            stamp::restarts(workload) && snapshot.members.iter().any(|it| it.is_of(workload));
        let restart = if is_running { " That restarts it once." } else { "" };
        let purpose = match snapshot.is_singleton(workload) {
            true => "its next pod starts only once the last has ended",
            false => "only the active site starts its pods",
        };
        found.extend(guard::refusal(snapshot, workload, true).map(|it| (Level::Warning, it)));
        let permit = guard::stamp(snapshot, workload, workload.guard_stamp.as_ref());
        match stamp::change(snapshot, workload) {
            Some(Change::Add) if has_webhook && permit != workload.guard_stamp => {
                let text = match permit {
                    Some(permit) => {
                        format!("Gate {workload}, and guard it with a permit of {permit}.")
                    }
                    None => format!("Take the guard off {workload}."),
                };
                found.push((Level::Write, format!("{text}{restart}")));
            }
            Some(Change::Add) if has_webhook => {
                found.push((Level::Write, format!("Gate {workload}, so that {purpose}.{restart}")));
            }
            Some(Change::Remove) => {
                found.push((Level::Write, format!("Take the gate off {workload}.{restart}")));
            }
            _ => {}
        }
        if !has_webhook
            && status::ungated(snapshot, &view, workload, &WebhookState::Absent).is_some()
        {
            let text = format!(
                "{workload} can run two pods at once, because the cluster has no webhook. One would gate it.{restart}"
            );
            found.push((Level::Warning, text));
        }
        if undo::outdated(&view, workload).next().is_some() {
            let text = format!(
                "Copy the settings of {workload} to its ReplicaSets, so that an undo keeps them."
            );
            found.push((Level::Write, text));
        }
    }
    let election = Some(snapshot.election.to_string());
    found
        .into_iter()
        .map(|(level, text)| Finding { election: election.clone(), level, text })
        .collect()
}

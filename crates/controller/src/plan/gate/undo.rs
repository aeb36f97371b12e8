//! `kubectl rollout undo` gives a Deployment the annotations of an old ReplicaSet. It changes none of
//! our settings if every ReplicaSet has today's.

use std::sync::Arc;

use crate::objects::gate::GateView;
use crate::objects::kind::Kind;
use crate::objects::others::ReplicaSet;
use crate::objects::workload::Workload;

/// The ReplicaSets whose settings differ from the workload's. A paused or invalid one can lose settings too.
pub fn outdated<'a>(
    view: &'a GateView,
    workload: &'a Workload,
) -> impl Iterator<Item = &'a Arc<ReplicaSet>> {
    let settings = workload.opt_in.as_ref().map(|opt_in| &opt_in.settings);
    let sets = view.replica_sets.iter().filter(|set| set.owner == workload.uid);
    sets.filter(move |set| workload.kind == Kind::Deployment && Some(&set.settings) != settings)
}

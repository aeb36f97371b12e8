//! Reports a step of a start or of a move that takes too long.

use std::time::Duration;

use tokio::time::Instant;

use crate::k8s::events::{Events, Reason};
use crate::objects::id::Text;
use crate::objects::workload::Workload;

#[derive(Default)]
pub struct StepTimer {
    /// The uid of the workload that is waited for, and when that is overdue.
    awaited: Option<(Text, Instant)>,
}

impl StepTimer {
    /// Returns when the step will be overdue. Once it is, each of `workloads` gets the note instead.
    /// The first is the one that is waited for.
    pub fn wait_for(
        &mut self,
        events: &Events,
        workloads: &[&Workload],
        patience: Duration,
        note: &str,
    ) -> Option<Instant> {
        let uid = &workloads.first()?.uid;
        self.awaited.take_if(|(awaited, _)| awaited != uid);
        let (_, due) = self.awaited.get_or_insert_with(|| (uid.clone(), Instant::now() + patience));
        if Instant::now() < *due {
            return Some(*due);
        }
        workloads.iter().for_each(|workload| events.lasts(workload, Reason::StepStuck, note));
        None
    }
}

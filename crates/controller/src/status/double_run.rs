//! Records that a singleton has two running pods, however short that is.

use redleader_election::internal::history::{self, Entry, Subject};
use redleader_election::{Election, Observer};

use crate::k8s::events::{Events, Reason};
use crate::objects::snapshot::Snapshot;

pub struct DoubleRun<'a> {
    pub election: &'a Election,
    pub observer: &'a Observer,
    pub events: &'a Events,
    pub count: u64,
    pub phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// It has no singleton, or one that still has the replicas that it had before it opted in.
    Joining,
    Single,
    Double,
}

impl DoubleRun<'_> {
    pub fn review(&mut self, snapshot: &Snapshot) {
        let twice = snapshot.running_twice();
        let mut singletons = snapshot.workloads.iter().filter(|it| snapshot.is_singleton(it));
        let was_single = self.phase == Phase::Single;
        let next = match &twice {
            Some(_) => Phase::Double,
            None if singletons.any(|it| was_single || it.replicas <= 1) => Phase::Single,
            None => Phase::Joining,
        };
        let last = std::mem::replace(&mut self.phase, next);
        if (last == Phase::Double) == (next == Phase::Double) {
            return;
        }
        let now = history::now();
        // Entries sort by token, and a token is about the time in µs.
        let token = self.observer.leader().map_or(now.as_micros() as u64, |leader| leader.token);
        let mut entry = Entry::nobody(Subject::Overlap, token, now, "");
        if let Some((workload, pods)) = twice {
            entry.to = pods.join(",");
            entry.site = snapshot.topology.site().map(|it| it.name.to_string()).unwrap_or_default();
            entry.cause = format!("{workload} ran {} pods at once", pods.len());
            // Nobody should be paged for opting a workload in.
            if was_single {
                self.count += 1;
                let note = format!("These pods run at once: {}.", pods.join(", "));
                self.events.lasts(workload, Reason::RanTwice, &note);
            }
        }
        history::record(self.election, vec![entry]);
    }
}

//! Which pods to probe when, and what their answers add up to.
//!
//! Only the active pod is probed while it answers. Standbys join in at its first miss, so that
//! their answers are in by the end of its timeout.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::succession::Lineup;
use crate::objects::id::Text;
use crate::objects::pod::Pod;
use crate::objects::probe::Health;
use crate::objects::snapshot::Snapshot;

const PROBES_PER_TIMEOUT: u32 = 3;
/// So that a move that waits for an answer does not wait long.
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
/// A replica that was frozen for a timeout has sent nothing, and so knows nothing.
const LEAST_MISSES: u32 = 2;
/// For how many timeouts a pod that went silent must answer before it counts as healthy.
const TIMEOUTS_TO_RECOVER: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ProbeRole {
    Active,
    /// A move waits for its answer.
    Awaited,
    Standby,
}

#[derive(Debug)]
struct Record {
    pod: Arc<Pod>,
    role: ProbeRole,
    is_recovering: bool,
    /// `None` while it is not probed.
    run: Option<Run>,
}

#[derive(Debug)]
struct Run {
    /// Its last answer, or else its first probe.
    heard_at: Instant,
    owes_an_answer: bool,
    /// Intervals in a row with no answer.
    misses: u32,
    answering_since: Option<Instant>,
    problem: Option<Text>,
}

#[derive(Debug, Default)]
pub struct ProbeLog {
    pub timeout: Duration,
    ticks_at: Option<Instant>,
    records: BTreeMap<Text, Record>,
}

impl ProbeLog {
    /// Takes the pods and their parts from the snapshot. True if that calls for a `poll`.
    pub fn follow(&mut self, snapshot: &Snapshot) -> bool {
        let timeout = snapshot.succession().and_then(|wishes| wishes.probe_timeout);
        let Some((timeout, lineup)) = timeout.zip(Lineup::of(snapshot)) else {
            return !std::mem::take(self).records.is_empty();
        };
        if timeout != self.timeout {
            *self = Self { timeout, ..Self::default() };
        }
        let mut before = std::mem::take(&mut self.records);
        let awaited: BTreeSet<_> = lineup.awaited().map(|member| &member.pod.uid).collect();
        let standbys = lineup.candidates().filter(|member| !member.pod.is_active());
        let standbys = standbys.map(|member| match awaited.contains(&member.pod.uid) {
            true => (&member.pod, ProbeRole::Awaited),
            false => (&member.pod, ProbeRole::Standby),
        });
        let active = lineup.incumbent.map(|member| (&member.pod, ProbeRole::Active));
        let mut has_changed = false;
        for (pod, role) in standbys.chain(active).filter(|(pod, _)| pod.probe_target().is_some()) {
            let old = before.remove(&pod.uid);
            has_changed |= old.as_ref().is_none_or(|old| old.role != role);
            let (is_recovering, run) = old.map_or((false, None), |it| (it.is_recovering, it.run));
            let record = Record { pod: pod.clone(), role, is_recovering, run };
            self.records.insert(pod.uid.clone(), record);
        }
        has_changed || !before.is_empty()
    }

    /// The pods to probe now. Earlier probes stay open, so that one lost packet is one miss.
    pub fn poll(&mut self, now: Instant) -> Vec<Arc<Pod>> {
        let (interval, timeout) = (self.interval(), self.timeout);
        let is_tick = self.ticks_at.is_none_or(|at| at <= now);
        if is_tick {
            let on_time = self.ticks_at.filter(|at| now < *at + interval / 4);
            self.ticks_at = Some(on_time.unwrap_or(now) + interval);
            for run in self.records.values_mut().filter_map(|record| record.run.as_mut()) {
                if run.owes_an_answer {
                    (run.misses, run.answering_since) = (run.misses.saturating_add(1), None);
                }
            }
        }
        let needs_standbys = self.active().is_none() || self.is_active_missing();
        let mut due = Vec::new();
        for record in self.records.values_mut() {
            record.update_recovery(timeout, now);
            if record.role == ProbeRole::Standby && !record.is_recovering && !needs_standbys {
                record.run = None;
            } else if is_tick || record.run.is_none() {
                record.run.get_or_insert_with(|| Run::new(now)).owes_an_answer = true;
                due.push(record.pod.clone());
            }
        }
        due
    }

    /// When to `poll` again, if nothing happens first.
    pub fn wakes_at(&self, now: Instant) -> Option<Instant> {
        let active = self.active().and_then(|record| record.run.as_ref());
        let silent_at = active.filter(|run| run.misses > 0).map(|run| run.heard_at + self.timeout);
        let tick = self.ticks_at.filter(|_| !self.records.is_empty());
        tick.into_iter().chain(silent_at.filter(|at| *at > now)).min()
    }

    pub fn note(&mut self, uid: &str, result: Result<(), Text>, now: Instant) {
        let Some(run) = self.records.get_mut(uid).and_then(|it| it.run.as_mut()) else { return };
        match result {
            Ok(()) => {
                *run = Run { answering_since: run.answering_since.or(Some(now)), ..Run::new(now) }
            }
            Err(problem) => run.problem = Some(problem),
        }
    }

    /// Its silence would then be ours.
    pub fn note_unsent(&mut self, uid: &str) {
        self.records.get_mut(uid).into_iter().for_each(|record| record.run = None);
    }

    /// The health of each pod that is being probed, by its uid.
    pub fn health(&self, now: Instant) -> BTreeMap<Text, Health> {
        // If our own network has just come back, the active pod's answer may be the next to arrive.
        let head_start =
            if self.is_active_missing() { self.interval() / 2 } else { Duration::ZERO };
        let health = |record: &Record, run: &Run| match record.role {
            ProbeRole::Active if run.is_silent(self.timeout, now) => {
                Health::Silent(run.problem.clone().unwrap_or_else(|| "no reply".into()))
            }
            ProbeRole::Active => Health::Answering,
            _ if record.is_recovering || run.misses > 0 => Health::Failing,
            _ if run.answering_since.is_some_and(|it| it + head_start <= now) => Health::Answering,
            _ => Health::Unknown,
        };
        let records = self.records.iter();
        records.filter_map(|(uid, it)| Some((uid.clone(), health(it, it.run.as_ref()?)))).collect()
    }

    fn interval(&self) -> Duration {
        (self.timeout / PROBES_PER_TIMEOUT).min(LONGEST_INTERVAL)
    }

    fn active(&self) -> Option<&Record> {
        self.records.values().find(|record| record.role == ProbeRole::Active)
    }

    fn is_active_missing(&self) -> bool {
        self.active().and_then(|record| record.run.as_ref()).is_some_and(|run| run.misses > 0)
    }
}

impl Record {
    fn update_recovery(&mut self, timeout: Duration, now: Instant) {
        let Some(run) = &self.run else { return };
        if self.role == ProbeRole::Active && run.is_silent(timeout, now) {
            self.is_recovering = true;
        } else if run.answering_since.is_some_and(|it| it + timeout * TIMEOUTS_TO_RECOVER <= now) {
            self.is_recovering = false;
        }
    }
}

impl Run {
    fn new(now: Instant) -> Self {
        Self {
            heard_at: now,
            owes_an_answer: false,
            misses: 0,
            answering_since: None,
            problem: None,
        }
    }

    fn is_silent(&self, timeout: Duration, now: Instant) -> bool {
        self.misses >= LEAST_MISSES && self.heard_at + timeout <= now
    }
}

//! Tells what one election's workload is doing: to the monitor, in the history, and in an Event if
//! nothing is active.

use std::time::Duration;

use redleader_election::history::{self, Entry, Subject};
use redleader_election::{Election, Leadership};
use tokio::time::Instant;

use super::recall::Recall;
use super::state::{ElectionState, Shown};
use crate::k8s::events::{Events, Reason};
use crate::model::activity::{Fault, Problem};
use crate::model::snapshot::Snapshot;
use crate::plan::activity::{Facts, Verdict, is_standby, judge};
use crate::plan::turn::{Causes, Demotion, Holder, Turn};

/// What only the leader knows.
pub struct Leading<'a> {
    pub leadership: &'a Leadership,
    pub demotion: Option<&'a Demotion>,
    /// Why its site is stopping the workload.
    pub stop_cause: Option<&'static str>,
}

pub struct Recorder<'a> {
    election: &'a Election,
    state: &'a ElectionState,
    events: &'a Events,
    recall: &'a Recall,
    lease: Duration,
    /// Whether this term has told the history how things stand.
    has_opened: bool,
    /// The token and stop cause of its last term, until another replica of its site leads. A site's
    /// pods may end after its last term.
    last_term: Option<(u64, Option<&'static str>)>,
    idle_since: Option<Instant>,
    /// When the last outage that got an Event was due for it.
    warned_of: Option<Instant>,
}

impl<'a> Recorder<'a> {
    pub fn new(
        election: &'a Election,
        state: &'a ElectionState,
        events: &'a Events,
        recall: &'a Recall,
        lease: Duration,
    ) -> Self {
        let (has_opened, last_term, idle_since, warned_of) = Default::default();
        Self {
            election,
            state,
            events,
            recall,
            lease,
            has_opened,
            last_term,
            idle_since,
            warned_of,
        }
    }

    pub fn begin_term(&mut self) {
        self.has_opened = false;
    }

    /// Returns when to call it again, if sooner than the next change.
    pub fn review(
        &mut self,
        snapshot: &Snapshot,
        facts: &Facts<'_>,
        leading: Option<&Leading<'_>>,
    ) -> Option<Instant> {
        if snapshot.workloads.is_empty() {
            self.note_departure(leading);
            return None;
        }
        let verdict = judge(snapshot, facts);
        let is_led_here = facts.has_leader() && !facts.is_held_by_other_cluster;
        let due = self.warn_if_it_lasts(snapshot, &verdict, leading.is_some() || !is_led_here);
        let site = snapshot.topology.site().map_or("", |site| &site.name);
        if let Some(leading) = leading {
            self.last_term = Some((leading.leadership.token(), leading.stop_cause));
        } else if site.is_empty() || (facts.has_leader() && facts.theirs.is_none()) {
            self.last_term = None;
        }
        let theirs = facts.theirs.filter(|_| is_standby(snapshot, facts));
        let holder = Holder::here(snapshot)
            .or_else(|| Some(Holder::OtherSite(theirs?.site.clone())))
            .unwrap_or(Holder::Nobody);
        let mut shown = self.state.shown();
        let Shown { turn, active, is_down, problem, recalls_left, owed_gap } = &mut *shown;
        (*is_down, *problem) = (verdict.is_down, verdict.problem);
        if facts.is_cut_off || snapshot.is_stale {
            return due;
        }
        *active = verdict.active;

        let mut turns = self.turns_since(turn.as_ref(), holder, snapshot, leading);
        for next in &turns {
            let gap = turn.replace(next.clone()).and_then(|last| last.gap_until(next));
            // This replica missed the first part of a move from another site. The history has it.
            let counted = match next.after {
                Some(Holder::OtherSite(_)) => std::mem::replace(owed_gap, gap),
                _ => gap,
            };
            self.recall.count_gap(counted);
            *recalls_left = self.recall.ask();
        }
        let mut entries = Vec::new();
        if let Some(leading) = leading.filter(|_| !self.has_opened) {
            self.has_opened = true;
            let joined =
                Entry::nobody(Subject::Workload, leading.leadership.token(), history::now(), "");
            entries.push(Entry {
                to: snapshot.workloads[0].to_string(),
                site: site.into(),
                ..joined
            });
            if turns.is_empty() {
                turns.extend(turn.clone());
            }
        }
        if leading.is_none() {
            turns.retain(|it| {
                it.holder == Holder::Nobody && matches!(it.after, Some(Holder::Pods(_)))
            });
        }
        if let Some((token, _)) = self.last_term {
            entries.extend(turns.iter().filter_map(|turn| turn.entry(token, site)));
        }
        if !entries.is_empty() {
            history::record(self.election, entries);
        }
        due
    }

    fn turns_since(
        &self,
        last: Option<&Turn>,
        holder: Holder,
        snapshot: &Snapshot,
        leading: Option<&Leading<'_>>,
    ) -> Vec<Turn> {
        let Some(last) = last else { return vec![Turn::first(holder, history::now())] };
        let site = leading.zip(snapshot.topology.site()).filter(|_| last.holder != holder);
        let start = site.map(|(it, site)| history::site_cause(it.leadership, &site.name));
        let causes = Causes {
            demotion: leading.and_then(|leading| leading.demotion),
            stop: self.last_term.and_then(|(_, cause)| cause),
            start: start.as_deref().unwrap_or_default(),
            leads: leading.is_some(),
        };
        last.next(holder, snapshot, &causes, history::now())
    }

    /// Without this entry, `status` would miss the workload whenever no controller runs.
    fn note_departure(&mut self, leading: Option<&Leading<'_>>) {
        let was_shown = std::mem::take(&mut *self.state.shown()).turn.is_some();
        (self.idle_since, self.has_opened) = (None, false);
        if let Some(leading) = leading.filter(|_| was_shown) {
            let subjects = [Subject::Pod, Subject::Workload];
            history::explain_end(leading.leadership, &subjects, "the workload left the election");
        }
    }

    /// A failover, a pod's start or a group's creation is over sooner.
    fn warn_if_it_lasts(
        &mut self,
        snapshot: &Snapshot,
        verdict: &Verdict<'_>,
        knows_best: bool,
    ) -> Option<Instant> {
        let is_incomplete =
            verdict.problem.as_ref().is_some_and(|it| it.fault == Fault::Incomplete);
        let workload = verdict.idle.or(snapshot.workloads.first().filter(|_| is_incomplete));
        let idle = workload.zip(verdict.problem.as_ref());
        self.idle_since = idle.map(|_| self.idle_since.unwrap_or_else(Instant::now));
        let (workload, Problem { fault, detail }) = idle?;
        let due = self.idle_since? + self.lease * 2;
        if Instant::now() < due {
            return Some(due);
        }
        if verdict.idle.is_none() {
            self.events.lasts(workload, Reason::GroupIncomplete, detail);
        } else if knows_best {
            let note = format!("Nothing is active ({}). {detail}", fault.name());
            // A second outage is news, even with the same words.
            match self.warned_of.replace(due).is_some_and(|last| last != due) {
                true => self.events.began(workload, Reason::NothingActive, &note),
                false => self.events.lasts(workload, Reason::NothingActive, &note),
            }
        }
        None
    }
}

//! Tells what one election's workload is doing: in its task's status, in the history, and in an Event if
//! nothing is active.

use std::time::Duration;

use redleader_election::internal::history::{self, Change, Entry, Subject};
use redleader_election::internal::sites::Takeover;
use redleader_election::internal::status::{Activity, Fault, Problem};
use redleader_election::{Election, Leadership};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::election::ElectionHandle;
use super::history_reader::HistoryReader;
use crate::k8s::events::{Events, Reason};
use crate::objects::snapshot::Snapshot;
use crate::plan::active_period::{Active, ActivePeriod, Causes, Demotion};
use crate::plan::activity::{Diagnosis, ReplicaFacts, is_standby, judge};

/// What only the leader knows.
pub struct Leading<'a> {
    pub leadership: &'a Leadership,
    pub demotion: Option<&'a Demotion>,
    /// Why its site is stopping the workload.
    pub stop_cause: Option<&'static str>,
}

/// How many times the history is searched for the entry that began a period.
const LOOKUPS: u8 = 8;

pub struct Recorder<'a> {
    pub election: &'a Election,
    pub handle: &'a ElectionHandle,
    pub events: &'a Events,
    pub history: &'a HistoryReader,
    /// It is told how long each outage lasted.
    pub on_gap: &'a (dyn Fn(Duration) + Send + Sync),
    pub lease: Duration,
    pub seen: Seen,
}

/// What a recorder keeps from one review to the next.
#[derive(Default)]
pub struct Seen {
    period: Option<ActivePeriod>,
    /// Its time and cause are not filled in: the period has those.
    activity: Activity,
    /// The history's answer, and how many lookups are left with that one.
    lookup: Option<(oneshot::Receiver<Vec<Change>>, u8)>,
    /// The part of an outage that this replica saw, until the history gives the whole.
    owed_gap: Option<Duration>,
    /// Whether this term has told the history how things stand.
    has_opened: bool,
    /// The token and stop cause of its last term, until another replica of its site leads. A site's
    /// pods may end after its last term.
    last_term: Option<(u64, Option<&'static str>)>,
    idle_since: Option<Instant>,
    /// When the last outage that got an Event was due for it.
    warned_of: Option<Instant>,
}

impl Recorder<'_> {
    /// `None` while the election has no workload.
    pub fn activity(&self) -> Option<Activity> {
        let activity = self.seen.activity.clone();
        let Some(ActivePeriod { since, why, .. }) = &self.seen.period else {
            return Some(activity).filter(|it| it.problem.is_some());
        };
        let since_ms = since.as_millis().try_into().unwrap_or(u64::MAX);
        Some(Activity { since_ms, why: why.clone(), ..activity })
    }

    pub fn begin_term(&mut self) {
        self.seen.has_opened = false;
    }

    /// Returns when to call it again, if sooner than the next change.
    pub fn review(
        &mut self,
        snapshot: &Snapshot,
        facts: &ReplicaFacts<'_>,
        leading: Option<&Leading<'_>>,
    ) -> Option<Instant> {
        if snapshot.workloads.is_empty() {
            self.note_departure(leading);
            return None;
        }
        self.take_up_history();
        let diagnosis = judge(snapshot, facts);
        let is_led_here = facts.has_leader() && !facts.is_held_by_other_cluster;
        let due = self.warn_if_it_lasts(snapshot, &diagnosis, leading.is_some() || !is_led_here);
        let site = snapshot.topology.site().map_or("", |site| &site.name);
        if let Some(leading) = leading {
            self.seen.last_term = Some((leading.leadership.token(), leading.stop_cause));
        } else if site.is_empty() || (facts.has_leader() && facts.theirs.is_none()) {
            self.seen.last_term = None;
        }
        let theirs = facts.theirs.filter(|_| is_standby(snapshot, facts));
        let active = Active::here(snapshot)
            .or_else(|| Some(Active::OtherSite(theirs?.site.clone())))
            .unwrap_or(Active::Nobody);
        (self.seen.activity.is_down, self.seen.activity.problem) =
            (diagnosis.is_down, diagnosis.problem);
        if facts.is_cut_off || snapshot.is_stale {
            return due;
        }
        self.seen.activity.active = diagnosis.active;

        let mut periods = self.periods_since(self.seen.period.as_ref(), active, snapshot, leading);
        for next in &periods {
            let gap = self.seen.period.replace(next.clone()).and_then(|last| last.gap_until(next));
            // This replica missed the first part of a move from another site. The history has it.
            let counted = match next.after {
                Some(Active::OtherSite(_)) => std::mem::replace(&mut self.seen.owed_gap, gap),
                _ => gap,
            };
            counted.map(self.on_gap);
            self.seen.lookup = Some((self.history.ask(self.handle), LOOKUPS));
        }
        let mut entries = Vec::new();
        if let Some(leading) = leading.filter(|_| !self.seen.has_opened) {
            self.seen.has_opened = true;
            let joined =
                Entry::nobody(Subject::Workload, leading.leadership.token(), history::now(), "");
            entries.push(Entry {
                to: snapshot.workloads[0].to_string(),
                site: site.into(),
                ..joined
            });
            if periods.is_empty() {
                periods.extend(self.seen.period.clone());
            }
        }
        if leading.is_none() {
            periods.retain(|it| {
                it.active == Active::Nobody && matches!(it.after, Some(Active::Pods(_)))
            });
        }
        if let Some((token, _)) = self.seen.last_term {
            entries.extend(periods.iter().filter_map(|period| period.entry(token, site)));
        }
        if !entries.is_empty() {
            history::record(self.election, entries);
        }
        due
    }

    /// The writer of the history saw more than a standby or a new replica did.
    fn take_up_history(&mut self) {
        let Seen { period, lookup, owed_gap, .. } = &mut self.seen;
        let Some((Ok(changes), left)) =
            lookup.as_mut().map(|(it, left)| (it.try_recv(), *left - 1))
        else {
            return;
        };
        let found = period.as_mut().and_then(|period| period.take_up(&changes));
        *lookup = (found.is_none() && left > 0).then(|| (self.history.ask(self.handle), left));
        if let Some(own) = owed_gap.take_if(|_| lookup.is_none()) {
            (self.on_gap)(found.and_then(|it| it.gap).unwrap_or(own));
        }
    }

    fn periods_since(
        &self,
        last: Option<&ActivePeriod>,
        active: Active,
        snapshot: &Snapshot,
        leading: Option<&Leading<'_>>,
    ) -> Vec<ActivePeriod> {
        let Some(last) = last else { return vec![ActivePeriod::first(active, history::now())] };
        let site = leading.zip(snapshot.topology.site()).filter(|_| last.active != active);
        let start = site.map(|(it, site)| Takeover::of(it.leadership, &site.name).cause);
        let causes = Causes {
            demotion: leading.and_then(|leading| leading.demotion),
            stop: self.seen.last_term.and_then(|(_, cause)| cause),
            start: start.as_deref().unwrap_or_default(),
            leads: leading.is_some(),
        };
        last.next(active, snapshot, &causes, history::now())
    }

    /// Without this entry, `status` would miss the workload whenever no controller runs.
    fn note_departure(&mut self, leading: Option<&Leading<'_>>) {
        let Seen { period, last_term, warned_of, .. } = std::mem::take(&mut self.seen);
        (self.seen.last_term, self.seen.warned_of) = (last_term, warned_of);
        if let Some(leading) = leading.filter(|_| period.is_some()) {
            let subjects = [Subject::Pod, Subject::Workload];
            history::explain_end(leading.leadership, &subjects, "the workload left the election");
        }
    }

    /// A failover, a pod's start or a group's creation is over sooner.
    fn warn_if_it_lasts(
        &mut self,
        snapshot: &Snapshot,
        diagnosis: &Diagnosis<'_>,
        knows_best: bool,
    ) -> Option<Instant> {
        let is_incomplete =
            diagnosis.problem.as_ref().is_some_and(|it| it.fault == Fault::Incomplete);
        let workload = diagnosis.idle.or(snapshot.workloads.first().filter(|_| is_incomplete));
        let idle = workload.zip(diagnosis.problem.as_ref());
        self.seen.idle_since = idle.map(|_| self.seen.idle_since.unwrap_or_else(Instant::now));
        let (workload, Problem { fault, detail }) = idle?;
        let due = self.seen.idle_since? + self.lease * 2;
        if Instant::now() < due {
            return Some(due);
        }
        if diagnosis.idle.is_none() {
            self.events.lasts(workload, Reason::GroupIncomplete, detail);
        } else if knows_best {
            let note = format!("Nothing is active ({}). {detail}", fault.name());
            // A second outage is news, even with the same words.
            match self.seen.warned_of.replace(due).is_some_and(|last| last != due) {
                true => self.events.began(workload, Reason::NothingActive, &note),
                false => self.events.lasts(workload, Reason::NothingActive, &note),
            }
        }
        None
    }
}

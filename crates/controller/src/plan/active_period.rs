//! Follows who is active in an election: since when, why, and after how long with nobody.

use std::time::Duration;

use redleader_election::internal::history::{Change, Entry, Subject, latest};

use super::activity::{is_meant_to_be_down, names};
use super::leader::open_hold_check;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;

const FOUND_ACTIVE: &str = "it was active when a controller first looked";
const FOUND_IDLE: &str = "no controller saw what happened, so the gap may be longer";
const FENCED: &str = "its site lost the election, or could not confirm its hold";
/// An entry that is older than this replica's own observation by more is about an earlier period.
const MOST_LAG: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Active {
    Nobody,
    Pods(Vec<String>),
    OtherSite(String),
}

impl Active {
    /// A group is active only as a whole, so that one move is one change.
    pub fn here(snapshot: &Snapshot) -> Option<Self> {
        let due = snapshot.workloads.iter().map(|it| (it, names_in_history(snapshot, it)));
        let due = due.filter(|(it, names)| !(names.is_empty() && is_meant_to_be_down(it)));
        let mut all = Vec::from_iter(due.map(|(_, names)| names));
        all.sort_unstable();
        (!all.is_empty() && !all.contains(&Vec::new())).then(|| Self::Pods(all.concat()))
    }
}

/// A workload with several replicas goes by its own name: its pods come and go all day.
fn names_in_history(snapshot: &Snapshot, workload: &Workload) -> Vec<String> {
    let has_several = workload.stops_by.sets_replicas()
        && (workload.asked_replicas() > 1 || snapshot.autoscalers.contains_key(&workload.uid));
    match names(snapshot, workload) {
        names if has_several && !names.is_empty() => vec![workload.short_name()],
        names => names,
    }
}

/// A leader's own write, which its cache may never show before the promotion that follows.
#[derive(Clone, Debug)]
pub struct Demotion {
    pub pod: String,
    pub at: Duration,
    pub cause: String,
}

/// What a replica knows of causes, beside its snapshot.
#[derive(Default)]
pub struct Causes<'a> {
    pub demotion: Option<&'a Demotion>,
    /// Why its site stops the workload.
    pub stop: Option<&'a str>,
    /// Why its site has the election.
    pub start: &'a str,
    pub leads: bool,
}

/// A time in which the same pods, or none, are active. Its times are by the wall clock, since 1970.
#[derive(Clone, Debug)]
pub struct ActivePeriod {
    pub active: Active,
    pub since: Duration,
    pub why: String,
    /// Whether this replica saw it begin.
    pub was_seen: bool,
    /// What came before, if that was not nobody.
    pub after: Option<Active>,
}

impl ActivePeriod {
    pub fn first(active: Active, now: Duration) -> Self {
        let why = if matches!(active, Active::Pods(_)) { FOUND_ACTIVE } else { "" }.to_owned();
        Self { active, since: now, why, was_seen: false, after: None }
    }

    /// The periods that have followed this one, if `active` is another.
    pub fn next(
        &self,
        active: Active,
        snapshot: &Snapshot,
        causes: &Causes<'_>,
        now: Duration,
    ) -> Vec<Self> {
        let period = |active, since, why: &str| Self {
            active,
            since,
            why: why.to_owned(),
            was_seen: true,
            after: match &self.active {
                Active::Nobody => self.after.clone(),
                other => Some(other.clone()),
            },
        };
        let or = |one: &'_ str, other: &'_ str| if one.is_empty() { other } else { one }.to_owned();
        match (&self.active, &active) {
            (old, new) if old == new => Vec::new(),
            (Active::Pods(old), _) => {
                let left = snapshot.workloads.iter().flat_map(|it| names_in_history(snapshot, it));
                let left: Vec<_> = left.collect();
                let stays = |name: &&String| match &active {
                    Active::Pods(new) => new.contains(name),
                    _ => left.contains(name),
                };
                let Some(gone) = old.iter().find(|name| !stays(name)) else {
                    let why = match active {
                        Active::Pods(_) => "another pod turned Ready",
                        _ => "a workload that is not Ready joined the group",
                    };
                    return vec![period(active, now, why)];
                };
                let demotion = causes.demotion.filter(|it| it.pod == *gone && it.at >= self.since);
                // The stop's own mark comes by another watch than the pod's end, maybe after it.
                let expects_stop = matches!(active, Active::OtherSite(_))
                    || (!causes.leads && open_hold_check(snapshot).is_some());
                let why = (demotion.map(|it| it.cause.clone()))
                    .or_else(|| causes.stop.map(str::to_owned))
                    .unwrap_or_else(|| why_gone(snapshot, gone, expects_stop));
                let ended_at = demotion.map_or(now, |it| it.at);
                let end = period(Active::Nobody, ended_at, &why);
                match active {
                    Active::Nobody => vec![end],
                    Active::Pods(_) if demotion.is_none() || old.len() > 1 => {
                        vec![period(active, now, &why)]
                    }
                    _ => vec![end, period(active, now, &why)],
                }
            }
            (_, Active::Pods(_)) => {
                vec![period(active, now, &or(&or(&self.why, causes.start), "no pod was active"))]
            }
            _ => vec![period(active, now, "")],
        }
    }

    /// How long nothing was active, if `next` ends an outage that this replica saw begin.
    pub fn gap_until(&self, next: &Self) -> Option<Duration> {
        let is_outage = self.active == Active::Nobody && self.after.is_some();
        (is_outage && matches!(next.active, Active::Pods(_)))
            .then(|| next.since.saturating_sub(self.since))
    }

    /// `None` at a standby site.
    pub fn entry(&self, token: u64, site: &str) -> Option<Entry> {
        let entry = |cause| Entry::nobody(Subject::Pod, token, self.since, cause);
        match &self.active {
            Active::Nobody => Some(entry(if self.was_seen { &self.why } else { FOUND_IDLE })),
            Active::Pods(names) => {
                Some(Entry { to: names.join(","), site: site.into(), ..entry(&self.why) })
            }
            Active::OtherSite(_) => None,
        }
    }

    /// Takes the time and the cause from the history, if that has this period: its writer saw more.
    pub fn take_up<'a>(&mut self, changes: &'a [Change]) -> Option<&'a Change> {
        let (subject, to) = match &self.active {
            Active::Nobody => (Subject::Pod, String::new()),
            Active::Pods(names) => (Subject::Pod, names.join(",")),
            Active::OtherSite(site) => (Subject::Site, site.clone()),
        };
        let is_recent = |entry: &Entry| !self.was_seen || entry.at + MOST_LAG >= self.since;
        let change =
            latest(changes, subject).filter(|it| it.entry.to == to && is_recent(&it.entry))?;
        self.since = change.entry.at;
        if change.from.is_some() || !to.is_empty() {
            self.why.clone_from(&change.entry.cause);
        }
        Some(change)
    }
}

fn why_gone(snapshot: &Snapshot, name: &str, expects_stop: bool) -> String {
    match snapshot.members.iter().map(|member| &member.pod).find(|pod| *pod.name == *name) {
        _ if snapshot.workloads.iter().any(|workload| workload.is_self_fenced) => FENCED.to_owned(),
        Some(pod) if !pod.is_serving() && !pod.terminating => {
            pod.with_trouble(format!("{name} stopped being Ready"))
        }
        _ if expects_stop => FENCED.to_owned(),
        None if name.starts_with("cronjob/") => format!("{name} was suspended"),
        None if name.contains('/') => format!("{name} had no Ready pod"),
        Some(pod) if pod.is_serving() => format!("{name} was replaced"),
        _ => format!("{name} was deleted"),
    }
}

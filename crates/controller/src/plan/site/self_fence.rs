//! Decides when a replica that does not lead must stop its site's workload.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::delay::{time_to_connect, time_to_notice};
use super::failover;
use crate::objects::hold::{FailoverMode, Hold, HoldCheck};
use crate::objects::pod::Pod;
use crate::objects::site::{Site, runs_under};
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;
use crate::plan::label::not_standing_by;

/// Between two writes, so that neither a stale cache nor GitOps makes a hot loop.
const PAUSE_AFTER_QUESTION: Duration = Duration::from_millis(100);
const PAUSE_AFTER_STOP: Duration = Duration::from_secs(1);

/// What a replica knows at one moment.
pub struct FenceFacts<'a> {
    /// They all stop at once. It is never empty.
    pub workloads: Vec<&'a Workload>,
    pub is_working: bool,
    pub is_auto: bool,
    /// Whether Redis has ever shown this replica its site's hold.
    pub has_seen_hold: bool,
    /// When this site's hold was last confirmed in Redis.
    pub confirmed_at: Option<Instant>,
    /// Another site that holds the election, and its token.
    pub elsewhere: Option<(&'a str, u64)>,
}

impl<'a> FenceFacts<'a> {
    /// `None` when there is no workload that this site may stop.
    pub fn of(
        site: &Site,
        snapshot: &'a Snapshot,
        hold: Option<&'a Hold>,
        now: Instant,
    ) -> Option<Self> {
        let (workloads, mode) = failover::stoppable(site, snapshot, hold)?;
        let ours = hold.filter(|hold| *hold.site == *site.name);
        let is_old_name = |hold| workloads.iter().any(|workload| runs_under(workload, hold));
        let theirs = hold.filter(|it| it.is_current && ours.is_none() && !is_old_name(it));
        Some(Self {
            is_working: workloads.iter().any(|workload| snapshot.runs(workload))
                || snapshot.jobs.iter().any(|job| !job.terminating),
            workloads,
            is_auto: mode == FailoverMode::Auto,
            has_seen_hold: ours.is_some(),
            confirmed_at: ours.and_then(|hold| now.checked_sub(hold.age?)),
            elsewhere: theirs.map(|hold| (&*hold.site, hold.token)),
        })
    }

    /// The workload that carries a question.
    pub fn asked_on(&self) -> &'a Workload {
        self.workloads.iter().find(|it| it.is_started()).unwrap_or(&self.workloads[0])
    }

    /// Whether another site holds the election. A higher fence shows that this site has led since,
    /// and that what Redis showed is out of date.
    pub fn is_overruled(&self) -> bool {
        self.elsewhere.is_some_and(|(_, token)| !self.any(|it| it.fence_token > Some(token)))
    }

    fn any(&self, is_so: impl Fn(&Workload) -> bool) -> bool {
        self.workloads.iter().any(|workload| is_so(workload))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    HeldBy(String),
    Unconfirmed,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Order {
    /// Nothing is to do until the next change, or until this time.
    Wait(Option<Instant>),
    /// Asks the site's leader to confirm the hold. The answer is of use until `by`.
    Ask {
        nonce: u64,
        by: Instant,
    },
    Stop(Cause),
}

#[derive(Debug)]
pub struct SelfFence {
    lease: Duration,
    started: Instant,
    /// Whether the workload was started under a hold that this replica has never seen.
    never_saw_hold: bool,
    confirmed_at: Option<Instant>,
    /// Since when there has been work here that another site may take over by itself.
    at_risk_since: Option<Instant>,
    /// The open question's nonce, and when it was first asked.
    question: Option<(u64, Instant)>,
    stopped_at: Option<Instant>,
    quiet_until: Instant,
}

impl SelfFence {
    pub fn new(lease: Duration, now: Instant) -> Self {
        Self {
            lease,
            started: now,
            never_saw_hold: false,
            confirmed_at: None,
            at_risk_since: None,
            question: None,
            stopped_at: None,
            quiet_until: now,
        }
    }

    pub fn order(&mut self, facts: &FenceFacts<'_>, now: Instant) -> Order {
        self.learn(facts, now);
        // Once, even with nothing running: a deposed leader's start may still be on its way.
        let owes_fence = self.confirmed_at > self.stopped_at;
        if let Some(cause) = self.cause(facts, now) {
            return match facts.is_working || owes_fence {
                true if now < self.quiet_until => Order::Wait(Some(self.quiet_until)),
                true => Order::Stop(cause),
                false => Order::Wait(None),
            };
        }
        if !facts.is_auto || !(facts.is_working || owes_fence) {
            return Order::Wait(None);
        }
        let by = self.deadline();
        let asks_at = (by - self.lease).max(self.quiet_until);
        if now < asks_at {
            Order::Wait(Some(asks_at.min(by)))
        } else if !facts.is_working
            || facts.any(|it| matches!(it.hold_check, Some(HoldCheck::Asked(_))))
        {
            Order::Wait(Some(by))
        } else {
            self.quiet_until = by.min(now + PAUSE_AFTER_QUESTION);
            let (nonce, _) = *self.question.get_or_insert_with(|| (fastrand::u64(..), now));
            Order::Ask { nonce, by }
        }
    }

    /// Why nothing may run here.
    fn cause(&self, facts: &FenceFacts<'_>, now: Instant) -> Option<Cause> {
        let held = facts.elsewhere.filter(|_| facts.is_overruled());
        let held = held.map(|(site, _)| Cause::HeldBy(site.to_owned()));
        held.or((facts.is_auto && now >= self.deadline()).then_some(Cause::Unconfirmed))
    }

    /// Returns whether it has stopped the workload before, since its site last held the election.
    pub fn note_stop(&mut self, now: Instant) -> bool {
        self.quiet_until = now + PAUSE_AFTER_STOP;
        self.stopped_at.replace(now) > self.confirmed_at
    }

    fn learn(&mut self, facts: &FenceFacts<'_>, now: Instant) {
        self.confirmed_at = self.confirmed_at.max(facts.confirmed_at);
        let is_answered = |(nonce, _): &mut (u64, Instant)| {
            facts.any(|it| it.hold_check == Some(HoldCheck::Confirmed(*nonce)))
        };
        let answered = self.question.take_if(is_answered).map(|(_, asked_at)| asked_at);
        self.confirmed_at = self.confirmed_at.max(answered);
        // An answer confirms only as of the question, so an old one is of no use.
        self.question.take_if(|(_, asked_at)| *asked_at + self.lease < now);
        self.never_saw_hold = facts.any(|it| it.last_hold.is_some()) && !facts.has_seen_hold;
        // Another replica has stopped it. A second fence would only queue up more work.
        let has_lapsed = self.confirmed_at.is_none_or(|at| at + self.lease < now);
        if self.at_risk_since.is_some()
            && has_lapsed
            && !facts.any(|it| !it.is_self_fenced)
            && !facts.is_working
        {
            self.stopped_at = Some(now);
        }
        let is_at_risk = facts.is_auto && facts.is_working;
        self.at_risk_since = is_at_risk.then(|| self.at_risk_since.unwrap_or(now));
    }

    /// Work that has just begun gets the time for one question.
    fn deadline(&self) -> Instant {
        let to_notice = time_to_notice(self.lease);
        // A new replica that sees its site's hold has the whole time, so that a restart stops
        // nothing. One that does not may have begun late in an outage: it connects, and asks once.
        let at_first = if self.never_saw_hold { time_to_connect(self.lease) } else { to_notice };
        let noticed = self.confirmed_at.map(|at| at + to_notice);
        let noticed = noticed.into_iter().fold(self.started + at_first, Instant::max);
        self.at_risk_since.map_or(noticed, |since| noticed.max(since + self.lease))
    }
}

/// A standby site never leads, so any of its replicas takes our marks off. A workload that still
/// runs keeps them until a leader here has made its hold `manual`.
pub fn may_clean_up(site: &Site, snapshot: &Snapshot, hold: Option<&Hold>) -> bool {
    !hold.is_some_and(|hold| site.has(hold))
        && snapshot.running_former().is_none()
        && !snapshot.is_stale
}

/// The pods to make standbys while another site holds the election, and its token as their fence.
pub fn to_stand_by(
    site: &Site,
    snapshot: &Snapshot,
    hold: Option<&Hold>,
) -> Option<(u64, Vec<Arc<Pod>>)> {
    // A workload that runs here is for `SelfFence` to judge.
    let is_standby = |it: &&Hold| it.is_current && !site.has(it) && !snapshot.is_running();
    let hold = hold.filter(is_standby).filter(|_| !snapshot.is_stale)?;
    Some((hold.token, not_standing_by(snapshot))).filter(|(_, pods)| !pods.is_empty())
}

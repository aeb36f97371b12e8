//! A guard's side: what it asks for and when, and which answers count (rules 1 to 3, and 7).

use std::time::Duration;

use redleader_election::internal::permits::less_drift;

use super::message::{Answer, Claim, Renewal, Request, Verdict};
use super::rule::Rule;
use super::timing::{Moment, RETRY_PAUSE, renewal_interval, stop_grace, urgent_after};

/// One guard's permit.
#[derive(Clone, Debug)]
pub struct Holder {
    guard: u8,
    length: Duration,
    /// When the request was sent that last renewed it, and when it ends.
    permit: Option<(Moment, Moment)>,
    claim: Claim,
    /// When the first request with this claim was sent.
    claimed_at: Option<Moment>,
    list: u32,
    /// The same, for this list.
    listed_at: Option<Moment>,
    is_list_recorded: bool,
    last_sent: Option<Moment>,
    /// When the newest request was sent that has had an answer.
    last_answered: Option<Moment>,
}

impl Holder {
    /// It has no permit, and claims nothing.
    pub fn new(guard: u8, length: Duration) -> Self {
        let (permit, claimed_at, listed_at, last_sent, last_answered) = Default::default();
        Self {
            guard,
            length,
            permit,
            claim: Claim::Nothing,
            claimed_at,
            list: 0,
            listed_at,
            is_list_recorded: false,
            last_sent,
            last_answered,
        }
    }

    /// When its containers must be dead. `None` if they must be dead now.
    pub fn deadline(&self) -> Option<Moment> {
        self.permit.map(|(_, deadline)| deadline)
    }

    /// Call it once its containers have been told to stop. Only a new start gives it a permit again.
    pub fn give_up(&mut self) {
        self.permit = None;
    }

    /// What it says from now on.
    pub fn claim(&mut self, claim: Claim) {
        if std::mem::replace(&mut self.claim, claim) != claim {
            self.claimed_at = None;
        }
    }

    /// For how long no request has been answered. `None` if none ever was.
    pub fn silence(&self, now: Moment) -> Option<Duration> {
        self.last_answered.map(|at| now.saturating_sub(at))
    }

    /// Whether the last request got all that it needs, so that the next may go to one controller only.
    pub fn is_renewed(&self) -> bool {
        self.claim != Claim::Start && self.permit.is_some_and(|(at, _)| Some(at) == self.last_sent)
    }

    /// When to call `request` next.
    pub fn due_at(&self) -> Moment {
        let Some(last_sent) = self.last_sent else { return Moment::ZERO };
        let pause = match self.permit {
            _ if self.claimed_at.is_none() && self.claim != Claim::Nothing => Duration::ZERO,
            Some((renewed_at, _)) if self.claim != Claim::Start && self.is_list_recorded => {
                (renewed_at + renewal_interval(self.length))
                    .saturating_sub(last_sent)
                    .max(RETRY_PAUSE)
            }
            _ => RETRY_PAUSE,
        };
        last_sent + pause
    }

    /// `roster` is the version of the guard's.
    pub fn request(&mut self, now: Moment, roster: u64) -> Request {
        // A start that is recorded holds up a takeover. So a guard that hears nothing asks for none.
        let is_heard = self.silence(now).is_some_and(|it| it < urgent_after(self.length));
        let claim =
            if self.claim == Claim::Start && !is_heard { Claim::Nothing } else { self.claim };
        let renewal = match self.permit {
            None => Renewal::None,
            Some((at, _)) if self.is_list_recorded && now < at + urgent_after(self.length) => {
                Renewal::Due
            }
            Some(_) => Renewal::Urgent,
        };
        self.last_sent = Some(now);
        self.claimed_at.get_or_insert(now);
        self.listed_at.get_or_insert(now);
        Request { guard: self.guard, sent_at: now, claim, renewal, list: self.list, roster }
    }

    /// Returns whether the guard may now let its containers start.
    pub fn handle(&mut self, answer: &Answer, now: Moment) -> bool {
        let Answer { sent_at, verdict, list, .. } = *answer;
        self.last_answered = self.last_answered.max(Some(sent_at));
        let is_since = |at: Option<Moment>| at.is_some_and(|at| at <= sent_at);
        let is_on_list = list == self.list && is_since(self.listed_at);
        if matches!(verdict, Verdict::Recorded(_) | Verdict::Started(_)) && is_on_list {
            self.is_list_recorded = true;
        }
        let counts_redis = is_on_list && (self.is_list_recorded || !Rule::ListRecorded.holds());
        if list != self.list {
            (self.list, self.listed_at, self.is_list_recorded) = (list, None, false);
        }

        let (length, is_start) = match verdict {
            Verdict::Renewed(length) if counts_redis => {
                (length, self.claim == Claim::Start && !Rule::StartOnPod.holds())
            }
            Verdict::Recorded(length) => (length, false),
            Verdict::Started(length) => {
                let is_asked = is_since(self.claimed_at) || !Rule::StartAfterAsking.holds();
                (length, self.claim == Claim::Start && is_asked)
            }
            Verdict::Renewed(_) | Verdict::Wait | Verdict::Off => return false,
        };
        let from = if Rule::DeadlineFromRequest.holds() { sent_at } else { now };
        let deadline = from + less_drift(length.min(self.length));
        let is_usable = |deadline: Moment| now + stop_grace(self.length) < deadline;
        let present = self.permit.filter(|(_, deadline)| is_usable(*deadline));
        if !is_usable(deadline) || !(is_start || present.is_some()) {
            return false;
        }
        let (renewed_at, before) = present.unwrap_or_default();
        self.permit = Some((renewed_at.max(sent_at), before.max(deadline)));
        is_start
    }
}

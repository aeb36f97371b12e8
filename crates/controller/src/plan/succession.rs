//! When the `label` strategy's role moves, and to which pod.

use std::cmp::Reverse;

use kube::core::SelectorExt;

use crate::objects::by_hand::ByHand;
use crate::objects::opt_in::OptIn;
use crate::objects::probe::Health;
use crate::objects::snapshot::{Member, Snapshot};

/// Why a pod is promoted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// No pod may stay active.
    Vacancy,
    ByHand(ByHand),
    Silence,
    Exclusion,
    Cordon,
    Rollout,
    Failback,
}

/// The moves that redleader makes of itself while the active pod is Ready, most urgent first.
const OWN_MOVES: [Cause; 5] =
    [Cause::Silence, Cause::Exclusion, Cause::Cordon, Cause::Rollout, Cause::Failback];

/// One `label` workload's pods, and its wishes for them.
#[derive(Clone, Copy)]
pub struct Lineup<'a> {
    snapshot: &'a Snapshot,
    opt_in: &'a OptIn,
    pub incumbent: Option<&'a Member>,
}

impl<'a> Lineup<'a> {
    /// `None` unless a `label` workload is managed.
    pub fn of(snapshot: &'a Snapshot) -> Option<Self> {
        let (_, opt_in) = snapshot.labelling()?;
        let incumbent = (snapshot.members.iter())
            .filter(|it| it.may_stay_active() && it.pod.was_promoted_in(&snapshot.election))
            .max_by_key(|member| member.pod.token);
        Some(Self { snapshot, opt_in, incumbent })
    }

    pub fn successor(self) -> Option<(&'a Member, Cause)> {
        let first = self.candidates().min_by_key(|member| self.promotion_order(member))?;
        if first.pod.is_asked_for {
            let (despite_cordon, despite_rollout) = (first.is_cordoned(), self.is_outdated(first));
            return Some((first, Cause::ByHand(ByHand { despite_cordon, despite_rollout })));
        }
        if self.incumbent.is_none() {
            // A pod's labels are known only once it is marked.
            let may_miss_one = self.opt_in.succession.prefer.is_some()
                && self.candidates().any(|member| member.pod.details.is_none());
            return (!may_miss_one).then_some((first, Cause::Vacancy));
        }
        OWN_MOVES.into_iter().find_map(|cause| {
            let fit = self.suited_to(cause).filter(|member| self.is_fit(member, cause));
            Some((fit.min_by_key(|member| self.promotion_order(member))?, cause))
        })
    }

    /// The standbys that would take over now if they proved healthy.
    pub fn awaited(self) -> impl Iterator<Item = &'a Member> {
        OWN_MOVES.into_iter().flat_map(move |cause| self.suited_to(cause))
    }

    pub fn candidates(self) -> impl Iterator<Item = &'a Member> {
        self.snapshot.members.iter().filter(|member| member.is_eligible())
    }

    /// The pod's labels count over its node's, as if they were one set.
    pub fn is_preferred(self, member: &Member) -> bool {
        let Some((prefer, details)) =
            self.opt_in.succession.prefer.as_ref().zip(member.pod.details.as_ref())
        else {
            return false;
        };
        let mut labels = member.node.as_ref().map(|node| node.labels.clone()).unwrap_or_default();
        labels.extend(details.labels.clone());
        prefer.matches(&labels)
    }

    /// Whether the pod is healthy, as far as this replica can tell.
    pub fn is_healthy(self, member: &Member) -> bool {
        matches!(self.snapshot.health_of(&member.pod), Health::Answering | Health::Unprobed)
    }

    /// None unless `cause` speaks against the incumbent.
    fn suited_to(self, cause: Cause) -> impl Iterator<Item = &'a Member> {
        let incumbent = self.incumbent.filter(|incumbent| self.should_leave(incumbent, cause));
        incumbent.into_iter().flat_map(move |incumbent| {
            let newest = self.newest_revision();
            let suits = move |member: &Member| match cause {
                Cause::Cordon => !member.is_cordoned(),
                Cause::Rollout => !member.is_cordoned() && member.revision() == newest,
                Cause::Failback => self.may_fail_back(incumbent, member),
                _ => true,
            };
            self.candidates().filter(move |it| it.pod.uid != incumbent.pod.uid && suits(it))
        })
    }

    fn should_leave(self, incumbent: &Member, cause: Cause) -> bool {
        let wishes = &self.opt_in.succession;
        let by_hand = incumbent.pod.details.as_ref().and_then(|details| details.by_hand);
        let ByHand { despite_cordon, despite_rollout } = by_hand.unwrap_or_default();
        match cause {
            Cause::Silence => matches!(self.snapshot.health_of(&incumbent.pod), Health::Silent(_)),
            Cause::Exclusion => incumbent.pod.is_excluded,
            Cause::Cordon => wishes.hands_over_early && incumbent.is_cordoned() && !despite_cordon,
            Cause::Rollout => {
                wishes.hands_over_early
                    && self.opt_in.rollout.replaces(&incumbent.pod)
                    && self.is_outdated(incumbent)
                    && !despite_rollout
            }
            Cause::Failback => {
                wishes.failback.is_some()
                    && wishes.prefer.is_some()
                    && by_hand.is_none()
                    && !self.is_preferred(incumbent)
            }
            Cause::Vacancy | Cause::ByHand(_) => false,
        }
    }

    /// It undoes no other move, and sends no traffic to a revision that a rollout holds back.
    fn may_fail_back(self, incumbent: &Member, member: &Member) -> bool {
        let is_rolling = self.opt_in.rollout.replaces(&incumbent.pod);
        let (from, to) = (incumbent.revision(), member.revision());
        (to == from || (to > from && is_rolling))
            && !member.is_cordoned()
            && self.is_preferred(member)
    }

    fn is_fit(self, member: &Member, cause: Cause) -> bool {
        match cause {
            // Only an answer shows that the fault is not in our own network.
            Cause::Silence => self.snapshot.health_of(&member.pod) == Health::Answering,
            Cause::Failback => self.snapshot.memory.steady.contains(&member.pod.uid),
            _ => self.is_healthy(member),
        }
    }

    fn is_outdated(self, member: &Member) -> bool {
        member.revision() < self.newest_revision()
    }

    fn newest_revision(self) -> u64 {
        self.snapshot.members.iter().map(Member::revision).max().unwrap_or(0)
    }

    /// `docs/warm-standbys.md` gives this order. A newer revision spares a rollout another move.
    fn promotion_order(self, member: &'a Member) -> impl Ord {
        let (pod, revision) = (&member.pod, member.revision());
        let is_failing =
            matches!(self.snapshot.health_of(pod), Health::Failing | Health::Silent(_));
        let would_move_again = self.opt_in.succession.hands_over_early
            && self.opt_in.rollout.replaces(pod)
            && self.is_outdated(member);
        let doubts = [is_failing, member.is_cordoned(), would_move_again];
        let age = (pod.created_s, pod.name.len(), &pod.name);
        (!pod.is_asked_for, doubts, !self.is_preferred(member), Reverse(revision), age)
    }
}

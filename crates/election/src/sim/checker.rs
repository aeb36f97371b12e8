//! The promises, checked on true time.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use super::Time;
use super::trace::process_name;
use crate::base::names::{Site, TermId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Violation {
    /// These two lead in one slot.
    TwoLeaders(usize, usize),
    /// More lead than there are slots.
    TooManyLeaders,
    /// These two have each had one tick.
    TickRanTwice(usize, usize),
    /// This process led within another site's delay.
    WithinDelay(usize),
    /// These two have work running at different sites, and one of them is a follower.
    TwoSites(usize, usize),
    TokenFell {
        process: usize,
        token: u64,
        highest: u64,
    },
    NoLeaderInTime,
    /// Time stood still for more events than any step needs.
    Spinning,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::TwoLeaders(one, other) => {
                write!(f, "{} and {} both lead", process_name(one), process_name(other))
            }
            Self::TooManyLeaders => write!(f, "more lead than there are slots"),
            Self::TickRanTwice(one, other) => {
                write!(f, "{} and {} ran the same tick", process_name(one), process_name(other))
            }
            Self::WithinDelay(process) => {
                write!(f, "{} leads within another site's delay", process_name(process))
            }
            Self::TwoSites(one, other) => {
                write!(f, "{} and {} work at two sites", process_name(one), process_name(other))
            }
            Self::TokenFell { process, token, highest } => {
                write!(f, "{}'s token {token} is not above {highest}", process_name(process))
            }
            Self::NoLeaderInTime => write!(f, "nobody leads, long after the faults have healed"),
            Self::Spinning => write!(f, "a process spins"),
        }
    }
}

/// A term, for as long as its holder may act. A crash does not end it: the work may live on.
struct ActiveTerm {
    process: usize,
    slot: usize,
    term: TermId,
    token: u64,
    until: Time,
}

/// The newest term's site, for as long as its work may go on without a leader.
struct Hold {
    site: Site,
    term: TermId,
    until: Time,
}

#[derive(Default)]
pub(super) struct Checker {
    hold: Option<Hold>,
    terms: Vec<ActiveTerm>,
    /// By process, each follower's site and the end of its leave to run. A crash does not end that.
    pub(super) followers: BTreeMap<usize, (Site, Time)>,
    /// The last leader that was free to start its site's work, with that site.
    pub(super) started: Option<(usize, Site)>,
    /// The highest token of each slot.
    highest_tokens: BTreeMap<usize, u64>,
    /// The most slots that any process has, less one.
    pub(super) last_slot: usize,
    /// Who has had each tick, and when, by the tick's start.
    pub(super) ticks: BTreeMap<u64, (usize, Time)>,
    pub(super) failbacks: usize,
    pub(super) violations: Vec<Violation>,
    /// The winner of each term, in order.
    pub(super) elected: Vec<usize>,
}

impl Checker {
    /// A term starts or grows only here, so no overlap can begin anywhere else.
    /// `believer` is another process that would say now that it leads.
    pub(super) fn lead(
        &mut self,
        (process, slot): (usize, usize),
        term: &TermId,
        token: u64,
        span: Range<Time>,
        believer: Option<usize>,
    ) {
        let Range { start: now, end: until } = span;
        let old = self.terms.extract_if(.., |active| active.term == *term).next();
        if old.is_none() {
            self.elected.push(process);
            self.started = None;
        }
        let mut others = self.terms.iter().filter(|it| now < it.until.min(until));
        if let Some(other) = others
            .clone()
            .find(|it| it.slot == slot)
            .map(|it| it.process)
            .or(believer.filter(|_| now < until))
        {
            self.violations.push(Violation::TwoLeaders(other, process));
        } else if others.nth(self.last_slot).is_some() {
            self.violations.push(Violation::TooManyLeaders);
        }
        let highest = self.highest_tokens.get(&slot).copied().unwrap_or_default();
        if old.is_none_or(|old| old.token != token) && token <= highest {
            self.violations.push(Violation::TokenFell { process, token, highest });
        }
        self.highest_tokens.insert(slot, highest.max(token));
        self.terms.push(ActiveTerm { process, slot, term: term.clone(), token, until });
    }

    pub(super) fn run_tick(&mut self, process: usize, start_ms: u64, now: Time) {
        let first = self.ticks.insert(start_ms, (process, now));
        self.violations.extend(first.map(|(first, _)| Violation::TickRanTwice(first, process)));
    }

    /// A site's new term takes over its last one's duty, with its own delay.
    pub(super) fn hold(
        &mut self,
        process: usize,
        site: &Site,
        term: &TermId,
        now: Time,
        until: Time,
    ) {
        if self.hold.as_ref().is_some_and(|hold| hold.site != *site && now < hold.until) {
            self.violations.push(Violation::WithinDelay(process));
        }
        self.hold = Some(Hold { site: site.clone(), term: term.clone(), until });
    }

    /// A standby that has confirmed its site's hold lets the work go on too.
    pub(super) fn confirm_hold(&mut self, site: &Site, now: Time, until: Time) {
        if let Some(hold) = self.hold.as_mut().filter(|it| it.site == *site && now < it.until) {
            hold.until = hold.until.max(until);
        }
    }

    pub(super) fn run_follower(&mut self, process: usize, site: &Site, span: Range<Time>) {
        self.check_followers(process, site, span.start);
        if let Some((leader, _)) = self.started.as_ref().filter(|(_, theirs)| theirs != site)
            && self.leader(span.start) == Some(*leader)
        {
            self.violations.push(Violation::TwoSites(*leader, process));
        }
        let (_, until) = self.followers.entry(process).or_insert((site.clone(), Time::ZERO));
        *until = span.end.max(*until);
    }

    pub(super) fn start_site(&mut self, process: usize, site: &Site, now: Time) {
        self.check_followers(process, site, now);
        self.started = Some((process, site.clone()));
    }

    fn check_followers(&mut self, process: usize, site: &Site, now: Time) {
        let running =
            self.followers.iter().filter(|(_, (theirs, until))| theirs != site && now < *until);
        self.violations.extend(running.map(|(other, _)| Violation::TwoSites(*other, process)));
    }

    pub(super) fn end_hold(&mut self, term: &TermId) {
        self.hold.take_if(|hold| hold.term == *term);
    }

    pub(super) fn end(&mut self, term: &TermId) {
        self.terms.retain(|active| active.term != *term);
    }

    pub(super) fn leader(&self, now: Time) -> Option<usize> {
        self.terms.iter().find(|active| now < active.until).map(|active| active.process)
    }

    /// Two leaders, two sites, or two runs of a tick.
    pub(super) fn saw_overlap(&self) -> bool {
        use Violation::{TickRanTwice, TwoLeaders, WithinDelay};
        self.violations.iter().any(|violation| {
            matches!(violation, TwoLeaders(..) | WithinDelay(_) | TickRanTwice(..))
        })
    }
}

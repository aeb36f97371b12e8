//! The promises, checked on true time.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use super::Time;
use super::trace::process_name;
use crate::protocol::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Violation {
    TwoLeaders(usize, usize),
    /// This process led within another site's delay.
    WithinDelay(usize),
    /// These two have work running at different sites, and one of them is a copy.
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
    term: Name,
    token: u64,
    until: Time,
}

/// The newest term's site, for as long as its work may go on without a leader.
struct Hold {
    site: Name,
    term: Name,
    until: Time,
}

#[derive(Default)]
pub(super) struct Checker {
    hold: Option<Hold>,
    terms: Vec<ActiveTerm>,
    /// By process, each copy's site and the end of its leave to run. A crash does not end that.
    pub(super) copies: BTreeMap<usize, (Name, Time)>,
    /// The last leader that was free to start its site's work, with that site.
    pub(super) started: Option<(usize, Name)>,
    highest_token: u64,
    pub(super) violations: Vec<Violation>,
    /// The winner of each term, in order.
    pub(super) elected: Vec<usize>,
}

impl Checker {
    /// A term starts or grows only here, so no overlap can begin anywhere else.
    /// `believer` is another process that would say now that it leads.
    pub(super) fn lead(
        &mut self,
        process: usize,
        term: &Name,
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
        if let Some(other) = self.leader(now).or(believer).filter(|_| now < until) {
            self.violations.push(Violation::TwoLeaders(other, process));
        }
        if old.is_none_or(|old| old.token != token) && token <= self.highest_token {
            let highest = self.highest_token;
            self.violations.push(Violation::TokenFell { process, token, highest });
        }
        self.highest_token = self.highest_token.max(token);
        self.terms.push(ActiveTerm { process, term: term.clone(), token, until });
    }

    /// A site's new term takes over its last one's duty, with its own delay.
    pub(super) fn hold(
        &mut self,
        process: usize,
        site: &Name,
        term: &Name,
        now: Time,
        until: Time,
    ) {
        if self.hold.as_ref().is_some_and(|hold| hold.site != *site && now < hold.until) {
            self.violations.push(Violation::WithinDelay(process));
        }
        self.hold = Some(Hold { site: site.clone(), term: term.clone(), until });
    }

    /// A standby that has confirmed its site's hold lets the work go on too.
    pub(super) fn confirm_hold(&mut self, site: &Name, now: Time, until: Time) {
        if let Some(hold) = self.hold.as_mut().filter(|it| it.site == *site && now < it.until) {
            hold.until = hold.until.max(until);
        }
    }

    /// True if that is later than before.
    pub(super) fn run_copy(&mut self, process: usize, site: &Name, span: Range<Time>) -> bool {
        self.check_copies(process, site, span.start);
        if let Some((leader, _)) = self.started.as_ref().filter(|(_, theirs)| theirs != site)
            && self.leader(span.start) == Some(*leader)
        {
            self.violations.push(Violation::TwoSites(*leader, process));
        }
        let (_, until) = self.copies.entry(process).or_insert((site.clone(), Time::ZERO));
        std::mem::replace(until, span.end.max(*until)) < span.end
    }

    pub(super) fn start_site(&mut self, process: usize, site: &Name, now: Time) {
        self.check_copies(process, site, now);
        self.started = Some((process, site.clone()));
    }

    fn check_copies(&mut self, process: usize, site: &Name, now: Time) {
        let running =
            self.copies.iter().filter(|(_, (theirs, until))| theirs != site && now < *until);
        self.violations.extend(running.map(|(other, _)| Violation::TwoSites(*other, process)));
    }

    pub(super) fn end_hold(&mut self, term: &Name) {
        self.hold.take_if(|hold| hold.term == *term);
    }

    pub(super) fn end(&mut self, term: &Name) {
        self.terms.retain(|active| active.term != *term);
    }

    pub(super) fn leader(&self, now: Time) -> Option<usize> {
        self.terms.iter().find(|active| now < active.until).map(|active| active.process)
    }

    /// Two leaders, or two sites.
    pub(super) fn saw_overlap(&self) -> bool {
        use Violation::{TwoLeaders, WithinDelay};
        self.violations.iter().any(|violation| matches!(violation, TwoLeaders(..) | WithinDelay(_)))
    }
}

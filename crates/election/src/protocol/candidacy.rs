//! What a candidate stands as, and how long that makes it wait for a record (rule 10).

use std::time::Duration;

use super::declared::Declared;
use super::message::{CallerId, Claim};
use crate::base::failover::Failover;
use crate::base::names::Site;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Candidacy {
    pub(crate) site: Site,
    /// Set if it holds the election for its whole site.
    pub(crate) failover: Option<Failover>,
    /// How much longer than the lease a server must have settled.
    pub(crate) settling: Duration,
    pub(crate) only_when_named: bool,
    /// How long it leaves an election that nobody holds to a site that is preferred.
    pub(crate) yields_for: Duration,
    pub(crate) declared: Declared,
    /// False for a plain lock, which writes no history and stays out of a roll call.
    pub(crate) keeps_history: bool,
    /// The campaign that this candidacy is part of, if that stands in several slots.
    pub(crate) campaign: Option<CallerId>,
}

impl Candidacy {
    pub(crate) fn is_for_site(&self) -> bool {
        self.failover.is_some()
    }

    pub(super) fn shares_site_with(&self, claim: &Claim) -> bool {
        self.is_for_site() && claim.is_for_site() && self.site == claim.site
    }

    /// How long it must watch a record before its vote may replace it. `None` is for ever.
    pub(super) fn waits_for(&self, claim: &Claim) -> Option<Duration> {
        match self.shares_site_with(claim) {
            true if claim.is_reservation() => Some(Duration::ZERO),
            true => Some(claim.lease),
            false => claim.lapses_after(),
        }
    }
}

/// The names that a transfer can know a candidate by.
#[derive(Clone, Copy)]
pub(super) struct Names<'a> {
    /// What a transfer moves an election away from: a site that holds as one, or else a process.
    pub(super) party: &'a str,
    pub(super) site: &'a str,
    pub(super) identity: &'a str,
}

impl<'a> Names<'a> {
    pub(super) fn of(claim: &'a Claim) -> Self {
        let process = claim.value.split('-').next().unwrap_or_default();
        let party = if claim.is_for_site() { &claim.site } else { process };
        Self { party, site: &claim.site, identity: &claim.identity }
    }
}

//! A copy of some work that runs while its site holds an election, and stands in none for it (rule 14).
//!
//! The site's hold alone would not do: a release or a forced transfer ends it early, and a copy that
//! is cut off hears of neither. So a site's copies also hold an election of their own, which they
//! never release, and the next site waits that out.

use std::time::Duration;

use super::candidacy::Candidacy;
use super::message::Name;
use super::output::Hold;
use super::time::Instant;

/// No user's name has a control character.
const COPIES_SUFFIX: &str = "\u{1f}copies";

/// The name of the copies' own election.
pub(crate) fn copies_of(election: &str) -> Name {
    [election, COPIES_SUFFIX].concat().into()
}

pub(crate) fn is_of_copies(election: &str) -> bool {
    election.ends_with(COPIES_SUFFIX)
}

impl Candidacy {
    /// A copy's. The delay lets the others run on while they replace one that has died.
    pub(crate) fn of_copy(site: &Name, lease: Duration) -> Self {
        Self { site: site.clone(), delay: delay(lease), ..Self::after_copies(lease) }
    }

    /// Whoever wins the copies' election with this has outlasted every copy.
    pub(crate) fn after_copies(lease: Duration) -> Self {
        Self { settling: delay(lease), ..Self::default() }
    }
}

/// In whole milliseconds, as servers count.
fn delay(lease: Duration) -> Duration {
    lease + Duration::from_nanos_u128(lease.as_millis() / 2 * 1_000_000)
}

impl Hold {
    /// Until when this keeps other sites out for `site`, if that is yet to come.
    pub(crate) fn covers(&self, site: &str, now: Instant) -> Option<Instant> {
        self.lasts_until.filter(|until| *self.site == *site && !self.was_released && now < *until)
    }
}

/// Leave to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grant {
    pub(crate) token: u64,
    pub(crate) deadline: Instant,
}

#[derive(Debug)]
pub(crate) struct Verdict {
    /// Whether to stand in the copies' election.
    pub(crate) stands: bool,
    /// Whether to poll the site's election, so that its next renewal counts.
    pub(crate) polls: bool,
    pub(crate) grant: Option<Grant>,
}

#[derive(Debug)]
pub(crate) struct Follower {
    site: Name,
    /// Since when, and until when, the site's copies are known to hold their election with no gap.
    held: Option<(Instant, Instant)>,
}

impl Follower {
    pub(crate) fn new(site: Name) -> Self {
        Self { site, held: None }
    }

    pub(crate) fn review(
        &mut self,
        of_site: Option<&Hold>,
        of_copies: Option<&Hold>,
        now: Instant,
    ) -> Verdict {
        let covers = |hold: Option<&Hold>| hold?.covers(&self.site, now);
        let since = self.held.filter(|(_, until)| now < *until).map(|(since, _)| since);
        self.held = covers(of_copies).map(|until| (since.unwrap_or(now), until));
        let grant = || {
            let (since, until) = self.held?;
            // An older renewal may be from before another site found no copies, and started.
            let deadline = covers(of_site.filter(|hold| hold.confirmed_at >= Some(since)))?;
            Some(Grant { token: of_copies?.token, deadline: deadline.min(until) })
        };
        Verdict {
            stands: covers(of_site).is_some(),
            polls: since.is_none() && self.held.is_some(),
            grant: grant(),
        }
    }
}

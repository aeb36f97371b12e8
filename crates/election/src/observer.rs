use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::driver::{Holder, Observed, Registration};
use crate::protocol::{Claim, Rival, unless_empty};
use crate::{SiteHold, clock};

/// An election's leader.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leader {
    /// The name that it gave itself.
    pub identity: String,
    /// What it passed to [`Election::at_site`](crate::Election::at_site).
    pub site: Option<String>,
    /// Its newest fencing token.
    pub token: u64,
    /// Whether it is this client. Only this answer is safe to act on; the rest is for display.
    pub is_us: bool,
    /// What is left of its term, unless it renews. For a rival it is an estimate.
    pub remaining: Duration,
    /// Whether it lists the same server addresses as this client.
    pub same_servers: bool,
}

/// Follows who leads one election.
#[derive(Clone, Debug)]
pub struct Observer {
    pub(crate) observed: watch::Receiver<Observed>,
    registration: Arc<Registration>,
}

impl Observer {
    pub(crate) fn new(observed: watch::Receiver<Observed>, registration: Registration) -> Self {
        Self { observed, registration: Arc::new(registration) }
    }

    /// The leader at this instant, if one is known. A rival with this client's own identity is not
    /// shown, so that a candidate that does not lead never names itself.
    pub fn leader(&self) -> Option<Leader> {
        let driver = self.registration.driver();
        match &self.observed.borrow().holder {
            Holder::Nobody => None,
            Holder::Us { site: ours, state } => {
                let state = state.borrow();
                let remaining = state.remaining(clock::instant());
                (!remaining.is_zero()).then(|| Leader {
                    identity: driver.identity().to_owned(),
                    site: unless_empty(ours),
                    token: state.token,
                    is_us: true,
                    remaining,
                    same_servers: true,
                })
            }
            Holder::Rival(Rival { claim, until, has_our_list, .. }) => {
                let remaining = until.since(clock::instant());
                (!remaining.is_zero() && *claim.identity != *driver.identity()).then(|| Leader {
                    identity: claim.identity.to_string(),
                    site: unless_empty(&claim.site),
                    token: claim.token,
                    is_us: false,
                    remaining,
                    same_servers: *has_our_list,
                })
            }
        }
    }

    /// What another process that leads has written, whatever its identity.
    pub(crate) fn rival(&self) -> Option<Claim> {
        match &self.observed.borrow().holder {
            Holder::Rival(rival) if clock::instant() < rival.until => Some(rival.claim.clone()),
            _ => None,
        }
    }

    /// The site that holds the election, whether or not anyone there leads, or else the last that
    /// was seen to. Only candidates with a [`Failover`](crate::Failover) hold for a site.
    pub fn site_hold(&self) -> Option<SiteHold> {
        self.observed.borrow().hold.as_ref().map(SiteHold::of)
    }

    /// Returns when, since this last returned, a term or a site's hold has begun or ended, or
    /// [`Leadership::asked`](crate::Leadership::asked) has changed.
    /// Once the client has stopped, it waits for ever.
    pub async fn changed(&mut self) {
        if self.observed.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::base::names::{ElectionName, unless_empty};
use crate::driver::{Handle, Observed, Registration, Subscriber};
use crate::protocol::{Claim, Intent, Rival};
use crate::{Failover, clock};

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

/// A site's hold on an election. It outlasts any one leader there.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SiteHold {
    /// What its candidates passed to [`Election::at_site`](crate::Election::at_site).
    pub site: String,
    /// The newest token that its records show.
    pub token: u64,
    /// What a majority of the servers last showed.
    pub failover: Failover,
    /// Whether a majority of the servers shows it now.
    pub is_current: bool,
    /// The longest that it can be since a majority stored it afresh. The lease and the delay count
    /// from then. `None` until that has been seen to happen.
    pub age: Option<Duration>,
}

/// Follows who leads one election.
#[derive(Clone, Debug)]
pub struct Observer {
    pub(crate) observed: watch::Receiver<Observed>,
    pub(crate) registration: Arc<Registration>,
}

impl Observer {
    pub(crate) fn start(driver: &Handle, election: &ElectionName, intent: Intent) -> Self {
        let (sender, observed) = watch::channel(Observed::default());
        let registration = driver.register(intent, Subscriber::Observer(election.clone(), sender));
        Self { observed, registration: Arc::new(registration) }
    }

    /// The leader at this instant, if one is known. A rival with this client's own identity is not
    /// shown, so that a candidate that does not lead never names itself.
    pub fn leader(&self) -> Option<Leader> {
        let (identity, observed) = (self.registration.driver.identity(), self.observed.borrow());
        let leader = match (&observed.own, &observed.rival) {
            (Some((site, state)), _) => {
                let state = state.borrow();
                Leader {
                    identity: identity.to_owned(),
                    site: unless_empty(site),
                    token: state.token,
                    is_us: true,
                    remaining: state.remaining(clock::instant()),
                    same_servers: true,
                }
            }
            (None, Some(Rival { claim, until, has_our_list, .. }))
                if *claim.identity != *identity =>
            {
                Leader {
                    identity: claim.identity.to_string(),
                    site: unless_empty(&claim.site),
                    token: claim.token,
                    is_us: false,
                    remaining: until.since(clock::instant()),
                    same_servers: *has_our_list,
                }
            }
            _ => return None,
        };
        Some(leader).filter(|it| !it.remaining.is_zero())
    }

    /// For how long no other site can lead, unless this one releases or a transfer is forced.
    pub(crate) fn held_for(&self, site: &str) -> Option<Duration> {
        let now = clock::instant();
        Some(self.observed.borrow().hold.as_ref()?.covers(&site.into(), now)?.since(now))
    }

    /// What another process that leads has written, whatever its identity.
    pub(crate) fn rival(&self) -> Option<Claim> {
        let observed = self.observed.borrow();
        let rival = observed.rival.as_ref().filter(|_| observed.own.is_none())?;
        (clock::instant() < rival.until).then(|| rival.claim.clone())
    }

    /// The site that holds the election, whether or not anyone there leads, or else the last that
    /// was seen to. Only candidates with a [`Failover`](crate::Failover) hold for a site.
    pub fn site_hold(&self) -> Option<SiteHold> {
        self.observed.borrow().hold.as_ref().map(|hold| SiteHold {
            site: hold.site.to_string(),
            token: hold.token,
            failover: hold.failover,
            is_current: hold.is_current,
            age: hold.confirmed_at.map(|at| clock::instant().since(at)),
        })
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

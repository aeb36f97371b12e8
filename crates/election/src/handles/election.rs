use std::time::Duration;

use tracing::info;

use crate::base::limits;
use crate::base::names::ElectionName;
use crate::driver::{Delivery, Handle, Subscription};
use crate::protocol::{Campaign, Candidacy, Intent, News, Precedence, Refusal};
use crate::{Error, Failover, Leadership, Observer, Transfer};

/// One named election. `redleader history` lists its terms, and `redleader status` its candidates.
///
/// ```
/// # use redleader_election as redleader;
/// # fn main() { testkit::doc::with_servers(async |urls| {
/// let election = redleader::Client::new(urls)?.election("billing")?;
/// let observer = election.observe();
/// let leadership = election.campaign().await?;
///
/// let leader = observer.leader().expect("someone leads");
/// assert!(leader.is_us && leader.token == leadership.token());
/// # Ok::<(), redleader::Error>(()) }) }
/// ```
#[derive(Clone, Debug)]
pub struct Election {
    pub(crate) driver: Handle,
    pub(crate) name: ElectionName,
    pub(crate) candidacy: Candidacy,
    pub(crate) failback: Option<Duration>,
    pub(crate) assumes_not_run: bool,
}

impl Election {
    pub(crate) fn new(driver: Handle, name: &str) -> Self {
        Self {
            driver,
            name: name.into(),
            candidacy: Candidacy { keeps_history: true, ..Candidacy::default() },
            failback: None,
            assumes_not_run: false,
        }
    }

    /// Whether an election may have this name, for checking settings before there is a client.
    ///
    /// # Errors
    /// When the name is empty, longer than 253 bytes, or holds a control character.
    pub fn check_name(name: &str) -> Result<(), Error> {
        limits::check_name("election's name", name)
    }

    /// Says where this candidate runs. Others read it in [`Leader::site`](crate::Leader::site).
    ///
    /// # Errors
    /// As [`Client::election`](crate::Client::election).
    pub fn at_site(mut self, site: &str) -> Result<Self, Error> {
        limits::check_name("site", site)?;
        self.candidacy.site = site.into();
        Ok(self)
    }

    /// Makes this candidate hold the election for its whole site, for work that outlives a leader.
    /// Another candidate of the site follows it as usual. Other sites wait as `failover` says,
    /// unless the leader calls [`Leadership::release`].
    #[must_use]
    pub fn with_failover(mut self, failover: Failover) -> Self {
        self.candidacy.failover = Some(failover.as_stored());
        self.settling_for(failover)
    }

    /// Makes this candidate stand only when a transfer names it, or was from it and found no taker.
    /// Servers that lost their data must first settle for `delay` more than the lease, so that a
    /// site which is still at work gets there first.
    #[must_use]
    pub fn only_by_transfer(mut self, delay: Duration) -> Self {
        self.candidacy.only_when_named = true;
        self.settling_for(Failover::After(delay))
    }

    fn settling_for(mut self, failover: Failover) -> Self {
        let delay = failover.as_stored().delay().unwrap_or_default();
        self.candidacy.settling = self.candidacy.settling.max(delay);
        self
    }

    /// Of the candidates that wait for a free election, the highest priority wins. The default is 0.
    /// A [`Failover`] overrides it, because sites do not queue.
    #[must_use]
    pub fn with_priority(mut self, priority: u8) -> Self {
        self.candidacy.declared.priority = priority;
        self
    }

    /// Makes a campaign ask a leader of a lower priority for a transfer, once it has stood for this
    /// long with a majority of the servers up.
    #[must_use]
    pub fn with_failback(mut self, after: Duration) -> Self {
        self.failback = Some(after);
        self
    }

    /// Waits until this candidate is elected, through any outage.
    ///
    /// Candidates take turns, in this process and across processes. Dropping the future gives back
    /// its votes and its place in the queue.
    ///
    /// # Errors
    /// [`Error::Closed`] once the client has stopped.
    pub async fn campaign(&self) -> Result<Leadership, Error> {
        self.stand(vec![self.name.clone()], None).won().await
    }

    /// As [`campaign`](Self::campaign), but after `timeout` it gives up once the election is found
    /// held. As [`Lock::try_lock`](crate::Lock::try_lock) does, it still waits out a holder that has
    /// died, and servers that are new.
    ///
    /// # Errors
    /// [`Error::NoQuorum`] when no majority of the servers is up by then, and [`Error::Closed`].
    pub async fn campaign_within(&self, timeout: Duration) -> Result<Option<Leadership>, Error> {
        self.stand(vec![self.name.clone()], Some(timeout)).outcome().await
    }

    /// Begins a campaign for these slots, with this election's settings.
    pub(crate) fn stand(&self, slots: Vec<ElectionName>, timeout: Option<Duration>) -> Campaigning {
        let campaign = Campaign::new(slots.clone(), self.candidacy.clone(), timeout, self.failback);
        Campaigning { subscription: self.driver.subscribe(Intent::Campaign(campaign)), slots }
    }

    /// Asks the leader to step down: for the identity or site `to`, or else for anyone.
    ///
    /// # Errors
    /// When `to` is no name, as [`check_name`](Self::check_name) has it.
    pub fn transfer(&self, to: Option<&str>) -> Result<Transfer, Error> {
        Transfer::start(&self.driver, &self.name, to, Precedence::Usual)
    }

    /// As [`transfer`](Self::transfer), but a site that does not answer loses the election after
    /// the lease, whatever its [`Failover`]. The caller vouches that its work has stopped.
    ///
    /// # Errors
    /// As [`transfer`](Self::transfer).
    pub fn force_transfer(&self, to: &str) -> Result<Transfer, Error> {
        Transfer::start(&self.driver, &self.name, Some(to), Precedence::Forces)
    }

    /// Follows who leads, without standing.
    pub fn observe(&self) -> Observer {
        Observer::start(&self.driver, &self.name, Intent::Observe(self.name.clone()))
    }
}

/// A campaign that is under way. Dropping it gives back its votes, or a term that it has just won.
pub(crate) struct Campaigning {
    pub(crate) subscription: Subscription,
    slots: Vec<ElectionName>,
}

impl Campaigning {
    /// For a campaign with no timeout.
    pub(crate) async fn won(&mut self) -> Result<Leadership, Error> {
        Ok(self.outcome().await?.expect("only a campaign with a timeout is refused"))
    }

    /// `None` if every slot is held.
    pub(crate) async fn outcome(&mut self) -> Result<Option<Leadership>, Error> {
        loop {
            match self.subscription.next().await? {
                Delivery::Term(guard) => {
                    let slot = self.slots.iter().position(|it| *it == guard.election);
                    return Ok(Some(Leadership::new(guard, slot.unwrap_or_default())));
                }
                Delivery::News(News::Refused(Refusal::Taken)) => return Ok(None),
                Delivery::News(News::Refused(Refusal::NoQuorum)) => return Err(Error::NoQuorum),
                Delivery::News(News::FailingBack(election, leader)) => {
                    let message = "asking a leader of a lower priority to step down";
                    info!(election = &*election, leader = &*leader, "{message}");
                }
                Delivery::News(News::Transfer(Err(reason))) => {
                    info!(election = &*self.slots[0], %reason, "the failback will be tried again");
                }
                Delivery::News(_) => {}
            }
        }
    }
}

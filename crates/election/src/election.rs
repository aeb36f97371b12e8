use std::convert::Infallible;
use std::slice;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::watch;

use crate::driver::{Command, Handle, Holder, Observed, Registration, Waiter};
use crate::protocol::{Candidacy, Name, Precedence};
use crate::{Error, Failover, Leadership, Observer, Transfer, clock, failback, limits};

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
    pub(crate) name: Name,
    pub(crate) candidacy: Candidacy,
    pub(crate) keeps_history: bool,
    pub(crate) failback: Option<Duration>,
    pub(crate) assumes_not_run: bool,
}

impl Election {
    pub(crate) fn new(driver: Handle, name: &str) -> Self {
        Self {
            driver,
            name: name.into(),
            candidacy: Candidacy::default(),
            keeps_history: true,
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
        self.candidacy.delay = failover.delay();
        if failover != Failover::Manual {
            self.candidacy.settling = self.candidacy.settling.max(failover.delay());
        }
        self
    }

    /// Makes this candidate stand only when a transfer names it, or was from it and found no taker.
    /// Servers that lost their data must first settle for `delay` more than the lease, so that a
    /// site which is still at work gets there first.
    #[must_use]
    pub fn only_by_transfer(mut self, delay: Duration) -> Self {
        self.candidacy.only_when_named = true;
        self.candidacy.settling = self.candidacy.settling.max(Failover::After(delay).delay());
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
    /// long with a majority of the servers up. Such a campaign needs a tokio runtime.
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
        tokio::select! {
            biased;
            won = self.stand(false) => Ok(won?.expect("only a try is refused")),
            never = Self::fail_back(slice::from_ref(self)) => match never {},
        }
    }

    /// For as long as a campaign stands in these slots.
    pub(crate) async fn fail_back(slots: &[Self]) -> Infallible {
        let Self { driver, candidacy, failback: Some(after), .. } = &slots[0] else {
            return std::future::pending().await;
        };
        let slots = slots.iter().map(|slot| (slot.name.clone(), slot.observe())).collect();
        Box::pin(failback::run(driver, slots, candidacy.declared.priority, *after)).await
    }

    pub(crate) async fn stand(&self, only_tries: bool) -> Result<Option<Leadership>, Error> {
        let registration = Registration::new(&self.driver, &self.name);
        self.stand_as(registration.id(), only_tries).await
    }

    /// It ends with an error once the registration with this id is dropped, unless it has won by then.
    pub(crate) async fn stand_as(
        &self,
        id: u64,
        only_tries: bool,
    ) -> Result<Option<Leadership>, Error> {
        let elected = self.driver.ask(|reply| Command::Campaign {
            election: self.name.clone(),
            waiter: Waiter {
                id,
                candidacy: self.candidacy.clone(),
                driver: self.driver.clone(),
                only_tries,
                keeps_history: self.keeps_history,
                reply,
            },
        });
        Ok(elected.await.ok_or(Error::Closed)??.map(Leadership::new))
    }

    /// As [`campaign`](Self::campaign), but after `timeout` it gives up once the election is found
    /// held. As [`Lock::try_lock`](crate::Lock::try_lock) does, it still waits out a holder that has
    /// died, and servers that are new.
    ///
    /// # Errors
    /// [`Error::NoQuorum`] when no majority of the servers is up by then, and [`Error::Closed`].
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub async fn campaign_within(&self, timeout: Duration) -> Result<Option<Leadership>, Error> {
        let observer = self.observe();
        let try_once = async {
            // It has just been seen to renew, so the answer needs no round trip.
            let is_held = matches!(&observer.observed.borrow().holder, Holder::Rival(it)
                if it.was_renewed && clock::instant() + it.claim.lease / 2 < it.until);
            if is_held { Ok(None) } else { self.stand(true).await }
        };
        wait_then_try(self.campaign(), timeout, try_once).await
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
        let registration = Registration::new(&self.driver, &self.name);
        let (sender, receiver) = watch::channel(Observed::default());
        self.driver.send(Command::Observe {
            election: self.name.clone(),
            id: registration.id(),
            sender,
        });
        Observer::new(receiver, registration)
    }
}

/// The campaign goes on beside the try, and so keeps its place and what it has watched.
pub(crate) async fn wait_then_try(
    campaign: impl Future<Output = Result<Leadership, Error>>,
    timeout: Duration,
    try_once: impl Future<Output = Result<Option<Leadership>, Error>>,
) -> Result<Option<Leadership>, Error> {
    if timeout.is_zero() {
        return try_once.await;
    }
    tokio::select! {
        biased;
        won = campaign => won.map(Some),
        tried = tokio::time::sleep(timeout).then(|()| try_once) => tried,
    }
}

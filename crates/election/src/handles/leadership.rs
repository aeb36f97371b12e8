use std::time::Duration;

use super::term_view::TermView;
use crate::driver::{Command, TermGuard};
use crate::telemetry::history::entry::{Entry, Subject};
use crate::{Error, Failover, TransferRequest, clock};

/// One term as leader, renewed in the background. Dropping it releases; with a [`Failover`], that
/// leaves the election reserved for its site.
///
/// The process can freeze between a look at [`remaining`](Self::remaining) and the act that
/// follows. So send the [`token`](Self::token) with each write, and have the resource refuse one
/// that is below the highest it has seen.
///
/// ```
/// # use redleader_election as redleader;
/// # fn main() { testkit::doc::with_servers(async |urls| {
/// let lock = redleader::Client::new(urls)?.lock("ledger")?;
/// let first = lock.lock().await?;
/// let stale = first.token();
/// first.release().await?;
///
/// let second = lock.lock().await?;
/// assert!(second.token() > stale && !second.remaining().is_zero());
/// # Ok::<(), redleader::Error>(()) }) }
/// ```
#[derive(Debug)]
#[must_use = "dropping it releases the election"]
pub struct Leadership {
    pub(crate) guard: TermGuard,
    pub(crate) view: TermView,
    slot: usize,
}

impl Leadership {
    pub(crate) fn new(guard: TermGuard, slot: usize) -> Self {
        Self { view: TermView(guard.state.clone()), guard, slot }
    }

    /// Which of its [`Slots`](crate::Slots) it holds, from 0. A plain election is slot 0.
    pub fn slot(&self) -> usize {
        self.slot
    }

    /// The newest fencing token. It is above every earlier leader's, and below 2^53.
    pub fn token(&self) -> u64 {
        self.view.token()
    }

    /// Mints a higher token, and returns it once a majority has stored it within this term.
    ///
    /// # Errors
    /// [`Error::Lost`] when the term ends first.
    pub async fn next_token(&self) -> Result<u64, Error> {
        self.mint(None).await
    }

    /// Replaces what [`Election::with_failover`](crate::Election::with_failover) set, for the rest
    /// of this term. It mints a token, and returns once a majority has stored both.
    ///
    /// # Errors
    /// As [`next_token`](Self::next_token).
    pub async fn set_failover(&self, failover: Failover) -> Result<(), Error> {
        self.mint(Some(failover.as_stored())).await.map(drop)
    }

    async fn mint(&self, failover: Option<Failover>) -> Result<u64, Error> {
        let (election, term) = (self.guard.election.clone(), self.guard.term.clone());
        let minted = async {
            let token =
                self.guard.driver.ask(|reply| Command::Mint { election, term, failover, reply });
            let token = token.await.ok()?;
            self.guard.state.clone().wait_for(|state| state.token >= token).await.ok()?;
            Some(token)
        };
        self.view.by_the_deadline(minted).await.flatten().ok_or(Error::Lost)
    }

    /// The time for which nobody else can lead, read from the clock now. Once zero, it stays zero.
    pub fn remaining(&self) -> Duration {
        self.view.remaining()
    }

    /// Returns when the work should stop: the deadline has passed, the client has stopped
    /// renewing, or a transfer has [`asked`](Self::asked) this leader to step down.
    /// It keeps the deadline on any executor, even while the client's runtime is blocked.
    pub async fn ending(&self) {
        self.view.ending().await;
    }

    /// The transfer that waits for this term's release. The term is renewed until then.
    pub fn asked(&self) -> Option<TransferRequest> {
        self.view.asked()
    }

    /// Lets the next candidate lead, and waits until a majority knows or none can be told.
    /// Call it only after the work that this term gates has stopped. It never frees another's term.
    /// With a [`Failover`], another site may then lead at once.
    ///
    /// # Errors
    /// [`Error::Lost`] when the deadline had passed, so that someone else may have led while the
    /// work still ran. [`Error::Closed`] when the client has stopped; the term then lapses.
    pub async fn release(mut self) -> Result<(), Error> {
        let was_lost = self.remaining().is_zero();
        self.guard.releases_on_drop = false;
        let (election, term) = (self.guard.election.clone(), self.guard.term.clone());
        let released = self
            .guard
            .driver
            .ask(|reply| Command::Release { election, term, reserves: false, reply: Some(reply) })
            .await;
        if was_lost { Err(Error::Lost) } else { released }
    }

    /// Stops renewing, and does not release, so that others wait out the lease. It is for work that
    /// may still be running, such as a request that got no answer.
    pub fn abandon(mut self) {
        self.guard.releases_on_drop = false;
        let (election, term) = (self.guard.election.clone(), self.guard.term.clone());
        self.guard.driver.send(Command::Abandon(election, term));
    }

    /// Tells the history why these subjects end. Call it before the release, whose own cause says less.
    pub(crate) fn explain_end(&self, subjects: &[Subject], cause: &str) {
        let end = |subject: &Subject| Entry::nobody(*subject, self.token(), clock::wall(), cause);
        self.guard
            .driver
            .send(Command::Record(self.guard.election.clone(), subjects.iter().map(end).collect()));
    }
}

use crate::base::limits;
use crate::base::names::{ElectionName, unless_empty};
use crate::driver::{Delivery, Handle, Subscription};
use crate::protocol::{Intent, News, Precedence, TransferRecord, is_last};
use crate::{Error, Progress};

/// A request that an election's leader step down. It has no time limit of its own.
///
/// Dropping it takes the request back, unless the leader is already stopping its work. To call that
/// off, transfer the election to that leader. If this process dies, the request ends in the same way
/// after two leases.
///
/// ```
/// # use redleader_election as redleader;
/// # fn main() { testkit::doc::with_servers(async |urls| {
/// let election = redleader::Client::new(&urls)?.election("billing")?;
/// let leadership = election.campaign().await?;
/// let work = async {
///     leadership.ending().await;
///     leadership.release().await
/// };
///
/// let west = redleader::Client::new(&urls)?.election("billing")?.at_site("west")?;
/// let transfer = west.transfer(Some("west"))?;
/// let ((), next, ()) = tokio::try_join!(work, west.campaign(), transfer.finish())?;
/// assert!(!next.remaining().is_zero());
/// # Ok::<(), redleader::Error>(()) }) }
/// ```
#[derive(Debug)]
#[must_use = "dropping it takes the request back"]
pub struct Transfer {
    subscription: Subscription,
    outcome: Option<Result<(), Error>>,
}

/// What a transfer asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransferRequest {
    /// An identity or a site. `None` is anyone else.
    pub to: Option<String>,
    /// Where a site holds the election: the site of the target that is ready to take over.
    pub accepted_by: Option<String>,
}

impl TransferRequest {
    pub(crate) fn of(transfer: &TransferRecord) -> Self {
        Self { to: unless_empty(&transfer.to), accepted_by: unless_empty(&transfer.accepted_by) }
    }
}

impl Transfer {
    pub(crate) fn start(
        driver: &Handle,
        election: &ElectionName,
        to: Option<&str>,
        precedence: Precedence,
    ) -> Result<Self, Error> {
        to.map(|to| limits::check_name("target", to)).transpose()?;
        let intent = Intent::Transfer(election.clone(), to.unwrap_or_default().into(), precedence);
        Ok(Self { subscription: driver.subscribe(intent), outcome: None })
    }

    /// Waits for the next step.
    ///
    /// # Errors
    /// [`Error::NotTransferred`] when someone else was elected, a newer transfer replaced this one,
    /// or it has no target and nobody held the election. [`Error::Closed`]. A later call gives the
    /// same error, and a call after [`Progress::Done`] gives [`Error::Invalid`].
    pub async fn progress(&mut self) -> Result<Progress, Error> {
        if let Some(outcome) = self.outcome.clone() {
            return outcome.and(Err(Error::invalid("the transfer is done, and has no next step")));
        }
        let progress = match self.subscription.next().await {
            Ok(Delivery::News(News::Transfer(stage))) => stage,
            _ => Err(Error::Closed),
        };
        if is_last(&progress) {
            self.outcome = Some(progress.clone().map(drop));
        }
        progress
    }

    /// Waits until the target leads.
    ///
    /// # Errors
    /// As [`progress`](Self::progress).
    pub async fn finish(mut self) -> Result<(), Error> {
        while self.outcome != Some(Ok(())) {
            self.progress().await?;
        }
        Ok(())
    }
}

use std::time::Duration;

use crate::{Election, Error, Leadership};

/// One named lock. It excludes other tasks of this process as it does other processes, and it is
/// not re-entrant.
///
/// The guard is a [`Leadership`]. It is renewed in the background, and dropping it unlocks. Unlike
/// a mutex's guard it can be lost, so long work should watch [`Leadership::ending`].
///
/// ```
/// # use redleader_election as redleader;
/// # fn main() { testkit::doc::with_servers(async |urls| {
/// let lock = redleader::Client::new(urls)?.lock("report")?;
///
/// let guard = lock.lock().await?;
/// assert!(lock.try_lock().await?.is_none());
/// assert!(lock.lock_timeout(std::time::Duration::from_millis(50)).await?.is_none());
///
/// guard.release().await?;
/// assert!(lock.try_lock().await?.is_some());
/// # Ok::<(), redleader::Error>(()) }) }
/// ```
#[derive(Clone, Debug)]
pub struct Lock {
    pub(crate) election: Election,
}

impl Lock {
    pub(crate) fn new(mut election: Election) -> Self {
        election.candidacy.keeps_history = false;
        Self { election }
    }

    /// Waits for its turn, through any outage. Dropping the future leaves nothing on the servers.
    ///
    /// # Errors
    /// [`Error::Closed`] once the client has stopped.
    pub async fn lock(&self) -> Result<Leadership, Error> {
        self.election.campaign().await
    }

    /// Takes the lock if it is free, and gives `None` after one round trip if it is held.
    ///
    /// It never waits for a holder. But where the last one died, or the servers have just started,
    /// the lock is safe to take only after it has been watched for a lease, and this waits for
    /// that. Otherwise a program that only ever tries would never get it.
    ///
    /// # Errors
    /// [`Error::NoQuorum`] when no majority of the servers is up, and [`Error::Closed`].
    pub async fn try_lock(&self) -> Result<Option<Leadership>, Error> {
        self.election.campaign_within(Duration::ZERO).await
    }

    /// As [`lock`](Self::lock), but gives `None` if it is held, or no majority of the servers is up,
    /// once `timeout` has passed. As [`try_lock`](Self::try_lock) does, it still waits out a holder
    /// that has died, and servers that are new.
    ///
    /// # Errors
    /// [`Error::Closed`] once the client has stopped.
    pub async fn lock_timeout(&self, timeout: Duration) -> Result<Option<Leadership>, Error> {
        match self.election.campaign_within(timeout).await {
            Err(Error::NoQuorum) => Ok(None),
            tried => tried,
        }
    }
}

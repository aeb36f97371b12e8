use std::time::Duration;

use super::election::Campaigning;
use crate::base::limits::{check_slots, slot_name};
use crate::{Election, Error, Leadership};

/// Lets several candidates lead, one slot each. Each slot is an election of its own: slot 0 has the
/// plain name, and slot 1 is `NAME#1`.
///
/// ```
/// # use redleader_election as redleader;
/// # fn main() { testkit::doc::with_servers(async |urls| {
/// let slots = redleader::Client::new(urls)?.election("workers")?.slots(2)?;
/// let (one, other) = (slots.campaign().await?, slots.campaign().await?);
/// assert_eq!(one.slot() + other.slot(), 1);
/// assert!(slots.try_campaign().await?.is_none());
/// # Ok::<(), redleader::Error>(()) }) }
/// ```
#[derive(Clone, Debug)]
pub struct Slots {
    elections: Vec<Election>,
}

impl Election {
    /// Lets `count` candidates lead. If candidates disagree on it, they log a warning, and the
    /// highest counts.
    ///
    /// # Errors
    /// When `count` is not from 1 to 64, or a slot's name would be too long.
    pub fn slots(&self, count: usize) -> Result<Slots, Error> {
        let mut first = self.clone();
        first.candidacy.declared.slots = check_slots(&self.name, count)?;
        let slot = |slot| Self { name: (*slot_name(&self.name, slot)).into(), ..first.clone() };
        Ok(Slots { elections: (0..count).map(slot).collect() })
    }
}

impl Slots {
    /// Each slot's election, for observing or transferring it.
    pub fn elections(&self) -> &[Election] {
        &self.elections
    }

    /// As [`Election::campaign`], for whichever slot is free first.
    ///
    /// # Errors
    /// [`Error::Closed`] once the client has stopped.
    pub async fn campaign(&self) -> Result<Leadership, Error> {
        self.stand(None).won().await
    }

    /// As [`Lock::try_lock`](crate::Lock::try_lock): it gives `None` if every slot is held.
    ///
    /// # Errors
    /// [`Error::NoQuorum`] when no majority of the servers is up, and [`Error::Closed`].
    pub async fn try_campaign(&self) -> Result<Option<Leadership>, Error> {
        self.campaign_within(Duration::ZERO).await
    }

    /// As [`Election::campaign_within`]: it gives `None` if every slot is held by then.
    ///
    /// # Errors
    /// As [`try_campaign`](Self::try_campaign).
    pub async fn campaign_within(&self, timeout: Duration) -> Result<Option<Leadership>, Error> {
        self.stand(Some(timeout)).outcome().await
    }

    fn stand(&self, timeout: Option<Duration>) -> Campaigning {
        self.elections[0].stand(self.elections.iter().map(|it| it.name.clone()).collect(), timeout)
    }
}

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::driver::new_id;
use crate::election::wait_then_try;
use crate::protocol::{Candidacy, Declared};
use crate::{Election, Error, Leadership, limits};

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

/// The name of one slot's election.
pub fn slot_name(election: &str, slot: usize) -> String {
    if slot == 0 { election.to_owned() } else { format!("{election}#{slot}") }
}

/// Whether an election may have so many slots.
pub fn check_slots(election: &str, count: usize) -> Result<u8, Error> {
    let slots = limits::slot_count(count)?;
    limits::check_name("last slot's name", &slot_name(election, count - 1))?;
    Ok(slots)
}

impl Election {
    /// Lets `count` candidates lead. If candidates disagree on it, they log a warning, and the
    /// highest counts.
    ///
    /// # Errors
    /// When `count` is not from 1 to 64, or a slot's name would be too long.
    pub fn slots(&self, count: usize) -> Result<Slots, Error> {
        let declared =
            Declared { slots: check_slots(&self.name, count)?, ..self.candidacy.declared };
        let slot = |slot| Self {
            name: slot_name(&self.name, slot).into(),
            candidacy: Candidacy { declared, ..self.candidacy.clone() },
            ..self.clone()
        };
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
        tokio::select! {
            biased;
            won = self.stand(false) => Ok(won?.expect("only a try is refused")),
            never = Election::fail_back(&self.elections) => match never {},
        }
    }

    /// As [`Lock::try_lock`](crate::Lock::try_lock): it gives `None` if every slot is held.
    ///
    /// # Errors
    /// [`Error::NoQuorum`] when no majority of the servers is up, and [`Error::Closed`].
    pub async fn try_campaign(&self) -> Result<Option<Leadership>, Error> {
        self.stand(true).await
    }

    /// As [`Election::campaign_within`]: it gives `None` if every slot is held by then.
    ///
    /// # Errors
    /// As [`try_campaign`](Self::try_campaign).
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub async fn campaign_within(&self, timeout: Duration) -> Result<Option<Leadership>, Error> {
        wait_then_try(self.campaign(), timeout, self.stand(true)).await
    }

    async fn stand(&self, only_tries: bool) -> Result<Option<Leadership>, Error> {
        let campaign = Some(new_id());
        let stand = async |(slot, mut election): (usize, Election)| {
            election.candidacy.campaign = campaign;
            let mut won = election.stand(only_tries).await?;
            won.iter_mut().for_each(|leadership| leadership.slot = slot);
            Ok(won)
        };
        let mut standing: FuturesUnordered<_> =
            self.elections.iter().cloned().enumerate().map(stand).collect();
        let mut refusal = Ok(None);
        while let Some(outcome) = standing.next().await {
            match outcome {
                Ok(Some(leadership)) => return Ok(Some(leadership)),
                Ok(None) => {}
                Err(error) => refusal = Err(error),
            }
        }
        refusal
    }
}

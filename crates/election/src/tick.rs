//! At most one term in each tick of the wall clock (rule 16).

use std::time::{Duration, SystemTime};

use tokio::time::sleep;

use crate::driver::Command;
use crate::history::{self, Entry, Subject, explain_end};
use crate::protocol::{Instant, Mark, MarkOutcome};
use crate::records::last_tick::ALREADY_RAN;
use crate::{Election, Error, Leadership, clock, limits};

const FIRST_PAUSE: Duration = Duration::from_millis(2);
/// A mark from further ahead than this, and than a tick, shows a clock that is wrong.
const MOST_SKEW_MS: u64 = 60_000;

/// What came of [`Election::once_per`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Tick {
    /// This candidate has the tick. Nobody gets it again, whatever becomes of the work.
    Ours {
        /// Hold it until the work has stopped, so that the next tick's cannot overlap it.
        leadership: Leadership,
        /// When the tick began.
        start: SystemTime,
    },
    /// Another candidate has had the tick.
    AlreadyRan {
        /// Its identity.
        by: String,
    },
    /// Nobody has had the tick, and the election stayed held, as by the last tick's work.
    Held,
    /// No server that answers has the tick's mark, and too many of them are newer than the tick to
    /// know. See [`Election::assuming_not_run`].
    Unknown,
}

/// Whether ticks may be so long.
pub fn check_period(period: Duration) -> Result<(), Error> {
    limits::period_ms(period).map(drop)
}

impl Election {
    /// Makes [`once_per`](Self::once_per) take a tick that would be [`Tick::Unknown`]. The caller
    /// vouches that it has not run, as on servers that were just installed.
    #[must_use]
    pub fn assuming_not_run(mut self) -> Self {
        self.assumes_not_run = true;
        self
    }

    /// Campaigns for the present tick of the wall clock, which at most one candidate gets. Ticks are
    /// `period` long, and count from 1970 in UTC. `docs/jobs.md` says what faults lead to.
    ///
    /// It waits for the election for `wait`, and for two leases at least, and then for a holder that
    /// has died. If it is elected in a later tick, it takes that one, unless anyone has had a tick since it began.
    ///
    /// ```
    /// # use redleader_election as redleader;
    /// # use std::time::Duration;
    /// # fn main() { testkit::doc::with_servers(async |urls| {
    /// let election = redleader::Client::new(urls)?.election("report")?;
    /// // These servers are newer than the year.
    /// let election = election.assuming_not_run();
    /// let year = Duration::from_secs(365 * 86_400);
    /// let first = election.once_per(year, Duration::ZERO).await?;
    /// assert!(matches!(first, redleader::Tick::Ours { .. }));
    /// drop(first);
    /// let second = election.once_per(year, Duration::ZERO).await?;
    /// assert!(matches!(second, redleader::Tick::AlreadyRan { .. }));
    /// # Ok::<(), redleader::Error>(()) }) }
    /// ```
    ///
    /// # Errors
    /// [`Error::NoQuorum`] when too few servers could say whether the tick has run, or could store
    /// that. [`Error::Invalid`] when `period` is not from 100 ms to 366 days, or the last tick's
    /// clock was far ahead of this one. [`Error::Closed`].
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub async fn once_per(&self, period: Duration, wait: Duration) -> Result<Tick, Error> {
        let period_ms = limits::period_ms(period)?;
        let ticks =
            Ticks { election: self, period_ms, first_ms: wall_ms() / period_ms * period_ms };
        // It also logs a field that holds junk.
        let _observer = self.observe();
        let gives_up_at = clock::instant() + wait.max(self.driver.lease() * 2);
        ticks.take(gives_up_at).await
    }
}

struct Ticks<'a> {
    election: &'a Election,
    period_ms: u64,
    /// The start of the tick in which it was asked.
    first_ms: u64,
}

impl Ticks<'_> {
    async fn take(&self, gives_up_at: Instant) -> Result<Tick, Error> {
        let wait = || gives_up_at.since(clock::instant());
        let (mut pause, mut is_free) = (FIRST_PAUSE, false);
        let stand = || Box::pin(async { self.election.campaign_within(wait()).await });
        let mut campaign = stand();
        loop {
            // The first look comes before the campaign, so that a late machine disturbs nobody.
            let tried = tokio::select! {
                tried = &mut campaign, if is_free => Some(tried?),
                () = sleep(pause) => None,
            };
            pause = self.next_pause(pause);
            let outcome = match self.ask(None).await? {
                MarkOutcome::Unknown { .. } if self.election.assumes_not_run => MarkOutcome::Agreed,
                outcome => outcome,
            };
            is_free = outcome == MarkOutcome::Agreed;
            match (outcome, tried) {
                (MarkOutcome::Agreed, Some(Some(won))) => return self.mark_present(won).await,
                (MarkOutcome::Agreed, Some(None)) => return Ok(Tick::Held),
                (MarkOutcome::Agreed, None) => {}
                (MarkOutcome::Found(mark), tried) => {
                    tried
                        .flatten()
                        .inspect(|won| explain_end(won, &[Subject::Leader], ALREADY_RAN));
                    return self.already_ran(mark);
                }
                (MarkOutcome::Unknown { has_heard_all }, _)
                    if has_heard_all || wait().is_zero() =>
                {
                    return Ok(Tick::Unknown);
                }
                _ if wait().is_zero() => return Err(Error::NoQuorum),
                _ => campaign = stand(),
            }
        }
    }

    async fn mark_present(&self, leadership: Leadership) -> Result<Tick, Error> {
        let mut pause = FIRST_PAUSE;
        loop {
            let written_ms = wall_ms().max(self.first_ms);
            let start_ms = written_ms / self.period_ms * self.period_ms;
            let (until_ms, identity) = (start_ms + self.period_ms, self.election.driver.identity());
            let outcome =
                self.ask(Some(Mark { until_ms, written_ms, identity: identity.into() })).await?;
            // Past the term, the next leader may have looked before the mark was there.
            if leadership.remaining().is_zero() {
                return Err(Error::NoQuorum);
            } else if outcome != MarkOutcome::Agreed {
                sleep(pause).await;
                pause = self.next_pause(pause);
            // Work that starts in the next tick must have that one too, if a round is short enough.
            } else if wall_ms() < until_ms || wall_ms() >= written_ms + self.period_ms / 2 {
                let taken = Entry::nobody(Subject::Tick, leadership.token(), history::now(), "");
                history::record(self.election, vec![Entry { to: start_ms.to_string(), ..taken }]);
                let start = SystemTime::UNIX_EPOCH + Duration::from_millis(start_ms);
                return Ok(Tick::Ours { leadership, start });
            }
        }
    }

    fn already_ran(&self, mark: Mark) -> Result<Tick, Error> {
        let Election { driver, name, .. } = self.election;
        let (by, ahead_ms) = (mark.identity.to_string(), mark.written_ms.saturating_sub(wall_ms()));
        if ahead_ms > self.period_ms.max(MOST_SKEW_MS) {
            return Err(Error::invalid(format!(
                "{by:?} ran the last tick by a clock that is {} s ahead of this one; set the \
                 clocks, and if that one was wrong, delete the field {:?} of {}:state on each server",
                ahead_ms / 1000,
                format!("mark:{name}"),
                driver.prefix(),
            )));
        }
        // For any server that has lost it.
        let (election, (reply, _)) = (name.clone(), tokio::sync::oneshot::channel());
        driver.send(Command::Mark { election, tick_ms: self.first_ms, new: Some(mark), reply });
        Ok(Tick::AlreadyRan { by })
    }

    async fn ask(&self, new: Option<Mark>) -> Result<MarkOutcome, Error> {
        let (election, tick_ms) = (self.election.name.clone(), self.first_ms);
        let asked =
            self.election.driver.ask(|reply| Command::Mark { election, tick_ms, new, reply });
        asked.await.ok_or(Error::Closed)
    }

    fn next_pause(&self, pause: Duration) -> Duration {
        (pause * 2).min(self.election.driver.lease() / 8)
    }
}

fn wall_ms() -> u64 {
    clock::now().wall_us / 1000
}

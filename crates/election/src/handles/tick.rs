use std::time::{Duration, SystemTime};

use crate::base::limits;
use crate::driver::{Command, Delivery};
use crate::protocol::{Intent, News, Schedule, TickClaim, TickOutcome};
use crate::telemetry::history::entry::{Entry, Subject};
use crate::telemetry::history::last_tick::ALREADY_RAN;
use crate::{Election, Error, Leadership, clock};

/// What came of [`Election::once_per`] or [`Election::once_at`].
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

impl Election {
    /// Makes a claim take a tick that would be [`Tick::Unknown`]. The caller
    /// vouches that it has not run, as on servers that were just installed.
    #[must_use]
    pub fn assuming_not_run(mut self) -> Self {
        self.assumes_not_run = true;
        self
    }

    /// Campaigns for the present tick of the wall clock, which at most one candidate gets. Ticks are
    /// `period` long, and count from 1970 in UTC. `docs/scheduled-jobs.md` says what faults lead to.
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
    pub async fn once_per(&self, period: Duration, wait: Duration) -> Result<Tick, Error> {
        self.claim(Schedule::Every { period_ms: limits::check_period(period)? }, wait).await
    }

    /// As [`once_per`](Self::once_per), for the tick that the caller's scheduler names. Every
    /// candidate must pass the scheduled time, and not its own clock's. It waits until then.
    /// Once a tick has been had, each earlier one is [`Tick::AlreadyRan`] too.
    ///
    /// ```
    /// # use redleader_election as redleader;
    /// # use std::time::{Duration, SystemTime};
    /// # fn main() { testkit::doc::with_servers(async |urls| {
    /// let election = redleader::Client::new(urls)?.election("report")?;
    /// let scheduled = SystemTime::now() + Duration::from_secs(1);
    /// let first = election.once_at(scheduled, Duration::ZERO).await?;
    /// assert!(matches!(first, redleader::Tick::Ours { .. }));
    /// let second = election.once_at(scheduled, Duration::ZERO).await?;
    /// assert!(matches!(second, redleader::Tick::AlreadyRan { .. }));
    /// # Ok::<(), redleader::Error>(()) }) }
    /// ```
    ///
    /// # Errors
    /// As `once_per`. [`Error::Invalid`] when `start` is over a minute ahead, or over a day ago.
    pub async fn once_at(&self, start: SystemTime, wait: Duration) -> Result<Tick, Error> {
        let start_ms = limits::check_tick_start(start, clock::wall())?;
        self.claim(Schedule::At { start_ms }, wait).await
    }

    async fn claim(&self, schedule: Schedule, wait: Duration) -> Result<Tick, Error> {
        let Self { driver, name, candidacy, assumes_not_run, .. } = self.clone();
        let wait = wait.max(driver.lease() * 2);
        let claim = TickClaim::new(name, candidacy, schedule, wait, assumes_not_run, clock::now());
        let (mut subscription, mut won) = (driver.subscribe(Intent::Tick(claim)), None);
        loop {
            match subscription.next().await? {
                Delivery::Term(guard) => won = Some(Leadership::new(guard, 0)),
                Delivery::News(News::Tick(outcome)) => return self.conclude(outcome, won),
                Delivery::News(_) => {}
            }
        }
    }

    fn conclude(&self, outcome: TickOutcome, won: Option<Leadership>) -> Result<Tick, Error> {
        // This task may have been kept waiting past the term's deadline.
        match (outcome, won.filter(|it| !it.remaining().is_zero())) {
            (TickOutcome::Ours { start_ms }, Some(leadership)) => {
                let taken = Entry::nobody(Subject::Tick, leadership.token(), clock::wall(), "");
                let taken = Entry { to: start_ms.to_string(), ..taken };
                self.driver.send(Command::Record(self.name.clone(), vec![taken]));
                let start = SystemTime::UNIX_EPOCH + Duration::from_millis(start_ms);
                Ok(Tick::Ours { leadership, start })
            }
            (TickOutcome::AlreadyRan { by }, won) => {
                won.inspect(|won| won.explain_end(&[Subject::Leader], ALREADY_RAN));
                Ok(Tick::AlreadyRan { by: by.to_string() })
            }
            (TickOutcome::ClockAhead { of, ahead_ms }, _) => Err(Error::invalid(format!(
                "{:?} ran the last tick by a clock that is {} s ahead of this one; set the \
                 clocks, and if that one was wrong, delete the field {:?} of {}:state on each server",
                &*of,
                ahead_ms / 1000,
                format!("mark:{}", self.name),
                self.driver.prefix(),
            ))),
            (TickOutcome::Held, _) => Ok(Tick::Held),
            (TickOutcome::Unknown, _) => Ok(Tick::Unknown),
            (TickOutcome::NoQuorum | TickOutcome::Ours { .. }, _) => Err(Error::NoQuorum),
        }
    }
}

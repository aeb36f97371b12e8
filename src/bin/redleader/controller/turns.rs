//! Limits how many elections use the API server at once.
//!
//! Without a limit, a cold start of many workloads slows every request past its timeout, and the
//! retries keep it that way.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const CONCURRENT_TURNS: usize = 8;
/// Work that takes longer goes on, but lets the next election start: it may be stuck in a webhook.
const LONGEST_TURN: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Turns(Arc<Semaphore>);

pub struct Turn(OwnedSemaphorePermit);

impl Turns {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(CONCURRENT_TURNS)))
    }

    /// First come, first served.
    pub async fn take(&self) -> Turn {
        Turn(self.0.clone().acquire_owned().await.expect("it is never closed"))
    }

    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.take().await.spend_on(work).await
    }
}

impl Turn {
    pub async fn spend_on<T>(self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        let in_time = tokio::time::timeout(LONGEST_TURN, &mut work).await;
        drop(self.0);
        match in_time {
            Ok(result) => result,
            Err(_) => work.await,
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;

    /// When each of one more election than there are turns starts and ends, on a paused clock.
    async fn crowd(work: Duration) -> Vec<(Duration, Duration)> {
        let (turns, start) = (Turns::new(), Instant::now());
        let election = async |_| {
            let turn = turns.take().await;
            let started = start.elapsed();
            turn.spend_on(sleep(work)).await;
            (started, start.elapsed())
        };
        join_all((0..=CONCURRENT_TURNS).map(election)).await
    }

    #[tokio::test(start_paused = true)]
    async fn an_election_waits_while_every_turn_is_taken() {
        let work = LONGEST_TURN / 4;
        let times = crowd(work).await;
        assert_eq!(times[..CONCURRENT_TURNS], [(Duration::ZERO, work); CONCURRENT_TURNS]);
        assert_eq!(times[CONCURRENT_TURNS], (work, work * 2));
    }

    #[tokio::test(start_paused = true)]
    async fn stuck_work_gives_its_turn_up_and_still_finishes() {
        let work = LONGEST_TURN * 10;
        let times = crowd(work).await;
        assert_eq!(times[0], (Duration::ZERO, work));
        assert_eq!(times[CONCURRENT_TURNS], (LONGEST_TURN, LONGEST_TURN + work));
    }
}

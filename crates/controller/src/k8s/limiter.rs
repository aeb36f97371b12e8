//! Limits how many elections use the API server at once.
//!
//! Without a limit, a cold start of many workloads slows every request past its timeout, and the
//! retries keep it that way.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const PERMITS: usize = 8;
/// Work that takes longer goes on, but lets the next election start: it may be stuck in a webhook.
const PERMIT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Limiters {
    pub work: Limiter,
    /// For a site's stops, which wait behind no other work.
    pub stops: Limiter,
}

impl Limiters {
    pub fn new() -> Self {
        Self { work: Limiter::new(), stops: Limiter::new() }
    }
}

#[derive(Clone)]
pub struct Limiter(Arc<Semaphore>);

pub struct Permit(OwnedSemaphorePermit);

impl Limiter {
    fn new() -> Self {
        Self(Arc::new(Semaphore::new(PERMITS)))
    }

    /// First come, first served.
    pub async fn take(&self) -> Permit {
        Permit(self.0.clone().acquire_owned().await.expect("it is never closed"))
    }

    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.take().await.run(work).await
    }
}

impl Permit {
    pub async fn run<T>(self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        let in_time = tokio::time::timeout(PERMIT_TIMEOUT, &mut work).await;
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

    /// When each of one more election than there are permits starts and ends, on a paused clock.
    async fn crowd(work: Duration) -> Vec<(Duration, Duration)> {
        let (limiter, start) = (Limiter::new(), Instant::now());
        let election = async |_| {
            let permit = limiter.take().await;
            let started = start.elapsed();
            permit.run(sleep(work)).await;
            (started, start.elapsed())
        };
        join_all((0..=PERMITS).map(election)).await
    }

    #[tokio::test(start_paused = true)]
    async fn an_election_waits_while_every_permit_is_taken() {
        let work = PERMIT_TIMEOUT / 4;
        let times = crowd(work).await;
        assert_eq!(times[..PERMITS], [(Duration::ZERO, work); PERMITS]);
        assert_eq!(times[PERMITS], (work, work * 2));
    }

    #[tokio::test(start_paused = true)]
    async fn stuck_work_gives_its_permit_up_and_still_finishes() {
        let work = PERMIT_TIMEOUT * 10;
        let times = crowd(work).await;
        assert_eq!(times[0], (Duration::ZERO, work));
        assert_eq!(times[PERMITS], (PERMIT_TIMEOUT, PERMIT_TIMEOUT + work));
    }
}

//! When a sidecar's app has asked who leads. That is the only sign of life of an app with no `--health-url`.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

struct State {
    count: u64,
    /// Requests that have no answer yet, such as long polls.
    open: usize,
    /// When the last request ended, or else when the sidecar started.
    silent_since: Instant,
    /// The longest recent silence, and its end. It is recent for as long again.
    pause: (Duration, Instant),
    /// Whether it has given up the election since it last asked.
    has_left: bool,
}

pub struct Asks(watch::Sender<State>);

/// The app counts as asking until this is dropped.
pub struct Ask<'a>(&'a Asks);

impl Asks {
    pub fn new() -> Self {
        let now = Instant::now();
        let pause = (Duration::ZERO, now);
        Self(watch::Sender::new(State {
            count: 0,
            open: 0,
            silent_since: now,
            pause,
            has_left: false,
        }))
    }

    pub fn begin(&self) -> Ask<'_> {
        self.0.send_modify(|state| {
            let (now, (pause, ended)) = (Instant::now(), state.pause);
            let silence = if state.open == 0 { now - state.silent_since } else { Duration::ZERO };
            if silence >= pause || now - ended > pause {
                state.pause = (silence, now);
            }
            (state.count, state.open, state.has_left) = (state.count + 1, state.open + 1, false);
        });
        Ask(self)
    }

    pub fn leave(&self) {
        self.0.send_modify(|state| state.has_left = true);
    }

    /// Returns at once, unless it has left and has not asked since.
    pub async fn present(&self) {
        let _ = self.0.subscribe().wait_for(|state| !state.has_left).await;
    }

    pub fn count(&self) -> u64 {
        self.0.borrow().count
    }

    /// Returns once there have been more than `count`.
    pub async fn after(&self, count: u64) {
        let _ = self.0.subscribe().wait_for(|state| state.count > count).await;
    }

    pub fn is_asking(&self) -> bool {
        self.0.borrow().open > 0
    }

    /// Whether it has left, or been silent for twice `least`, and twice as long as it lately was.
    pub fn has_stopped(&self, least: Duration) -> bool {
        let state = self.0.borrow();
        let is_overdue = state.silent_since.elapsed() > state.pause.0.max(least) * 2;
        state.open == 0 && (state.has_left || is_overdue)
    }
}

impl Drop for Ask<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|it| (it.open, it.silent_since) = (it.open - 1, Instant::now()));
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn an_app_has_stopped_after_two_leases_or_twice_its_recent_pause() {
        // The seconds before each ask, and the silence after which it has stopped.
        for (pauses, limit) in [
            (vec![], 10),
            (vec![1; 5], 10),
            (vec![3600], 7200),
            // An hourly job that asks again and again while it runs.
            ([vec![3600], vec![1; 600]].concat(), 7200),
            // An app that took a minute to start.
            ([vec![60], vec![1; 61]].concat(), 10),
        ] {
            let asks = Asks::new();
            for pause in pauses {
                advance(SECOND * pause).await;
                asks.begin();
            }
            advance(SECOND * limit).await;
            assert!(!asks.has_stopped(SECOND * 5), "{limit}");
            advance(SECOND).await;
            assert!(asks.has_stopped(SECOND * 5), "{limit}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_app_that_has_left_has_stopped_until_it_asks() {
        let asks = Asks::new();
        asks.leave();
        assert!(asks.has_stopped(SECOND));
        asks.begin();
        assert!(!asks.has_stopped(SECOND));
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_poll_is_no_silence() {
        let asks = Asks::new();
        let poll = asks.begin();
        advance(SECOND * 60).await;
        drop(asks.begin());
        advance(SECOND * 60).await;
        assert!(!asks.has_stopped(SECOND));
        drop(poll);
        advance(SECOND * 3).await;
        assert!(asks.has_stopped(SECOND));
    }
}

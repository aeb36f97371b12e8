//! What a sidecar's answers have promised. It releases no term before that has ended.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

/// Any further holder's promise is kept too, but cannot be given back.
const MAX_HOLDERS: usize = 1000;

/// The latest time at which an answer's `remaining_ms` can end, by the clock of whoever asked.
pub fn end_of(remaining: Duration) -> Instant {
    Instant::now() + remaining + remaining / 100
}

#[derive(Clone, Copy)]
struct Promise {
    ends_at: Instant,
    /// The holder's deadline. It counts from before its request.
    counted_until: Instant,
}

#[derive(Default)]
struct State {
    /// The token of the term in which promises may be given.
    open_for: Option<u64>,
    /// By the holder's name, which is empty if it gave none.
    given: HashMap<Option<String>, Promise>,
}

#[derive(Default)]
pub struct Promises(watch::Sender<State>);

impl Promises {
    pub fn open(&self, token: u64) {
        self.0.send_replace(State { open_for: Some(token), given: HashMap::new() });
    }

    /// From now on, the routes answer as a standby's.
    pub fn close(&self) {
        self.0.send_modify(|state| state.open_for = None);
    }

    pub fn is_open_for(&self, token: u64) -> bool {
        self.0.borrow().open_for == Some(token)
    }

    /// False if the term is closed, and nothing may be promised.
    pub fn give(&self, token: u64, holder: &str, asked_at: Instant, remaining: Duration) -> bool {
        let mut is_open = false;
        // Nobody waits for a promise to be given.
        self.0.send_if_modified(|State { open_for, given }| {
            is_open = *open_for == Some(token);
            if is_open {
                let (now, holder) = (Instant::now(), Some(holder.to_owned()));
                given.retain(|_, promise| now < promise.ends_at);
                let has_room = given.len() < MAX_HOLDERS || given.contains_key(&holder);
                let promise =
                    Promise { ends_at: end_of(remaining), counted_until: asked_at + remaining };
                let kept = given.entry(holder.filter(|_| has_room)).or_insert(promise);
                *kept = Promise { ends_at: kept.ends_at.max(promise.ends_at), ..promise };
            }
            false
        });
        is_open
    }

    /// How long this holder still believes that it leads.
    pub fn left_for(&self, holder: &str) -> Duration {
        let until = self.0.borrow().given.get(&Some(holder.to_owned())).map(|it| it.counted_until);
        until.map_or(Duration::ZERO, |until| until - Instant::now())
    }

    /// Ends the term, and this holder's promise. A named holder that has none is of an earlier term.
    pub fn resign(&self, holder: &str) {
        self.0.send_modify(|state| {
            if state.given.remove(&Some(holder.to_owned())).is_some() || holder.is_empty() {
                state.open_for = None;
            }
        });
    }

    /// The future returns once a term has been opened or closed since this call.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let mut state = self.0.subscribe();
        async move { _ = state.changed().await }
    }

    pub async fn closed(&self) {
        let _ = self.0.subscribe().wait_for(|state| state.open_for.is_none()).await;
    }

    /// When the last promise ends, unless all have.
    pub fn outstanding(&self) -> Option<Instant> {
        let last = self.0.borrow().given.values().map(|promise| promise.ends_at).max();
        last.filter(|last| Instant::now() < *last)
    }

    /// Returns once each has ended, or was given back. Call it after `close`.
    pub async fn kept(&self) {
        while let (changed, Some(last)) = (self.changed(), self.outstanding()) {
            let _ = timeout_at(last, changed).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEASE: Duration = Duration::from_secs(5);

    #[tokio::test(start_paused = true)]
    async fn a_holder_gives_back_only_its_own_promise_even_past_the_limit() {
        for (holders, waits) in [(1, false), (MAX_HOLDERS, false), (MAX_HOLDERS + 1, true)] {
            let (promises, began) = (Promises::default(), Instant::now());
            promises.open(7);
            assert!((0..holders).all(|it| promises.give(7, &it.to_string(), began, LEASE)));
            promises.resign("one of an earlier term");
            assert!(promises.is_open_for(7));

            promises.resign("");
            assert!(!promises.give(7, "0", began, LEASE) && promises.outstanding().is_some());
            (0..holders).for_each(|it| promises.resign(&it.to_string()));
            promises.kept().await;
            assert_eq!(began.elapsed() >= LEASE, waits, "{holders}");
        }
    }
}

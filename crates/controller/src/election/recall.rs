//! Reads from the history when and why each turn began, which a standby or a new replica did not see.

use std::sync::Arc;
use std::time::Duration;

use redleader_election::Client;
use redleader_election::history::recall;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::state::ElectionState;

/// The leader has usually written its entry by then.
const PAUSE: Duration = Duration::from_millis(400);
const TRIES: u8 = 8;

pub struct Recall {
    wanted: Notify,
    on_gap: Box<dyn Fn(Duration) + Send + Sync>,
}

impl Recall {
    /// `on_gap` is told how long each outage lasted.
    pub fn new(on_gap: impl Fn(Duration) + Send + Sync + 'static) -> Self {
        Self { wanted: Notify::new(), on_gap: Box::new(on_gap) }
    }

    pub fn count_gap(&self, gap: Option<Duration>) {
        gap.into_iter().for_each(&self.on_gap);
    }

    /// Returns what the election's `recalls_left` must be set to.
    pub fn ask(&self) -> u8 {
        self.wanted.notify_one();
        TRIES
    }

    /// It never ends, and reads nothing while nothing changes.
    pub async fn run(&self, client: &Client, states: impl Fn() -> Vec<Arc<ElectionState>>) {
        loop {
            self.wanted.notified().await;
            sleep(PAUSE).await;
            let wanting = states().into_iter().filter(|state| state.shown().recalls_left > 0);
            let wanting: Vec<_> = wanting.map(|state| (state.id.to_string(), state)).collect();
            let histories = recall(client, &Vec::from_iter(wanting.iter().map(|it| &*it.0))).await;
            for (name, state) in &wanting {
                let shown = &mut *state.shown();
                let found = shown.turn.as_mut().and_then(|turn| turn.recall(histories.get(name)?));
                shown.recalls_left =
                    shown.recalls_left.saturating_sub(1) * u8::from(found.is_none());
                match shown.recalls_left {
                    0 => self.count_gap(
                        shown.owed_gap.take().map(|own| found.and_then(|it| it.gap).unwrap_or(own)),
                    ),
                    _ => self.wanted.notify_one(),
                }
            }
        }
    }
}

//! Tells other sites how this one's elections stand, and hears how theirs do.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use redleader_election::{Client, Error, reports};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tracing::warn;

use super::state::ElectionState;
use crate::cache::store::NOT_POISONED;
use crate::model::standing::{SiteReport, Standing};

/// A report names every election, so the changes of a moment share one.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Reports {
    changed: Notify,
    /// They are read only while some election waits to fail back.
    wanted_at: Mutex<Option<Instant>>,
    of_sites: Mutex<BTreeMap<String, SiteReport>>,
}

impl Reports {
    pub fn set(&self, state: &ElectionState, standing: Option<Standing>) {
        let mut known = state.standing.lock().expect(NOT_POISONED);
        if *known != standing {
            *known = standing;
            self.changed.notify_one();
        }
    }

    /// It is false until the next reading, so ask again within a lease.
    pub fn can_take_over(&self, site: &str, election: &str) -> bool {
        *self.wanted_at.lock().expect(NOT_POISONED) = Some(Instant::now());
        let of_sites = self.of_sites.lock().expect(NOT_POISONED);
        of_sites.get(site).and_then(|it| it.standing(election)) == Some(&Standing::Standby)
    }

    /// It never ends. `text` gives this replica's report, once it has one.
    pub async fn run(&self, client: &Client, site: &str, text: impl Fn() -> Option<String>) {
        let mut logged = None;
        loop {
            let posted = match text() {
                Some(text) => reports::post(client, site, &text).await,
                None => Ok(()),
            };
            let wanted_at = *self.wanted_at.lock().expect(NOT_POISONED);
            let read = match wanted_at.is_some_and(|at| at.elapsed() < client.lease() * 2) {
                true => reports::read(client).await,
                false => Ok(Vec::new()),
            };
            // An outage is logged elsewhere.
            let refusal = posted.err().filter(|error| matches!(error, Error::Invalid(_)));
            if let Some(error) = refusal.as_ref().filter(|_| refusal != logged) {
                warn!(%error, "cannot report to other sites, so nothing fails back here");
            }
            logged = refusal;
            *self.of_sites.lock().expect(NOT_POISONED) = SiteReport::all(read.unwrap_or_default());
            sleep(SHORTEST_PAUSE).await;
            let _ = timeout(client.lease() / 4, self.changed.notified()).await;
        }
    }
}

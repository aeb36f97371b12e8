//! What the API's routes share.

use std::sync::Arc;

use axum::http::StatusCode;
use prometheus::IntCounter;
use redleader::Client;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::held::HeldLocks;
use super::refusal::Refusal;
use crate::http::scrape::{Scrape, VALID};
use crate::sidecar::elector::Elector;
use crate::sidecar::stopping::Stopping;

/// Locks that are held or waited for, and ticks that are being claimed.
const MAX_CLAIMS: u32 = 1000;

pub struct Api {
    pub(super) client: Client,
    pub(super) elector: Option<Arc<Elector>>,
    pub(super) held: Arc<HeldLocks>,
    pub(super) stopping: Stopping,
    pub(super) failed_ticks: IntCounter,
    claims: Arc<Semaphore>,
}

impl Api {
    pub fn new(client: &Client, elector: Option<Arc<Elector>>, stopping: &Stopping) -> Arc<Self> {
        let help = "Claims of a tick that got 503, so that it may have run nowhere.";
        Arc::new(Self {
            client: client.clone(),
            elector,
            held: Arc::default(),
            stopping: stopping.clone(),
            failed_ticks: IntCounter::new("redleader_failed_ticks_total", help).expect(VALID),
            claims: Arc::new(Semaphore::new(MAX_CLAIMS as usize)),
        })
    }

    /// A claim counts towards the limit, and holds up a stop, until this is dropped.
    pub(super) fn admit(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        if self.stopping.has_begun() {
            return Err(Refusal::stopping());
        }
        self.claims.clone().try_acquire_owned().map_err(|_| {
            let limit =
                format!("{MAX_CLAIMS} locks and ticks are held or awaited, which is the limit");
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, limit)
        })
    }

    /// Returns once each lock is released. No promise outlasts a lease, but a claim of a tick may.
    pub async fn drain(&self) {
        let _ = timeout(self.client.lease(), self.claims.acquire_many(MAX_CLAIMS)).await;
    }

    pub fn add_metrics(&self, scrape: &Scrape) {
        let help = "Locks that apps hold through this sidecar.";
        scrape.set("redleader_locks_held", help, self.held.count() as i64);
        scrape.register(self.failed_ticks.clone());
    }
}

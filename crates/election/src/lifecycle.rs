//! What the program's candidates all do with their terms. `redleader` does not re-export it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracing::{info, warn};

use crate::{ClientBuilder, Leadership, Observer, TransferRequest, orphan};

/// The term's random value, which is all that its release needs.
pub fn term_of(leadership: &Leadership) -> &str {
    &leadership.guard.term
}

/// Only for one who has seen both the term's holder and its work die.
pub async fn release_orphaned(
    client: &ClientBuilder,
    election: &str,
    term: &str,
) -> Result<(), String> {
    orphan::release(&client.settings, election.into(), term.into()).await
}

/// Unlike `Leadership::ending`, it goes on waiting after a transfer has asked.
pub async fn until_lapsed(leadership: &Leadership, mut observer: Observer) {
    while !leadership.remaining().is_zero() {
        // A leader that is outranked loses the time that it had left.
        let _ = tokio::time::timeout(leadership.remaining(), observer.changed()).await;
    }
}

/// Counts and logs each time that this process gains or loses an election.
pub struct Transitions {
    election: String,
    count: AtomicU64,
}

impl Transitions {
    pub fn new(election: &str) -> Self {
        Self { election: election.to_owned(), count: AtomicU64::new(0) }
    }

    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    pub fn note_elected(&self, token: u64) {
        self.count.fetch_add(1, Relaxed);
        info!(election = self.election, token, "elected");
    }

    pub fn note_asked(&self, request: &TransferRequest) {
        info!(
            election = self.election,
            to = request.to,
            "a transfer asks this leader to step down"
        );
    }

    pub fn note_releasing(&self) {
        self.count.fetch_add(1, Relaxed);
        info!(election = self.election, "releasing the election");
    }

    pub fn note_lost(&self) {
        self.count.fetch_add(1, Relaxed);
        warn!(election = self.election, "lost the election: no majority renewed it in time");
    }
}

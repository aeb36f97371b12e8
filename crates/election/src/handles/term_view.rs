//! Reads how a term stands, on any thread. A leader has a term, and so has a follower while it may run.

use std::time::Duration;

use tokio::sync::watch;

use crate::protocol::TermState;
use crate::{Observer, TransferRequest, clock};

/// `Leadership` documents the methods that it shares.
#[derive(Clone, Debug)]
pub struct TermView(pub(crate) watch::Receiver<TermState>);

impl TermView {
    pub fn token(&self) -> u64 {
        self.0.borrow().token
    }

    /// It reads the clock while it borrows from the channel, as the driver does when it extends.
    pub fn remaining(&self) -> Duration {
        let state = self.0.borrow();
        state.remaining(clock::instant())
    }

    pub fn asked(&self) -> Option<TransferRequest> {
        self.0.borrow().asked_by.as_ref().map(TransferRequest::of)
    }

    pub async fn ending(&self) {
        let mut state = self.0.clone();
        self.by_the_deadline(async { _ = state.wait_for(|it| it.asked_by.is_some()).await }).await;
    }

    /// Unlike `ending`, it goes on waiting after a transfer has asked.
    pub async fn lapsed(&self, mut observer: Observer) {
        while !self.remaining().is_zero() {
            // A leader that is outranked loses the time that it had left.
            let _ = tokio::time::timeout(self.remaining(), observer.changed()).await;
        }
    }

    /// Returns when the deadline may have moved. False once it never will again.
    pub async fn extended(&mut self) -> bool {
        self.0.changed().await.is_ok()
    }

    /// The timer needs no runtime, because the client's may be blocked and the caller's not tokio.
    pub(super) async fn by_the_deadline<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let deadline = async {
            while !self.remaining().is_zero() {
                futures_timer::Delay::new(self.remaining()).await;
            }
        };
        tokio::select! {
            biased;
            result = work => Some(result),
            () = deadline => None,
        }
    }
}

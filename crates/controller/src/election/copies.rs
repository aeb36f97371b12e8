//! Before a site's leader starts anything, it waits for the copies that follow other sites.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redleader_election::Election;
use redleader_election::follower::outlast_copies;
use tokio::task::JoinSet;

use super::state::ElectionState;

/// One term's wait. It is a task, so that the leader answers and steps down meanwhile.
#[derive(Default)]
pub struct CopiesWait {
    task: JoinSet<()>,
    is_over: Arc<AtomicBool>,
}

impl CopiesWait {
    /// The first call begins it. Its end wakes the election's task.
    pub fn is_over(
        &mut self,
        election: &Election,
        site: &Arc<str>,
        state: &Arc<ElectionState>,
    ) -> bool {
        if self.task.is_empty() {
            let (election, site) = (election.clone(), site.clone());
            let (state, is_over) = (state.clone(), self.is_over.clone());
            self.task.spawn(async move {
                is_over.store(outlast_copies(&election, &site).await.is_ok(), Relaxed);
                state.changed.notify_one();
            });
        }
        self.is_over.load(Relaxed)
    }
}

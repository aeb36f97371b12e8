//! Before a site's leader starts anything, it waits for the followers of other sites.

use std::sync::Arc;

use redleader_election::Election;
use redleader_election::internal::sites::outlast_followers;
use tokio::sync::{SetOnce, watch};
use tokio::task::JoinSet;

/// One term's wait. It is a task, so that the leader answers and steps down meanwhile.
#[derive(Default)]
pub struct FollowersWait {
    task: JoinSet<()>,
    over: Arc<SetOnce<()>>,
}

impl FollowersWait {
    /// Begins the wait, unless it has begun. Its end wakes the election's task.
    pub fn begin(&mut self, election: &Election, site: &Arc<str>, wake: &watch::Sender<()>) {
        if self.task.is_empty() {
            let (election, site, over, wake) =
                (election.clone(), site.clone(), self.over.clone(), wake.clone());
            self.task.spawn(async move {
                if outlast_followers(&election, &site).await.is_ok() && over.set(()).is_ok() {
                    wake.send_replace(());
                }
            });
        }
    }

    pub fn is_over(&self) -> bool {
        self.over.initialized()
    }
}

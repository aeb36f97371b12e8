//! Tells each part of a sidecar that it must promise nothing more.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Stopping(watch::Sender<bool>);

impl Stopping {
    pub fn begin(&self) {
        self.0.send_replace(true);
    }

    pub fn has_begun(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn begun(&self) {
        let _ = self.0.subscribe().wait_for(|has_begun| *has_begun).await;
    }
}

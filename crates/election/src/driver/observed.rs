//! What the driver publishes to each observer.

use tokio::sync::watch;

use crate::protocol::{Hold, Name, Rival, TermState};

/// Who leads, as the driver last knew it. Readers check the expiry themselves.
#[derive(Clone, Debug, Default)]
pub(crate) struct Observed {
    pub(crate) holder: Holder,
    pub(crate) hold: Option<Hold>,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Holder {
    #[default]
    Nobody,
    Us {
        site: Name,
        state: watch::Receiver<TermState>,
    },
    Rival(Rival),
}

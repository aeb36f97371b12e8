//! What a client is built from.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::base::names::Identity;
use crate::redis::voter::Voter;
use crate::{Endpoint, Renewal};

#[derive(Clone)]
pub(crate) struct Settings {
    /// The list that it starts with.
    pub(crate) servers: Vec<Endpoint>,
    pub(crate) prefix: Arc<str>,
    pub(crate) lease: Duration,
    pub(crate) identity: Identity,
    pub(crate) on_renewal: Arc<dyn Fn(Renewal) + Send + Sync>,
}

impl Settings {
    pub(crate) fn voters(&self, reply_timeout: Duration) -> Vec<Voter> {
        Voter::all(&self.servers, &self.prefix, reply_timeout)
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Settings"))
            .field("servers", &self.servers)
            .field("prefix", &self.prefix)
            .field("lease", &self.lease)
            .field("identity", &&*self.identity)
            .finish_non_exhaustive()
    }
}

//! What a controller watches.

use super::custom_kind::KindName;
use super::kind::Kind;

/// What a controller watches. Each switch and each kind needs rights of its own.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The namespaces to watch. With none, all are watched.
    pub namespaces: Vec<String>,
    /// Kinds of workload beside the built-in ones.
    pub kinds: Vec<KindName>,
    /// Whether it sees nodes' labels and cordons.
    pub nodes: bool,
    /// Whether it keeps the EndpointSlices of Services that name an election.
    pub endpoint_slices: bool,
}

impl Scope {
    /// Each once, less any that is built in.
    pub(crate) fn custom_kinds(&self) -> Vec<KindName> {
        let mut kinds: Vec<KindName> = Vec::new();
        for name in &self.kinds {
            let is_built_in = Kind::BUILT_IN.iter().any(|kind| name.is(kind.group(), kind.name()));
            if !is_built_in && !kinds.iter().any(|known| name.is(&known.group, &known.kind)) {
                kinds.push(name.clone());
            }
        }
        kinds
    }
}

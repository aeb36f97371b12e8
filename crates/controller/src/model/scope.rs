//! What a controller watches.

/// What a controller watches. Each of the two switches needs rights of its own.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// With none, it watches all.
    pub namespaces: Vec<String>,
    /// Whether it sees nodes' labels and cordons.
    pub nodes: bool,
    /// Whether it keeps the EndpointSlices of Services that name an election.
    pub endpoint_slices: bool,
}

/// How far a [`Transfer`](crate::Transfer) has got.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// No majority of the servers is up.
    NoQuorum,
    /// This site leads. It stops nothing until the target is ready to take over.
    WaitingForTarget(String),
    /// The leader with this identity has been asked to stop its work.
    Asked(String),
    /// This site holds the election, and nobody there answers.
    Silent(String),
    /// Nobody else is in the target's way.
    Open,
    /// The target leads.
    Done {
        /// The name that it gave itself.
        identity: String,
        /// What it passed to [`Election::at_site`](crate::Election::at_site).
        site: Option<String>,
        /// Its fencing token.
        token: u64,
    },
}

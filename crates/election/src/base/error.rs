/// Why a call failed. No message holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, a name or a call cannot be used. The text says why.
    #[error("{0}")]
    Invalid(String),
    /// The term is over.
    #[error("leadership was lost")]
    Lost,
    /// No majority of the servers is up. [`Client::status`](crate::Client::status) says why.
    #[error("no majority of the Redis servers is up")]
    NoQuorum,
    /// A transfer ended without its target leading. The text says why.
    #[error("{0}")]
    NotTransferred(String),
    /// The client has shut down.
    #[error("the election client has stopped")]
    Closed,
}

impl Error {
    pub(crate) fn invalid(text: impl Into<String>) -> Self {
        Self::Invalid(text.into())
    }
}

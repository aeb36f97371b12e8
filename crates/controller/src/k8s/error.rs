//! Sorts a request's failure by what to do about it.

use std::error::Error;

use hyper::header::InvalidHeaderValue;

use crate::plan::site::delay::REQUEST_TIMEOUT;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// The object has changed since it was read. That is routine.
    #[error("the plan was out of date")]
    Stale,
    /// RBAC or admission said no, and will again.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unauthorized(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("leadership was lost")]
    Deposed,
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => match status.code {
                404 | 409 => Self::Stale,
                400 | 403 | 422 => Self::Refused(status.message),
                401 => Self::Unauthorized(status.message),
                _ => Self::Unavailable(status.message),
            },
            error => Self::Unavailable(match root_cause(&error) {
                root if root.is::<InvalidHeaderValue>() => {
                    "the token has a line ending or another control character; \
                         remove it from the kubeconfig's tokenFile"
                        .to_owned()
                }
                root => root.to_string(),
            }),
        }
    }
}

/// The only calls on the library that can fail here are a term's.
impl From<redleader_election::Error> for ApiError {
    fn from(_: redleader_election::Error) -> Self {
        Self::Deposed
    }
}

/// A request that timed out may still run.
pub async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    let timed_out = |_| ApiError::Unavailable("the API server did not answer in time".to_owned());
    Ok(tokio::time::timeout(REQUEST_TIMEOUT, request).await.map_err(timed_out)??)
}

/// The error itself, if it has no source.
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}

//! Reads a request of the API.

use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::Uri;

use super::refusal::Refusal;
use crate::http::query;

/// What follows the route's first word, decoded. A name may hold slashes.
pub type Rest = Result<Path<String>, PathRejection>;

/// The route's only parameter. Any other is refused, because a misspelt one would change the meaning.
pub fn parameter<T>(
    uri: &Uri,
    name: &str,
    parse: fn(&str) -> Result<T, &'static str>,
) -> Result<Option<T>, Refusal> {
    let mut pairs = query::pairs(uri);
    match (pairs.next(), pairs.next()) {
        (None, _) => Ok(None),
        (Some((given, text)), None) if given == name => {
            parse(&text).map(Some).map_err(Refusal::bad_request)
        }
        _ => Err(Refusal::bad_request(format!("expected no parameter but {name}, once"))),
    }
}

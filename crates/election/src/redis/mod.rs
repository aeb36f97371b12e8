//! Speaks to the Redis servers. `dial` alone turns an endpoint into a connection, for the links,
//! `check` and the survey alike, so a new kind of voter is a new way to dial.

mod credentials;
pub(crate) mod dial;
pub(crate) mod endpoint;
pub(crate) mod failure;
pub(crate) mod link;
pub(crate) mod script;

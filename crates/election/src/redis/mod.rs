//! Speaks to the Redis servers. `Voter::dial` alone turns an endpoint into a connection, for the
//! links, `check` and the survey alike.

mod credentials;
mod dial;
pub(crate) mod endpoint;
pub(crate) mod failure;
pub(crate) mod fan_out;
pub(crate) mod group;
pub(crate) mod interest;
pub(crate) mod link;
mod redial;
pub(crate) mod script;
pub(crate) mod server_list;
mod verifier;
pub(crate) mod voter;
mod wrong_kind;

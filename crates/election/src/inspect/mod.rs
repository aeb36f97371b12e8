//! One look at the servers, for people. It needs no client, and no decision may rest on it.

pub(crate) mod check;
#[allow(missing_docs, reason = "only `internal` exports it")]
pub(crate) mod roll_call;
pub(crate) mod survey;

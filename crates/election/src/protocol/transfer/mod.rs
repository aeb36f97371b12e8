//! Transfers (rule 11). They decide who goes next, never who is safe.

pub(super) mod candidate;
pub(super) mod requester;

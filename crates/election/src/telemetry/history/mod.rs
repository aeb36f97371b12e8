//! Who had each election, when and why.

pub(crate) mod change;
pub(crate) mod entry;
pub(crate) mod last_tick;
pub(crate) mod store;
pub(crate) mod term;
pub(crate) mod writer;

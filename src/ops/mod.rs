//! The operator's commands, which do one thing and exit.

pub mod check;
pub mod history;
pub mod install;
pub mod plan;
pub mod status;
pub mod transfer;

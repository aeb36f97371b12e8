//! What any program needs. It knows of no setting and no election.

pub mod escape;
pub mod health;
pub mod install;
pub mod logging;
pub mod output;
#[cfg(target_env = "gnu")]
pub mod static_nss;

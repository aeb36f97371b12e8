//! Settings: flags win over variables, which win over the file. It knows of no command.
//!
//! Errors name the place and never quote the value, because a misplaced value may be a password.

pub mod candidate;
pub mod cluster;
pub mod env;
pub mod error;
mod file;
pub mod flags;
pub mod health;
pub mod layer;
pub mod parse;
pub mod reload;
pub mod settings;
pub mod yaml;

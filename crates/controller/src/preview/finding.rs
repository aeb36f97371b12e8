//! One line of a preview.

use serde::Serialize;

/// What a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// A workload or a manifest is invalid.
    Error,
    /// Something may not be what its owner wants.
    Warning,
    /// The controller would make this write.
    Write,
    /// There is nothing to write.
    Ok,
}

/// One write or problem.
#[derive(Debug, Serialize)]
pub struct Finding {
    /// `None` if it is about no one election.
    pub election: Option<String>,
    /// What it is.
    pub level: Level,
    /// A sentence or two.
    pub text: String,
}

impl Finding {
    /// One that is about no one election.
    pub fn general(level: Level, text: String) -> Self {
        Self { election: None, level, text }
    }
}

//! The error for bad settings.

use std::fmt::Display;

/// Bad usage or configuration: the program exits with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(String);

impl UsageError {
    pub fn at(place: impl Display, problem: impl Display) -> Self {
        Self(format!("{}: {problem}", hide_passwords(&place.to_string())))
    }
}

/// For the messages of parsers that quote what they refuse: hides the rest of any URL.
pub fn hide_passwords(message: &str) -> String {
    let hide = |line: &str| match line.split_once("://") {
        Some((before, _)) => format!("{before}://*** (the rest is hidden: it may hold a password)"),
        None => line.to_owned(),
    };
    message.lines().map(hide).collect::<Vec<_>>().join("\n")
}

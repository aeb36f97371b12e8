//! What a transfer prints.

use std::io::{Write, stdout};
use std::process::ExitCode;

use crate::support::escape;

/// A closed pipe must not end a transfer halfway.
pub fn say(line: &str) {
    let _ = writeln!(stdout(), "{}", escape::text(line));
}

pub fn fail(failure: &str, details: impl IntoIterator<Item = String>) -> ExitCode {
    eprintln!("error: {}", escape::text(failure));
    details.into_iter().for_each(|line| eprintln!("  {}", escape::text(&line)));
    ExitCode::FAILURE
}

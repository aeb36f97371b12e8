//! `redleader status`: what is active in each election, what is wrong, and the servers.

mod json;
mod look;
mod row;
mod table;
#[cfg(test)]
mod tests;
mod tick;
mod watch;

use std::io::{IsTerminal, stdout};
use std::process::ExitCode;

use crate::support::output::{self, Format, print};
pub use look::Question;

/// With more, the problems would scroll off a terminal.
const ROWS_ON_A_TERMINAL: usize = 20;

/// The flags that say how the answer is shown.
pub struct View {
    pub format: Format,
    pub all: bool,
    pub watch: bool,
    pub check: bool,
}

pub async fn run(question: Question, view: View) -> anyhow::Result<ExitCode> {
    let (look, format) = (question.ask().await?, view.format);
    let most_rows =
        if !view.all && stdout().is_terminal() { ROWS_ON_A_TERMINAL } else { usize::MAX };
    let is_read = match format {
        Format::Table | Format::Wide => print(&table::tables(&look, most_rows, format))?,
        Format::Json if view.watch => print(&json::line(&look)?)?,
        Format::Json => print(&output::json(&json::report(&look))?)?,
    };
    let failure = look.failure.as_ref().filter(|_| view.check);
    let passes = failure.inspect(|it| eprintln!("error: {it}")).is_none() && look.survey.has_quorum;
    if view.watch && is_read {
        watch::follow(&question, look, format).await?;
    }
    Ok(if passes || view.watch { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

//! What the operator's commands print on standard output.

use std::io::{self, ErrorKind, Write, stdout};
use std::time::Duration;

use clap::{Args, ValueEnum};
use comfy_table::{Table, presets};
use jiff::Timestamp;
use serde::Serialize;

use crate::config::error::UsageError;
use crate::config::flags::{self, completing};
use crate::config::parse;
use crate::escape;

#[derive(Args)]
pub struct OutputFlag {
    /// table or json [default: table]
    #[arg(long, short, value_name = "FORMAT", value_parser = completing::<Format>(), hide_possible_values = true)]
    output: Option<String>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
}

impl OutputFlag {
    pub fn read(self) -> Result<Format, UsageError> {
        Ok(flags::read("--output", self.output, parse::choice)?.unwrap_or_default())
    }
}

/// Adds a newline. It is false once the reader has left, as `head` does, and that is no error.
pub fn print(text: &str) -> io::Result<bool> {
    match writeln!(stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true),
    }
}

pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string_pretty(value).map(escape::json)
}

/// For a time since 1970, in UTC, as in 2026-03-01T02:30:00.000Z.
pub fn time(since_1970: Duration) -> String {
    let time = i64::try_from(since_1970.as_millis())
        .ok()
        .and_then(|it| Timestamp::from_millisecond(it).ok());
    format!("{:.3}", time.unwrap_or(Timestamp::MAX))
}

pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.map(|row| row.map(|cell| escape::text(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

pub fn or_dash(text: Option<impl ToString>) -> String {
    text.map(|it| it.to_string()).filter(|it| !it.is_empty()).unwrap_or_else(|| "-".to_owned())
}

/// Its two largest units, down to seconds.
pub fn seconds(time: Duration) -> String {
    two_units(Duration::from_secs(time.as_secs()))
}

/// The same, down to milliseconds.
pub fn milliseconds(time: Duration) -> String {
    two_units(Duration::new(time.as_secs(), time.subsec_millis() * 1_000_000))
}

fn two_units(time: Duration) -> String {
    let text = humantime::format_duration(time).to_string();
    text.split(' ').take(2).collect::<Vec<_>>().join(" ")
}

//! What the operator's commands print on standard output.

use std::io::{self, ErrorKind, Write, stdout};
use std::time::Duration;

use clap::ValueEnum;
use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};
use jiff::Timestamp;
use serde::Serialize;

use super::escape;

const WIDTH: u16 = 120;
const MOST_FOR_NAMES: u32 = 100;

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Wide,
    Json,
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
    format!("{:.3}", timestamp(since_1970))
}

/// A time since 1970, in UTC, to the second.
pub fn time_in_seconds(since_1970: Duration) -> String {
    format!("{:.0}", timestamp(since_1970))
}

fn timestamp(since_1970: Duration) -> Timestamp {
    let millis = i64::try_from(since_1970.as_millis()).ok();
    millis.and_then(|it| Timestamp::from_millisecond(it).ok()).unwrap_or(Timestamp::MAX)
}

/// Unless it is wide, it lacks the columns in `only_wide`, and its cells wrap to fit.
pub fn table<const N: usize>(
    header: [&str; N],
    only_wide: &[&str],
    rows: impl Iterator<Item = [String; N]>,
    format: Format,
) -> String {
    let is_shown = header.map(|name| format == Format::Wide || !only_wide.contains(&name));
    let shown = |row: [String; N]| {
        let cells = row.into_iter().zip(is_shown).filter(|(_, is_shown)| *is_shown);
        Vec::from_iter(cells.map(|(cell, _)| escape::text(&cell)))
    };
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(shown(header.map(str::to_owned)));
    table.add_rows(rows.map(shown));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    if format != Format::Wide {
        table.set_width(WIDTH).set_content_arrangement(ContentArrangement::Dynamic);
        // The last column has the sentences. Names stay whole if that leaves it enough room.
        let mut names = table.column_max_content_widths();
        names.pop();
        if names.iter().map(|width| u32::from(*width) + 2).sum::<u32>() <= MOST_FOR_NAMES {
            table.set_constraints(names.iter().map(|_| ColumnConstraint::ContentWidth));
        }
    }
    table.trim_fmt()
}

/// Names with commas between. Unless it is wide, only the first is shown.
pub fn list(names: &str, format: Format) -> String {
    match names.split_once(',').filter(|_| format != Format::Wide) {
        Some((first, rest)) => format!("{first} +{}", rest.split(',').count()),
        None => names.to_owned(),
    }
}

pub fn or_dash(text: Option<impl ToString>) -> String {
    text.map(|it| it.to_string()).filter(|it| !it.is_empty()).unwrap_or_else(|| "-".to_owned())
}

/// A duration's two largest units, down to seconds.
pub fn seconds(time: Duration) -> String {
    two_units(Duration::from_secs(time.as_secs()))
}

/// A duration's two largest units, down to milliseconds.
pub fn milliseconds(time: Duration) -> String {
    two_units(Duration::new(time.as_secs(), time.subsec_millis() * 1_000_000))
}

fn two_units(time: Duration) -> String {
    let text = humantime::format_duration(time).to_string();
    text.split(' ').take(2).collect::<Vec<_>>().join(" ")
}

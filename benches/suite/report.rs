//! Figures, and the Markdown tables that show them.

use std::fmt;
use std::time::Duration;

use comfy_table::presets::ASCII_MARKDOWN;

pub struct Table {
    title: String,
    rows: comfy_table::Table,
}

impl Table {
    pub fn new(title: &str, header: &[&str]) -> Self {
        let mut rows = comfy_table::Table::new();
        rows.load_style(ASCII_MARKDOWN).set_header(header);
        Self { title: title.to_owned(), rows }
    }

    pub fn of_times(title: &str, header: &[&str]) -> Self {
        Self::new(title, &[header, &["Median", "p99", "Samples"]].concat())
    }

    pub fn add(&mut self, cells: &[&dyn fmt::Display]) {
        self.rows.add_row(cells.iter().map(ToString::to_string));
    }

    pub fn add_times(&mut self, cells: &[&dyn fmt::Display], spread: Spread) {
        self.add(&[cells, &[&time(spread.median), &time(spread.p99), &spread.count]].concat());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}\n\n{}", self.title, self.rows)
    }
}

#[derive(Clone, Copy)]
pub struct Spread {
    pub median: Duration,
    pub p99: Duration,
    count: usize,
}

impl Spread {
    /// By nearest rank, so the p99 of fewer than 100 samples is the slowest.
    pub fn of(mut samples: Vec<Duration>) -> Self {
        assert!(!samples.is_empty(), "nothing was measured");
        samples.sort_unstable();
        let [median, p99] = [50, 99].map(|rank| samples[(samples.len() * rank).div_ceil(100) - 1]);
        Self { median, p99, count: samples.len() }
    }
}

pub fn time(duration: Duration) -> String {
    match duration.as_secs_f64() * 1e3 {
        millis @ ..10.0 => format!("{millis:.2} ms"),
        millis @ ..100.0 => format!("{millis:.1} ms"),
        millis @ ..10_000.0 => format!("{millis:.0} ms"),
        millis => format!("{:.1} s", millis / 1e3),
    }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

pub fn network(delay: Duration) -> String {
    if delay.is_zero() { "loopback".to_owned() } else { format!("+{} ms", delay.as_millis()) }
}

//! Logs, on standard error. A thread of their own writes them, so that a full pipe holds up no
//! renewal and no signal. tracing-appender would print to standard output when that happens.

use std::io::{self, IsTerminal, Write, stderr};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use clap::ValueEnum;
use nix::sys::signal::{SigSet, SigmaskHow};
use tracing::level_filters::LevelFilter;
use tracing::warn;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Room for a few lines from each of a thousand elections at once.
const MAX_WAITING_LINES: u64 = 16_384;
/// How long an exit waits for the last lines to be written.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

static WAITING: AtomicU64 = AtomicU64::new(0);
static DROPPED: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Default)]
pub struct LogSettings {
    pub format: LogFormat,
    pub level: LogLevel,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum LogLevel {
    Error,
    #[value(alias = "warning")]
    Warn,
    #[default]
    Info,
    Debug,
}

enum Message {
    Line(Vec<u8>),
    Flush(SyncSender<()>),
}

/// Dropping it waits a moment for the lines so far.
pub struct Log(mpsc::Sender<Message>);

pub fn init(LogSettings { format, level }: LogSettings) -> io::Result<Log> {
    let (sender, messages) = mpsc::channel();
    // The thread inherits this mask. `exec` reads its signals from a descriptor, so no thread may
    // take one.
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let thread = std::thread::Builder::new().name("log".to_owned()).spawn(|| write_lines(messages));
    mask.thread_set_mask()?;
    thread?;

    let queue = Queue(sender.clone());
    let lines = tracing_subscriber::fmt::layer().with_writer(move || queue.clone());
    let lines = lines.with_target(false);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    let level = match level {
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
    };
    // Only our own crates' lines: libraries log every retry, and may log credentials.
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("redleader", level))
        .init();
    Ok(Log(sender))
}

pub fn dropped_lines() -> u64 {
    DROPPED.load(Relaxed)
}

impl Drop for Log {
    fn drop(&mut self) {
        let (flushed, is_flushed) = mpsc::sync_channel(1);
        let _ = self.0.send(Message::Flush(flushed));
        let _ = is_flushed.recv_timeout(FLUSH_TIMEOUT);
    }
}

#[derive(Clone)]
struct Queue(mpsc::Sender<Message>);

impl Write for Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if WAITING.load(Relaxed) < MAX_WAITING_LINES {
            WAITING.fetch_add(1, Relaxed);
            let _ = self.0.send(Message::Line(line.to_vec()));
        } else {
            DROPPED.fetch_add(1, Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_lines(messages: Receiver<Message>) {
    let mut reported = 0;
    for message in messages {
        match message {
            Message::Flush(flushed) => _ = flushed.send(()),
            Message::Line(line) => {
                let is_written = stderr().write_all(&line).is_ok();
                let dropped = DROPPED.fetch_add((!is_written).into(), Relaxed);
                if WAITING.fetch_sub(1, Relaxed) == 1 && is_written && dropped > reported {
                    warn!(lines = dropped - reported, "dropped log lines: nobody read them");
                    reported = dropped;
                }
            }
        }
    }
}

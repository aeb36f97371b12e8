//! The story of a run, in words.

use std::fmt::{self, Write};

use super::Time;
use super::route::Sent;
use crate::protocol::{LockKey, Reply, Step};

pub(super) fn process_name(process: usize) -> char {
    char::from(b"XYZVWabcdefghijklmnopqrstuvwxyz0123456789"[process])
}

pub(super) fn server_name(server: usize) -> char {
    char::from(b"ABCDE"[server])
}

/// Off unless asked for: a failing seed is run again to fill it.
#[derive(Default)]
pub(super) struct Trace {
    pub(super) text: Option<String>,
}

impl Trace {
    pub(super) fn note(&mut self, now: Time, what: fmt::Arguments<'_>) {
        if let Some(text) = &mut self.text {
            writeln!(text, "{:9.4} s  {what}", now.as_secs_f64()).unwrap();
        }
    }

    /// Leaves out the steps that only look.
    pub(super) fn note_call(
        &mut self,
        now: Time,
        (process, server): (usize, usize),
        sent: &Sent,
        reply: &Reply,
    ) {
        let step = sent.call.step;
        if self.text.is_none() || matches!(step, Step::Probe | Step::Observe | Step::Sample) {
            return;
        }
        let (process, server) = (process_name(process), server_name(server));
        let shown = &reply.elections[0];
        let verb = if shown.done { "takes" } else { "refuses" };
        let record = shown.record.as_ref().map_or("no record".to_owned(), |record| {
            let kind = if record.claim.token == 0 { "vote" } else { "record" };
            format!("{}'s {kind}", record.claim.identity)
        });
        let key = match shown.key {
            LockKey::Absent => "no key".to_owned(),
            LockKey::ExpiresIn(ttl) => format!("a key for {ttl:?}"),
            LockKey::NeverExpires => "a key for ever".to_owned(),
        };
        let sent_at = sent.at.as_secs_f64();
        self.note(
            now,
            format_args!(
                "    {server} {verb} {process}'s {step:?} of {sent_at:.4} s; it has {record}, {key}"
            ),
        );
    }
}

/// Adds a line to a world's trace.
macro_rules! note {
    ($world:expr, $($words:tt)+) => {
        $world.trace.note($world.now, format_args!($($words)+))
    };
}
pub(super) use note;

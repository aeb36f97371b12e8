//! The way between one process and one server: a connection that keeps order, and is redialled.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::{NEVER, Time};
use crate::protocol::{Call, Named, Reply};

const FIRST_PAUSE: Duration = Duration::from_millis(5);

pub(super) struct Sent {
    pub(super) at: Time,
    pub(super) call: Arc<Call>,
    /// In a group, that of the primary which it goes to.
    pub(super) config_epoch: Option<u64>,
    /// Otherwise, how many moves of the address its connection has followed.
    pub(super) moves: usize,
    /// `Err` when the witnesses have not named that server, or the address has left it.
    pub(super) named: Result<Option<Named>, ()>,
}

pub(super) enum Inbound {
    Reply(Reply),
    Notice(Reply),
    /// A reset, or an error from the server.
    Failure,
}

/// One direction. A message that is late holds up those behind it.
pub(super) struct Pipe<T> {
    pub(super) queue: VecDeque<(Time, T)>,
    pub(super) cut_until: Time,
}

impl<T> Pipe<T> {
    pub(super) fn new() -> Self {
        Self { queue: VecDeque::new(), cut_until: Time::ZERO }
    }

    pub(super) fn next_at(&self) -> Time {
        self.queue.front().map_or(NEVER, |(arrives_at, _)| self.cut_until.max(*arrives_at))
    }

    pub(super) fn pop(&mut self) -> T {
        self.queue.pop_front().unwrap().1
    }
}

pub(super) struct Route {
    pub(super) calls: Pipe<Sent>,
    pub(super) replies: Pipe<Inbound>,
    /// Set while the process knows that it has no connection.
    pub(super) dials_at: Option<Time>,
    /// The server's end is gone, though the process may not know.
    pub(super) is_severed: bool,
    /// How many moves of a plain server's address its connection has followed.
    pub(super) moves: usize,
    /// In a group, that of the primary which it has dialled.
    pub(super) config_epoch: Option<u64>,
    /// When each open call times out.
    pub(super) timeouts: VecDeque<Time>,
    connected_at: Time,
    pause: Duration,
}

impl Route {
    pub(super) fn new() -> Self {
        Self {
            calls: Pipe::new(),
            replies: Pipe::new(),
            dials_at: Some(Time::ZERO),
            is_severed: true,
            moves: 0,
            config_epoch: None,
            timeouts: VecDeque::new(),
            connected_at: Time::ZERO,
            pause: FIRST_PAUSE,
        }
    }

    /// When both directions work again.
    pub(super) fn cut_until(&self) -> Time {
        self.calls.cut_until.max(self.replies.cut_until)
    }

    pub(super) fn mend(&mut self, now: Time) {
        (self.calls.cut_until, self.replies.cut_until) = (now, now);
    }

    pub(super) fn connect(&mut self, now: Time) {
        (self.dials_at, self.is_severed, self.connected_at) = (None, false, now);
    }

    /// Ends the server's side, and returns the calls that are still on their way.
    pub(super) fn sever(&mut self, now: Time) -> Pipe<Sent> {
        self.is_severed = true;
        let mut queue = std::mem::take(&mut self.calls.queue);
        if now < self.calls.cut_until {
            queue.clear();
        }
        Pipe { queue, cut_until: Time::ZERO }
    }

    /// Ends the process's side, and backs off as `Link` does. `jitter` is from 1 to 2.
    pub(super) fn close(&mut self, now: Time, longest_pause: Duration, jitter: f64) {
        if self.dials_at.is_none() && now > self.connected_at + longest_pause {
            self.pause = FIRST_PAUSE;
        }
        self.replies.queue.clear();
        self.timeouts.clear();
        self.dials_at = Some(now + self.pause.mul_f64(jitter));
        self.pause = (self.pause * 2).min(longest_pause / 2);
    }
}

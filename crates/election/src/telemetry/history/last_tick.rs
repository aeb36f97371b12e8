//! Reads from an election's changes which tick was the last, and how its term ended.

use std::time::Duration;

use super::change::Change;
use super::entry::Subject;
use super::term::RELEASED;

pub(crate) const ALREADY_RAN: &str = "the tick had already run";
/// The cause of a term's end, if it only claimed the tick, and cannot know how the work went.
pub const GIVEN_TO_APP: &str = "the tick was given to an app";

/// The cause of a term's end, if its command has exited by itself.
pub fn exited_with(status: u8) -> String {
    format!("the command exited with status {status}")
}

pub struct LastTick<'a> {
    /// When the tick began, as a time since 1970.
    pub start: Duration,
    /// Why its term ended, once anyone has written of that.
    pub end: Option<&'a str>,
}

impl<'a> LastTick<'a> {
    /// `None` if the election has no ticks, or has since been put to another use.
    pub fn of(changes: &'a [Change]) -> Option<Self> {
        let tick = &changes.iter().rfind(|it| it.entry.subject == Subject::Tick)?.entry;
        let leaders = changes.iter().map(|it| &it.entry).filter(|it| it.subject == Subject::Leader);
        // A term's start has the cause of the last one's end.
        let mut later = leaders.filter(|it| (it.token, it.to.is_empty()) > (tick.token, false));
        let end = later.next();
        // A late machine may win, and find that it has nothing to do.
        let did_nothing = |cause: &str| [ALREADY_RAN, RELEASED].contains(&cause);
        let last = later.next_back().or(end.filter(|it| !it.to.is_empty()));
        last.is_none_or(|it| it.to.is_empty() && did_nothing(&it.cause)).then_some(Self {
            start: Duration::from_millis(tick.to.parse().ok()?),
            end: end.map(|it| &*it.cause),
        })
    }

    /// The library cannot tell how its caller's work went, so a release counts.
    pub fn has_succeeded(&self) -> bool {
        self.end.is_some_and(|cause| cause == RELEASED || cause == exited_with(0))
    }
}

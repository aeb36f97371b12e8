//! What a process says of itself when the roll is called.

use std::fmt::Write;
use std::time::Duration;

use super::field;

const MOST_NOTE_BYTES: usize = 1 << 20;

/// Adds what only the program knows. Each note is one line of its own format.
pub trait Notes: Send + Sync + std::fmt::Debug {
    fn of_process(&self) -> String;

    /// `is_only` is true when the question is about this election alone.
    fn of_election(&self, election: &str, is_only: bool) -> String;
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub identity: String,
    pub note: String,
    pub parts: Vec<Part>,
}

/// A process's part in one election.
#[derive(Clone, Debug)]
pub struct Part {
    pub election: String,
    pub role: Role,
    pub site: String,
    /// How soon it would try to take over, if the leader renewed no more.
    pub attempts_in: Option<Duration>,
    pub note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Leads,
    Stands,
    /// It stands only once a transfer names it.
    AwaitsTransfer,
    Watches,
}

const ROLES: [(Role, &str); 4] = [
    (Role::Leads, "leads"),
    (Role::Stands, "stands"),
    (Role::AwaitsTransfer, "awaits-transfer"),
    (Role::Watches, "watches"),
];

impl Answer {
    pub(crate) fn text(&self) -> String {
        let mut text = format!("{}\t{}\n", self.identity, field(&self.note, MOST_NOTE_BYTES));
        for Part { election, role, site, attempts_in, note } in &self.parts {
            let wait_ms = attempts_in.map(|it| it.as_millis().to_string()).unwrap_or_default();
            let (role, note) = (ROLES[*role as usize].1, field(note, MOST_NOTE_BYTES));
            let _ = writeln!(text, "{election}\t{role}\t{site}\t{wait_ms}\t{note}");
        }
        text
    }

    /// It ignores further fields, and takes a later release's role for watching.
    pub(crate) fn read(text: &str) -> Option<Self> {
        let mut lines = text.lines().map(|line| line.split('\t'));
        let mut head = lines.next()?;
        let (identity, note) = (head.next()?.to_owned(), head.next()?.to_owned());
        let parts = lines.filter_map(|mut fields| {
            let (election, role) = (fields.next()?.to_owned(), fields.next()?);
            Some(Part {
                election,
                role: ROLES.iter().find(|it| it.1 == role).map_or(Role::Watches, |it| it.0),
                site: fields.next()?.to_owned(),
                attempts_in: fields.next()?.parse().ok().map(Duration::from_millis),
                note: fields.next()?.to_owned(),
            })
        });
        Some(Self { identity, note, parts: parts.collect() })
    }
}

//! Answers a roll call.

use tracing::debug;

use super::Driver;
use super::subscribers::Subscribers;
use crate::clock;
use crate::protocol::Name;
use crate::records::answer::{Answer, Part, Role};
use crate::redis::link::Direct;
use crate::redis::script::RollCall;

/// Further calls go unanswered, so that a flood of them costs the elections nothing.
const MOST_ANSWERS_AT_ONCE: usize = 64;

impl Driver {
    pub(super) fn part(&self, election: &Name, subscribers: &Subscribers) -> Part {
        let (role, site) = subscribers.role();
        let attempts_at = self.node.attempts_at(election);
        let attempts_at =
            attempts_at.filter(|_| matches!(role, Role::Stands | Role::AwaitsTransfer));
        let attempts_in = attempts_at.map(|at| at.since(clock::instant()));
        Part { election: election.to_string(), role, site, attempts_in, note: String::new() }
    }

    /// Even with nothing to say, so that the caller need not wait for it.
    pub(super) fn answer(&mut self, call: RollCall, mut server: Direct) {
        while self.answering.try_join_next().is_some() {}
        if self.answering.len() >= MOST_ANSWERS_AT_ONCE {
            return;
        }
        let part = |(election, subscribers)| self.part(election, subscribers);
        let mut parts: Vec<_> = match &call.only {
            Some(only) => self.elections.get_key_value(only).map(part).into_iter().collect(),
            None => self.elections.iter().map(part).collect(),
        };
        let (notes, identity) = (self.notes.clone(), self.identity.to_string());
        let process = self.node.process().to_owned();
        self.answering.spawn(async move {
            if let Some(notes) = &notes {
                for part in &mut parts {
                    part.note = notes.of_election(&part.election, call.only.is_some());
                }
            }
            parts.retain(|part| part.role != Role::Watches || !part.note.is_empty());
            let note = notes.map(|notes| notes.of_process()).unwrap_or_default();
            let text = Answer { identity, note, parts }.text();
            let command = server.keyspace.answer(&call, &process, &text);
            // The caller says that someone was silent.
            if let Err(error) = command.exec_async(&mut server.redis).await {
                debug!(code = error.code(), "cannot answer a roll call");
            }
        });
    }
}

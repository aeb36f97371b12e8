//! Removes what was abandoned on one server, so that names nobody uses again don't pile up.

use std::collections::BTreeMap;

use super::context::Context;
use super::message::{Action, Record, Reply, Step, Version};
use super::other_lists::is_of_a_longer_list;
use super::time::Instant;
use crate::base::names::ElectionName;

/// One field of the state hash, as a sample showed it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Field {
    /// A record or, with the number 0, a queue that has none.
    Election(Version),
    Transfer(u64),
}

#[derive(Debug, Default)]
pub(super) struct Sweeper {
    /// What is still unchanged at its time has been abandoned.
    watched: BTreeMap<(ElectionName, Field), Instant>,
    /// `None` while the server is down, or a sample is on its way.
    pub(super) due_at: Option<Instant>,
}

impl Sweeper {
    /// Waits first, so that a short-lived process never sweeps.
    pub(super) fn start(context: &Context, now: Instant) -> Self {
        Self { watched: BTreeMap::new(), due_at: Some(now + context.timing().lease * 2) }
    }

    pub(super) fn handle_sample(&mut self, context: &Context, reply: &Reply, now: Instant) {
        let due_at = now + context.timing().lease * 2;
        self.due_at = Some(due_at);
        for shown in &reply.elections {
            let record = shown.record.as_ref();
            let election = Field::Election(Version::of(&reply.epoch, record));
            let (field, lapses_at) = match (record, &shown.transfer) {
                (Some(record), _) if is_of_a_longer_list(context, &record.claim) => continue,
                (Some(Record { claim, .. }), _) => match claim.lapses_after() {
                    // A lease more, after which its lock key is ignored too.
                    Some(time) => (election, now + time + claim.lease),
                    None => continue,
                },
                (None, Some(it)) => (Field::Transfer(it.id), now + it.target_window * 2),
                (None, None) => (election, due_at),
            };
            self.watched.entry((shown.election.clone(), field)).or_insert(lapses_at);
        }
    }

    pub(super) fn handle_timeout(&mut self, context: &mut Context, server: usize, now: Instant) {
        if self.due_at.take_if(|due_at| *due_at <= now).is_none() {
            return;
        }
        for ((election, field), _) in self.watched.extract_if(.., |_, at| *at <= now) {
            let action = match field {
                Field::Election(version) => Action::Sweep { version },
                Field::Transfer(over) => Action::Transfer { over, new: None },
            };
            context.send(server, &election, action, None);
        }
        context.servers[server].send_bare(Step::Sample);
    }
}

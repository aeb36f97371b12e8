//! Answers a roll call.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, WeakShared};
use tokio::task::JoinSet;
use tracing::debug;

use super::subscribers::Subscribers;
use crate::clock;
use crate::protocol::{Name, Node};
use crate::records::answer::{Answer, Notes, Part, Role};
use crate::redis::link::Direct;
use crate::redis::script::RollCall;

/// Further calls go unanswered, so that a flood of them costs the elections nothing.
const MOST_ANSWERS_AT_ONCE: usize = 64;

#[derive(Default)]
pub(super) struct Answering {
    pub(super) notes: Option<Arc<dyn Notes>>,
    tasks: JoinSet<()>,
    /// A call comes through each server. They share one text, for as long as any is being sent.
    last: Option<(u64, WeakShared<BoxFuture<'static, Arc<str>>>)>,
}

pub(super) fn part(node: &Node, election: &Name, subscribers: &Subscribers) -> Part {
    let (role, site) = subscribers.role();
    let attempts_at = node.attempts_at(election);
    let attempts_at = attempts_at.filter(|_| matches!(role, Role::Stands | Role::AwaitsTransfer));
    let attempts_in = attempts_at.map(|at| at.since(clock::instant()));
    Part { election: election.to_string(), role, site, attempts_in, note: String::new() }
}

impl Answering {
    /// Even with nothing to say, so that the caller need not wait for it.
    pub(super) fn answer(
        &mut self,
        node: &Node,
        elections: &HashMap<Name, Subscribers>,
        call: RollCall,
        mut server: Direct,
    ) {
        while self.tasks.try_join_next().is_some() {}
        if self.tasks.len() >= MOST_ANSWERS_AT_ONCE {
            return;
        }
        let same = self.last.as_ref().filter(|(id, _)| *id == call.id);
        let text = same.and_then(|(_, text)| text.upgrade());
        let text = text
            .unwrap_or_else(|| self.compose(node, elections, call.only.as_ref()).boxed().shared());
        self.last = text.downgrade().map(|text| (call.id, text));
        let process = node.process().to_owned();
        self.tasks.spawn(async move {
            let command = server.keyspace.answer(&call, &process, &text.clone().await);
            // The caller says that someone was silent.
            if let Err(error) = command.exec_async(&mut server.redis).await {
                debug!(code = error.code(), "cannot answer a roll call");
            }
        });
    }

    /// The notes are added off the driver's task.
    fn compose(
        &self,
        node: &Node,
        elections: &HashMap<Name, Subscribers>,
        only: Option<&Name>,
    ) -> impl Future<Output = Arc<str>> + use<> {
        let part = |(election, subscribers)| part(node, election, subscribers);
        let mut parts: Vec<_> = match only {
            Some(only) => elections.get_key_value(only).map(part).into_iter().collect(),
            None => elections.iter().map(part).collect(),
        };
        let (notes, identity, is_only) =
            (self.notes.clone(), node.identity().to_string(), only.is_some());
        async move {
            if let Some(notes) = &notes {
                parts.iter_mut().for_each(|it| it.note = notes.of_election(&it.election, is_only));
            }
            parts.retain(|part| part.role != Role::Watches || !part.note.is_empty());
            let note = notes.map(|notes| notes.of_process()).unwrap_or_default();
            Answer { identity, note, parts }.text().into()
        }
    }
}

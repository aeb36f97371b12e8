//! Answers a roll call.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, WeakShared};
use tokio::task::JoinSet;
use tracing::debug;

use crate::redis::fan_out::Direct;
use crate::redis::script::RollCall;
use crate::telemetry::roll_call::{ProcessStatus, Role, RollCallSource};

/// Further calls go unanswered, so that a flood of them costs the elections nothing.
const MOST_ANSWERS_AT_ONCE: usize = 64;

#[derive(Default)]
pub(super) struct Answering {
    pub(super) source: Option<Arc<dyn RollCallSource>>,
    tasks: JoinSet<()>,
    /// A call comes through each server. They share one text, for as long as any is being sent.
    last: Option<(u64, WeakShared<BoxFuture<'static, Arc<str>>>)>,
}

impl Answering {
    /// Even with nothing to say, so that the asker need not wait for it.
    pub(super) fn answer(
        &mut self,
        call: RollCall,
        server: Direct,
        process: String,
        status: impl FnOnce() -> ProcessStatus,
    ) {
        while self.tasks.try_join_next().is_some() {}
        if self.tasks.len() >= MOST_ANSWERS_AT_ONCE {
            return;
        }
        let same = self.last.as_ref().filter(|(id, _)| *id == call.id);
        let text = same.and_then(|(_, text)| text.upgrade());
        let text = text.unwrap_or_else(|| {
            complete(status(), self.source.clone(), call.only.is_some()).boxed().shared()
        });
        self.last = text.downgrade().map(|text| (call.id, text));
        self.tasks.spawn(async move {
            let command = server.keyspace.answer(&call, &process, &text.clone().await);
            // The asker says that someone was silent.
            if let Err(failure) = server.query::<()>(&command).await {
                debug!(code = failure.code, "cannot answer a roll call");
            }
        });
    }
}

/// A future, so that the program adds its part off the driver's task.
async fn complete(
    mut status: ProcessStatus,
    source: Option<Arc<dyn RollCallSource>>,
    is_only: bool,
) -> Arc<str> {
    if let Some(source) = source {
        status.coverage = source.coverage();
        status.elections.iter_mut().for_each(|it| source.describe(it, is_only));
    }
    status
        .elections
        .retain(|it| it.role != Role::Watches || it.activity.is_some() || it.problem.is_some());
    status.text().into()
}

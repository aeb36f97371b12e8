//! One server's connection: it carries calls in order, and is redialled after any failure.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use redis::{PushInfo, PushKind, Value};
use tokio::sync::mpsc;

use super::dial::{self, Connection};
use super::failure;
use crate::protocol::{Call, Reply, Timing};
use crate::redis::script::{self, Keyspace};
use crate::{Endpoint, clock};

pub(crate) type CallSender = mpsc::UnboundedSender<Arc<Call>>;

#[derive(Debug)]
pub(crate) enum Event {
    /// Each connection has its own queue, so no call crosses over to the next.
    Connected(CallSender),
    Disconnected(String),
    Reply(Reply),
    Notice(Reply),
}

pub(crate) struct Link {
    pub(crate) server: usize,
    pub(crate) endpoint: Endpoint,
    pub(crate) keyspace: Keyspace,
    pub(crate) timing: Timing,
    pub(crate) process: String,
    pub(crate) events: mpsc::UnboundedSender<(usize, Event)>,
}

impl Link {
    pub(crate) async fn run(self) {
        let longest_pause = self.timing.longest_pause();
        // Jitter may double a pause.
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(5))
            .with_max_delay(longest_pause / 2)
            .with_jitter()
            .without_max_times();
        let mut pauses = backoff.build();
        let mut was_subscribed = true;
        loop {
            let dialled = dial::dial(&self.endpoint, &self.keyspace, self.timing.reply_timeout());
            let reason = match dialled.await {
                Ok(connection) => {
                    if was_subscribed && !connection.subscribed {
                        let (server, channel) = (&self.endpoint, self.keyspace.channel());
                        tracing::warn!(%server, channel, "Redis refused SUBSCRIBE, so handovers wait for a poll");
                    }
                    was_subscribed = connection.subscribed;
                    let connected = clock::instant();
                    let reason = self.carry_calls(connection).await;
                    // A server that accepts connections and fails each call is backed off from too.
                    if clock::instant().since(connected) > longest_pause {
                        pauses = backoff.build();
                    }
                    reason
                }
                Err(reason) => reason,
            };
            self.emit(Event::Disconnected(reason));
            tokio::time::sleep(pauses.next().unwrap_or(longest_pause)).await;
        }
    }

    /// Returns why the connection is no longer of use.
    async fn carry_calls(&self, connection: Connection) -> String {
        let Connection { redis, mut pushes, password, .. } = connection;
        let (sender, mut calls) = mpsc::unbounded_channel();
        self.emit(Event::Connected(sender));
        let mut replies = FuturesOrdered::new();
        loop {
            tokio::select! {
                biased;
                Some((call, result)) = replies.next() => {
                    let call: Arc<Call> = call;
                    match Result::and_then(result, Value::extract_error) {
                        Ok(value) => match script::decode_reply(&call, value) {
                            Some(reply) => self.emit(Event::Reply(reply)),
                            None => return failure::STRANGE_REPLY.to_owned(),
                        },
                        Err(error) => return failure::describe(&error, password.as_ref()),
                    }
                }
                Some(call) = calls.recv() => {
                    let (command, mut redis) = (self.keyspace.encode(&call), redis.clone());
                    // Unconstrained, so that its first poll always queues it, ahead of later calls.
                    replies.push_back(tokio::task::unconstrained(async move {
                        (call, redis.send_packed_command(&command).await)
                    }));
                }
                push = pushes.recv() => match push {
                    None | Some(PushInfo { kind: PushKind::Disconnection, .. }) => {
                        return failure::CONNECTION_CLOSED.to_owned();
                    }
                    Some(push) => self.handle_push(&push),
                }
            }
        }
    }

    fn handle_push(&self, push: &PushInfo) {
        if let (PushKind::Message, [_channel, Value::BulkString(message)]) =
            (&push.kind, &push.data[..])
            && let Some(notice) = script::decode_notice(&self.process, message)
        {
            self.emit(Event::Notice(notice));
        }
    }

    /// The driver ends this task when it stops listening.
    fn emit(&self, event: Event) {
        let _ = self.events.send((self.server, event));
    }
}

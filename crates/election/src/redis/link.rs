//! One voter's connection: it carries calls in order, and is redialled after any failure.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::StreamExt;
use futures_util::future::{OptionFuture, join};
use futures_util::stream::FuturesOrdered;
use redis::{PushInfo, PushKind, Value};
use tokio::sync::mpsc;

use super::fan_out::Direct;
use super::group::{Group, Primary};
use super::interest::Interest;
use super::redial::Redial;
use super::script::RollCall;
use super::voter::{Connection, Voter};
use super::{failure, script};
use crate::clock;
use crate::protocol::{Call, Named, Reply, Timing};

pub(crate) type CallSender = mpsc::UnboundedSender<Arc<Call>>;

#[derive(Debug)]
pub(crate) enum Event {
    /// Each connection has its own queue, so no call crosses over to the next.
    Connected(CallSender, Direct),
    Disconnected(String),
    Reply(Reply),
    Notice(Reply),
    RollCall(RollCall),
    Interest(Interest),
}

pub(crate) struct Link {
    /// No two links of a driver have the same, so a late event of one that has ended is known.
    pub(crate) id: u64,
    pub(crate) voter: Voter,
    pub(crate) timing: Timing,
    pub(crate) process: String,
    pub(crate) events: mpsc::UnboundedSender<(u64, Event)>,
}

/// What says that a connection's server still has the vote.
enum Confirmer<'a> {
    Group(&'a Group, &'a Primary, usize),
    Address(Box<Redial<'a>>),
}

impl Confirmer<'_> {
    async fn confirm(&self, call: &Call) -> Result<Named, String> {
        match self {
            Self::Group(group, primary, part) => {
                group.confirm(*part, primary, call.named_after).await
            }
            Self::Address(redial) => redial.confirm(call.dialled_after).await,
        }
    }

    /// Returns once another server has it.
    async fn replaced(&self, timing: Timing) -> String {
        match self {
            Self::Group(group, primary, part) => group.replaced(*part, primary).await,
            Self::Address(redial) => redial.run(timing.witness_interval()).await,
        }
    }
}

impl Link {
    pub(crate) async fn run(self) {
        let group = self.voter.group.as_ref().filter(|_| self.voter.part == 0);
        let logging = group.map(|group| group.log_changes(&self.voter.endpoint));
        join(self.keep_dialling(), OptionFuture::from(logging)).await;
    }

    async fn keep_dialling(&self) {
        // A group is down only until its failover, so each pause adds to that.
        let longest_pause =
            self.timing.longest_pause() / if self.voter.group.is_some() { 4 } else { 1 };
        // Jitter may double a pause.
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(5))
            .with_max_delay(longest_pause / 2)
            .with_jitter()
            .without_max_times();
        let mut pauses = backoff.build();
        let mut was_subscribed = true;
        loop {
            let reason = match self.voter.dial(self.timing.reply_timeout()).await {
                Ok(connection) => {
                    if was_subscribed && !connection.subscribed {
                        let (server, channel) = (&self.voter, connection.keyspace.channel());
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
        let direct = connection.direct();
        let Connection { mut socket, keyspace, primary, .. } = connection;
        let Voter { endpoint, group, part, .. } = &self.voter;
        let confirmer = &match group.as_ref().zip(primary.as_ref()) {
            Some((group, primary)) => Confirmer::Group(group, primary, *part),
            None => Confirmer::Address(
                Redial::new(endpoint, &socket, self.timing.reply_timeout()).into(),
            ),
        };
        let mut replaced = pin!(confirmer.replaced(self.timing));
        let (sender, mut calls) = mpsc::unbounded_channel();
        self.emit(Event::Connected(sender, direct));
        let mut replies = FuturesOrdered::new();
        let failure = loop {
            tokio::select! {
                biased;
                Some((call, result, named)) = replies.next() => {
                    let call: Arc<Call> = call;
                    let named = match named {
                        Ok(named) => Some(named),
                        Err(reason) => return reason,
                    };
                    match Result::and_then(result, Value::extract_error) {
                        Ok(value) => match script::decode_reply(&call, value) {
                            Some(reply) => self.emit(Event::Reply(Reply { named, ..reply })),
                            None => break failure::STRANGE_REPLY.to_owned(),
                        },
                        Err(error) => break socket.describe(&error),
                    }
                }
                Some(call) = calls.recv() => {
                    let (command, mut redis) = (keyspace.encode(&call), socket.redis.clone());
                    // Unconstrained, so that its first poll always queues it, ahead of later calls.
                    replies.push_back(tokio::task::unconstrained(async move {
                        let sent = redis.send_packed_command(&command);
                        // Rules 12 and 17. The witnesses are asked while the call is on its way.
                        let (result, named) = join(sent, Box::pin(confirmer.confirm(&call))).await;
                        (call, result, named)
                    }));
                }
                reason = &mut replaced => return reason,
                push = socket.pushes.recv() => match push {
                    None | Some(PushInfo { kind: PushKind::Disconnection, .. }) => {
                        break failure::CONNECTION_CLOSED.to_owned();
                    }
                    Some(PushInfo { kind: PushKind::SUnsubscribe, .. }) => {
                        break "its slot has moved".to_owned();
                    }
                    Some(push) => self.handle_push(&push),
                }
            }
        };
        primary.as_ref().map_or_else(|| failure.clone(), |primary| primary.failed(&failure))
    }

    fn handle_push(&self, push: &PushInfo) {
        let (PushKind::Message | PushKind::SMessage, [_channel, Value::BulkString(message)]) =
            (&push.kind, &push.data[..])
        else {
            return;
        };
        if let Some(call) = RollCall::read(message) {
            self.emit(Event::RollCall(call));
        } else if let Some(interest) = Interest::read(message) {
            self.emit(Event::Interest(interest));
        } else if let Some(notice) = script::decode_notice(&self.process, message) {
            self.emit(Event::Notice(notice));
        }
    }

    /// The driver ends this task when it stops listening.
    fn emit(&self, event: Event) {
        let _ = self.events.send((self.id, event));
    }
}

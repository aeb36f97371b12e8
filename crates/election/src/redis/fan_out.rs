//! Asks every server the same question, for what is no part of the protocol.

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use redis::aio::MultiplexedConnection;
use redis::{Cmd, FromRedisValue, Pipeline, RedisError};
use secrecy::SecretString;

use super::failure::{self, Failure};
use super::script::Keyspace;
use crate::protocol::majority;

/// Sends commands to one server, over a connection that someone else keeps open.
#[derive(Clone, Debug)]
pub(crate) struct Direct {
    pub(super) redis: MultiplexedConnection,
    pub(crate) keyspace: Keyspace,
    /// It is struck from error texts.
    pub(super) password: Option<SecretString>,
}

/// A client's connection to each server, unless that is down.
pub(crate) type Connections = Vec<Result<Direct, Failure>>;

impl Direct {
    pub(crate) async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, Failure> {
        command.query_async(&mut self.redis.clone()).await.map_err(|error| self.failure(&error))
    }

    pub(crate) async fn query_all<T: FromRedisValue>(
        &self,
        commands: &Pipeline,
    ) -> Result<T, Failure> {
        commands.query_async(&mut self.redis.clone()).await.map_err(|error| self.failure(&error))
    }

    /// Returns how many processes heard it.
    pub(crate) async fn publish(&self, message: &str) -> Result<usize, Failure> {
        let mut publish = redis::cmd(self.keyspace.channel_commands()[1]);
        self.query(publish.arg(self.keyspace.channel()).arg(message)).await
    }

    fn failure(&self, error: &RedisError) -> Failure {
        Failure::after(error, failure::describe(error, self.password.as_ref()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wait {
    ForAll,
    /// Or for all, if no majority succeeds.
    ForMajority,
}

/// One for each server, in order. A server that was not waited for has failed.
pub(crate) struct Answers<T>(pub(crate) Vec<Result<T, Failure>>);

impl<T> Answers<T> {
    pub(crate) fn has_quorum(&self) -> bool {
        self.values().count() >= majority(self.0.len())
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &T> + Clone {
        self.0.iter().flatten()
    }

    /// The code of each refusal.
    pub(crate) fn refusals(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|answer| answer.as_ref().err()?.code.as_deref())
    }

    /// Each of these servers that has failed, and why.
    pub(crate) fn problems(&self, servers: &[impl ToString]) -> Vec<(String, String)> {
        let failed = servers
            .iter()
            .zip(&self.0)
            .filter_map(|(server, it)| Some((server, it.as_ref().err()?)));
        failed.map(|(server, failure)| (server.to_string(), failure.problem.clone())).collect()
    }
}

pub(crate) async fn fan_out<T>(
    wait: Wait,
    questions: impl IntoIterator<Item = impl Future<Output = Result<T, Failure>>>,
) -> Answers<T> {
    let mut open = FuturesUnordered::new();
    for (server, question) in questions.into_iter().enumerate() {
        open.push(question.map(move |answer| (server, answer)));
    }
    let mut answers = Answers(Vec::new());
    answers.0.resize_with(open.len(), || Err(failure::TIMED_OUT.to_owned().into()));
    while (wait == Wait::ForAll || !answers.has_quorum())
        && let Some((server, answer)) = open.next().await
    {
        answers.0[server] = answer;
    }
    answers
}

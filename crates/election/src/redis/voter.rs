//! One vote: a plain server, a Sentinel group's primary, or one of a Cluster's three slots.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::dial::{Socket, Target};
use super::endpoint::{Address, Endpoint, Kind};
use super::failure::Failure;
use super::fan_out::Direct;
use super::group::{CLUSTER_VOTERS, Group, Primary};
use super::redial::Redial;
use super::script::Keyspace;
use super::wrong_kind;

#[derive(Clone)]
pub(crate) struct Voter {
    pub(crate) endpoint: Arc<Endpoint>,
    pub(crate) keyspace: Keyspace,
    /// The witnesses that say which node has this vote.
    pub(crate) group: Option<Group>,
    /// Its place among its endpoint's voters.
    pub(crate) part: usize,
}

pub(crate) struct Connection {
    pub(crate) socket: Socket,
    pub(crate) keyspace: Keyspace,
    pub(crate) subscribed: bool,
    /// What the group's witnesses named.
    pub(crate) primary: Option<Primary>,
}

impl Connection {
    pub(crate) fn direct(&self) -> Direct {
        let (redis, password) =
            (self.socket.redis.clone(), self.socket.credentials.password.clone());
        Direct { redis, keyspace: self.keyspace.clone(), password }
    }
}

/// How many voters an endpoint is.
pub(crate) fn votes_of(endpoint: &Endpoint) -> usize {
    if endpoint.kind == Kind::Cluster { CLUSTER_VOTERS.len() } else { 1 }
}

impl Voter {
    /// A group's witnesses are asked only when a voter needs them, and within `reply_timeout`.
    pub(crate) fn all(endpoints: &[Endpoint], prefix: &str, reply_timeout: Duration) -> Vec<Self> {
        let voters = endpoints.iter().flat_map(|endpoint| {
            let endpoint = Arc::new(endpoint.clone());
            let keyspaces = match endpoint.kind {
                Kind::Cluster => CLUSTER_VOTERS.map(|it| Keyspace::in_cluster(prefix, it.0)).into(),
                Kind::Plain | Kind::Sentinel { .. } => vec![Keyspace::new(prefix)],
            };
            let group = (endpoint.kind != Kind::Plain)
                .then(|| Group::start(endpoint.clone(), reply_timeout));
            keyspaces.into_iter().enumerate().map(move |(part, keyspace)| Self {
                endpoint: endpoint.clone(),
                keyspace,
                group: group.clone(),
                part,
            })
        });
        voters.collect()
    }

    /// A connection that is ready to vote.
    pub(crate) async fn dial(&self, reply_timeout: Duration) -> Result<Connection, String> {
        self.reach(
            |address| async move { self.dial_at(&address, reply_timeout).await },
            reply_timeout,
        )
        .await
    }

    /// A connection that has only logged in, for a reader. A server that refuses writes gives one too.
    pub(crate) async fn log_in(&self, reply_timeout: Duration) -> Result<Connection, String> {
        self.reach(
            |address| async move { self.log_in_at(&address, reply_timeout).await },
            reply_timeout,
        )
        .await
    }

    async fn reach<F: Future<Output = Result<Connection, String>>>(
        &self,
        dial_at: impl FnOnce(Address) -> F,
        reply_timeout: Duration,
    ) -> Result<Connection, String> {
        let Some(group) = &self.group else {
            let connection = dial_at(self.endpoint.address.clone()).await?;
            if connection.socket.has_siblings {
                Redial::new(&self.endpoint, &connection.socket, reply_timeout)
                    .check_alone()
                    .await?;
            }
            return Ok(connection);
        };
        let primary = group.find(self.part).await?;
        let connection = tokio::select! {
            dialled = dial_at(primary.address.clone()) => dialled,
            // A primary that is frozen would hold us until the timeout, though it has been replaced.
            reason = group.poll_until_replaced(self.part, &primary) => return Err(reason),
        };
        let connection = connection.map_err(|reason| primary.failed(&reason))?;
        let keyspace = self.keyspace.at_config_epoch(primary.config_epoch);
        Ok(Connection { keyspace, primary: Some(primary), ..connection })
    }

    async fn dial_at(
        &self,
        address: &Address,
        reply_timeout: Duration,
    ) -> Result<Connection, String> {
        let mut connection = self.log_in_at(address, reply_timeout).await?;
        let socket = &mut connection.socket;
        self.set_up(socket).await.map_err(|failure| failure.problem)?;
        let [subscribe, _] = self.keyspace.channel_commands();
        let mut subscribe = redis::cmd(subscribe);
        let subscribed =
            match subscribe.arg(self.keyspace.channel()).exec_async(&mut socket.redis).await {
                Ok(()) => true,
                Err(refusal) if refusal.code().is_some() => false,
                Err(error) => return Err(socket.describe_dial(&error)),
            };
        Ok(Connection { subscribed, ..connection })
    }

    async fn log_in_at(
        &self,
        address: &Address,
        reply_timeout: Duration,
    ) -> Result<Connection, String> {
        let socket = Target::of(&self.endpoint, address).dial(reply_timeout).await?;
        Ok(Connection { socket, keyspace: self.keyspace.clone(), subscribed: false, primary: None })
    }

    pub(crate) async fn set_up(&self, socket: &mut Socket) -> Result<(), Failure> {
        let Err(error) = self.keyspace.setup().exec_async(&mut socket.redis).await else {
            return Ok(());
        };
        let advice = match self.group {
            None if !error.is_io_error() => wrong_kind::advice(socket, &self.endpoint).await,
            _ => None,
        };
        Err(Failure::after(&error, advice.unwrap_or_else(|| socket.describe_dial(&error))))
    }
}

impl fmt::Debug for Voter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl fmt::Display for Voter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.endpoint.kind {
            Kind::Cluster => write!(formatter, "{}/{}", self.endpoint, CLUSTER_VOTERS[self.part].0),
            Kind::Plain | Kind::Sentinel { .. } => write!(formatter, "{}", self.endpoint),
        }
    }
}

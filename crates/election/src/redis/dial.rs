//! Opens a connection to one process. The name is resolved, and the files are read, anew each time.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::select_ok;
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, ProtocolVersion, PushInfo, RedisConnectionInfo, RedisError, RedisResult,
};
use rustls::pki_types::ServerName;
use secrecy::{ExposeSecret, SecretString};
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;

use super::endpoint::{Address, Endpoint, Login, Password};
use super::failure::Failure;
use super::{credentials, failure};
use crate::clock;
use crate::protocol::Instant;

/// For DNS, and again for TCP, TLS and the login together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// More than can pile up before a reply times out, so that no call waits for room and is overtaken.
const QUEUE_CAPACITY: usize = 1 << 20;

/// One process of an endpoint: its server, a Sentinel, or a node.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub(super) endpoint: &'a Endpoint,
    pub(super) address: &'a Address,
    pub(super) login: &'a Login,
    pub(super) database: u16,
}

/// What a target's files held.
#[derive(Clone)]
pub(super) struct Credentials {
    pub(super) password: Option<SecretString>,
    tls: Option<TlsConnector>,
}

pub(crate) struct Socket {
    pub(super) redis: MultiplexedConnection,
    pub(super) pushes: mpsc::UnboundedReceiver<PushInfo>,
    /// Whether its name has other addresses too.
    pub(super) has_siblings: bool,
    /// When the dial began, before the server's name was resolved.
    pub(super) dialled_at: Instant,
    /// The password is struck from error texts.
    pub(super) credentials: Credentials,
    /// Owns the socket, so dropping this closes it.
    _task: JoinSet<()>,
}

impl Socket {
    pub(super) fn describe(&self, error: &RedisError) -> String {
        failure::describe(error, self.credentials.password.as_ref())
    }

    /// For an error in answer to its first command.
    pub(super) fn describe_dial(&self, error: &RedisError) -> String {
        self.credentials.describe_dial(error)
    }
}

impl Credentials {
    fn describe_dial(&self, error: &RedisError) -> String {
        failure::describe_dial(error, self.tls.is_some(), self.password.as_ref())
    }
}

impl<'a> Target<'a> {
    pub(super) fn of(endpoint: &'a Endpoint, address: &'a Address) -> Self {
        Self { endpoint, address, login: &endpoint.login, database: endpoint.database }
    }

    pub(super) async fn dial(self, reply_timeout: Duration) -> Result<Socket, String> {
        self.dial_some(|_| (), reply_timeout).await
    }

    /// Otherwise the nearest of a name's addresses would always win.
    pub(super) async fn dial_at_random(self, reply_timeout: Duration) -> Result<Socket, String> {
        let choose = |all: &mut Vec<_>| *all = vec![all[fastrand::usize(..all.len())]];
        self.dial_some(choose, reply_timeout).await
    }

    async fn dial_some(
        self,
        choose: impl FnOnce(&mut Vec<SocketAddr>),
        reply_timeout: Duration,
    ) -> Result<Socket, String> {
        let (credentials, dialled_at) = (self.credentials().await?, clock::instant());
        let resolved = self.resolve().await;
        let mut addresses = resolved.map_err(|error| credentials.describe_dial(&error.into()))?;
        choose(&mut addresses);
        let socket = self.dial_among(&addresses, credentials, reply_timeout).await;
        socket.map(|socket| Socket { dialled_at, ..socket }).map_err(|failure| failure.problem)
    }

    /// It gives one address at least.
    pub(super) async fn resolve(self) -> io::Result<Vec<SocketAddr>> {
        let lookup = lookup_host((self.address.bare_host(), self.address.port));
        let addresses: Vec<_> = tokio::time::timeout(CONNECT_TIMEOUT, lookup).await??.collect();
        if addresses.is_empty() {
            return Err(io::Error::other("failed to lookup address: the name has none"));
        }
        Ok(addresses)
    }

    pub(super) async fn credentials(self) -> Result<Credentials, String> {
        let password = match &self.login.password {
            None => None,
            Some(Password::Given(password)) => Some(password.clone()),
            Some(Password::File(path)) => Some(credentials::read_password(path).await?),
        };
        let tls = match &self.endpoint.tls {
            None => None,
            Some(files) => {
                let name = server_name(&self.endpoint.address).map_err(|it| it.to_string())?;
                Some(credentials::tls_connector(files, name).await?)
            }
        };
        Ok(Credentials { password, tls })
    }

    pub(super) async fn dial_among(
        self,
        addresses: &[SocketAddr],
        credentials: Credentials,
        reply_timeout: Duration,
    ) -> Result<Socket, Failure> {
        let opening = self.open(addresses, credentials.clone(), reply_timeout);
        let opened = tokio::time::timeout(CONNECT_TIMEOUT, opening).await;
        opened.unwrap_or_else(|elapsed| Err(io::Error::from(elapsed).into())).map_err(|error| {
            Failure {
                is_reachable: failure::is_refusal(&error),
                ..credentials.describe_dial(&error).into()
            }
        })
    }

    /// The redis crate's own dialling loads the system's CA store, and fails on a bad entry there,
    /// even when it is given another CA.
    async fn open(
        self,
        addresses: &[SocketAddr],
        credentials: Credentials,
        reply_timeout: Duration,
    ) -> RedisResult<Socket> {
        let dialled_at = clock::instant();
        let mut login = RedisConnectionInfo::default()
            .set_protocol(ProtocolVersion::RESP3)
            .set_db(self.database.into())
            .set_skip_set_lib_name();
        if let Some(username) = &self.login.username {
            login = login.set_username(username.expose_secret());
        }
        if let Some(password) = &credentials.password {
            login = login.set_password(password.expose_secret());
        }
        // All at once, so that an address that does not answer holds up no other.
        let (tcp, _) =
            select_ok(addresses.iter().map(|it| Box::pin(TcpStream::connect(*it)))).await?;
        tcp.set_nodelay(true)?;
        let stream = match &credentials.tls {
            None => Either::Left(tcp),
            Some(tls) => Either::Right(tls.connect(server_name(self.address)?, tcp).await?),
        };
        let (push_sender, pushes) = mpsc::unbounded_channel();
        let config = AsyncConnectionConfig::new()
            .set_response_timeout(Some(reply_timeout))
            .set_pipeline_buffer_size(QUEUE_CAPACITY)
            .set_push_sender(push_sender);
        let (redis, driver) =
            MultiplexedConnection::new_with_config(&login, stream, config).await?;
        let _task = JoinSet::from_iter([driver]);
        Ok(Socket {
            redis,
            pushes,
            has_siblings: addresses.len() > 1,
            dialled_at,
            credentials,
            _task,
        })
    }
}

fn server_name(address: &Address) -> io::Result<ServerName<'static>> {
    ServerName::try_from(address.bare_host()).map_err(io::Error::other)
}

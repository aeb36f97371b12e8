//! Opens a connection. The name is resolved, and the files are read, anew each time.

use std::io;
use std::time::Duration;

use futures_util::future::select_ok;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, ProtocolVersion, PushInfo, RedisConnectionInfo, RedisResult};
use rustls::pki_types::ServerName;
use secrecy::{ExposeSecret, SecretString};
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;
use url::Host;

use super::{credentials, failure};
use crate::Endpoint;
use crate::redis::endpoint::Password;
use crate::redis::script::Keyspace;

/// For DNS, TCP, TLS and the login together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// More than can pile up before a reply times out, so that no call waits for room and is overtaken.
const QUEUE_CAPACITY: usize = 1 << 20;

pub(crate) struct Connection {
    pub(crate) redis: MultiplexedConnection,
    pub(super) pushes: mpsc::UnboundedReceiver<PushInfo>,
    pub(crate) subscribed: bool,
    /// Kept so that it can be struck from error texts.
    pub(crate) password: Option<SecretString>,
    /// Owns the socket, so dropping this closes it.
    _task: JoinSet<()>,
}

pub(crate) async fn dial(
    endpoint: &Endpoint,
    keyspace: &Keyspace,
    reply_timeout: Duration,
) -> Result<Connection, String> {
    let password = match &endpoint.password {
        None => None,
        Some(Password::Given(password)) => Some(password.clone()),
        Some(Password::File(path)) => Some(credentials::read_password(path).await?),
    };
    let tls = match &endpoint.tls {
        None => None,
        Some(files) => Some(credentials::tls_connector(files).await?),
    };
    let (push_sender, pushes) = mpsc::unbounded_channel();
    let config = AsyncConnectionConfig::new()
        .set_response_timeout(Some(reply_timeout))
        .set_pipeline_buffer_size(QUEUE_CAPACITY)
        .set_push_sender(push_sender);
    let connect = async {
        let opened =
            tokio::time::timeout(CONNECT_TIMEOUT, open(endpoint, password.as_ref(), tls, config));
        let (mut redis, task) = opened.await.map_err(io::Error::from)??;
        keyspace.setup().exec_async(&mut redis).await?;
        let subscribed = match redis.subscribe(keyspace.channel()).await {
            Err(refusal) if refusal.code().is_some() => false,
            result => result.map(|()| true)?,
        };
        Ok((redis, subscribed, task))
    };
    let (redis, subscribed, _task) = connect
        .await
        .map_err(|error| failure::describe_dial(&error, endpoint, password.as_ref()))?;
    Ok(Connection { redis, pushes, subscribed, password, _task })
}

/// The redis crate's own dialling loads the system's CA store, and fails on a bad entry there, even
/// when it is given another CA.
async fn open(
    endpoint: &Endpoint,
    password: Option<&SecretString>,
    tls: Option<TlsConnector>,
    config: AsyncConnectionConfig,
) -> RedisResult<(MultiplexedConnection, JoinSet<()>)> {
    let mut login = RedisConnectionInfo::default()
        .set_protocol(ProtocolVersion::RESP3)
        .set_db(endpoint.database.into())
        .set_skip_set_lib_name();
    if let Some(username) = &endpoint.username {
        login = login.set_username(username.expose_secret());
    }
    if let Some(password) = password {
        login = login.set_password(password.expose_secret());
    }
    let host = match &endpoint.host {
        Host::Ipv6(address) => address.to_string(),
        other => other.to_string(),
    };
    // All at once, so that an address that does not answer holds up no other.
    let addresses = lookup_host((&*host, endpoint.port)).await?;
    let attempts: Vec<_> = addresses.map(|it| Box::pin(TcpStream::connect(it))).collect();
    if attempts.is_empty() {
        return Err(io::Error::other("failed to lookup address: the name has none").into());
    }
    let (tcp, _) = select_ok(attempts).await?;
    tcp.set_nodelay(true)?;
    let stream = match tls {
        None => Either::Left(tcp),
        Some(tls) => {
            let name = ServerName::try_from(host).map_err(io::Error::other)?;
            Either::Right(tls.connect(name, tcp).await?)
        }
    };
    let (redis, driver) = MultiplexedConnection::new_with_config(&login, stream, config).await?;
    Ok((redis, JoinSet::from_iter([driver])))
}

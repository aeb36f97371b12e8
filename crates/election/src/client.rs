use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;

use crate::base::limits;
use crate::driver::{self, Command, Handle, Settings, Wanted};
use crate::inspect::{check, survey};
use crate::protocol::Timing;
use crate::redis::server_list;
use crate::redis::voter::Voter;
use crate::{Election, Endpoint, Error, Lock, Renewal, ServerCheck, Status, Survey};

/// One connection to each server, shared by all of a process's elections. Clones share it too.
///
/// It renews on the runtime that built it, and any thread may use it. Call
/// [`shutdown`](Self::shutdown) before that runtime ends, so that a dropped guard's release is sent.
///
/// ```
/// # use redleader_election as redleader;
/// # fn main() { testkit::doc::with_servers(async |urls| {
/// let servers: Result<Vec<redleader::Endpoint>, _> = urls.iter().map(|url| url.parse()).collect();
/// let client = redleader::Client::builder()
///     .servers(servers?)?
///     .identity("worker-1")?
///     .lease(std::time::Duration::from_secs(2))?
///     .build()?;
/// drop(client.lock("report")?.lock().await?);
/// assert!(client.status().await?.has_quorum);
/// client.shutdown().await;
/// # Ok::<(), redleader::Error>(()) }) }
/// ```
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) driver: Handle,
}

impl Client {
    /// The lease, unless [`ClientBuilder::lease`] sets another.
    pub const DEFAULT_LEASE: Duration = Duration::from_secs(5);

    /// A client of the servers at these URLs, with default settings. See [`ClientBuilder::build`].
    ///
    /// # Errors
    /// As [`ClientBuilder::servers`], and when a URL is malformed.
    pub fn new(urls: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let servers: Result<Vec<Endpoint>, _> =
            urls.into_iter().map(|url| url.as_ref().parse()).collect();
        Self::builder().servers(servers?)?.build()
    }

    /// Starts from the defaults: the prefix `redleader`, a 5 s lease, and the host's name.
    pub fn builder() -> ClientBuilder {
        ClientBuilder {
            settings: Settings {
                servers: Vec::new(),
                prefix: "redleader".into(),
                lease: Self::DEFAULT_LEASE,
                identity: rustix::system::uname().nodename().to_string_lossy().as_ref().into(),
                on_renewal: Arc::new(|_| ()),
            },
        }
    }

    /// The name that other candidates see.
    pub fn identity(&self) -> &str {
        self.driver.identity()
    }

    /// How long a term lasts without a renewal.
    pub fn lease(&self) -> Duration {
        self.driver.lease()
    }

    /// The election of this name. Nothing is sent until it is used.
    ///
    /// # Errors
    /// As [`Election::check_name`].
    pub fn election(&self, name: &str) -> Result<Election, Error> {
        Election::check_name(name)?;
        Ok(Election::new(self.driver.clone(), name))
    }

    /// The lock of this name. It is the election of the same name, under the usual words for a lock,
    /// and it writes no history.
    ///
    /// # Errors
    /// As [`election`](Self::election).
    pub fn lock(&self, name: &str) -> Result<Lock, Error> {
        limits::check_name("lock's name", name)?;
        Ok(Lock::new(Election::new(self.driver.clone(), name)))
    }

    /// What is known of the servers. It waits for none of them.
    ///
    /// # Errors
    /// [`Error::Closed`] once the client has stopped.
    pub async fn status(&self) -> Result<Status, Error> {
        self.driver.ask(Command::Status).await
    }

    /// Changes the servers while terms go on. `docs/redis.md` has the steps.
    ///
    /// One server may join, and one may leave. A server that leaves counts until it has been stopped.
    /// Any number may get a new login, or a new address that leads to the same server.
    ///
    /// # Errors
    /// [`Error::Invalid`] when the change is unsafe, is not safe yet, or names a new server that
    /// cannot vote. The old list then stays. [`Error::Closed`] once the client has stopped.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub async fn set_servers(
        &self,
        servers: impl IntoIterator<Item = Endpoint>,
    ) -> Result<(), Error> {
        let (servers, prefix): (Vec<_>, _) = (servers.into_iter().collect(), self.driver.prefix());
        server_list::check(&servers, prefix)?;
        let in_use = self.driver.ask(Command::Endpoints).await?;
        let timing = Timing { lease: self.lease() };
        let examine = async |voter: Voter| {
            if in_use.iter().any(|old| old.is_same(&voter.endpoint)) {
                return Ok(Wanted { voter, run_id: None });
            }
            match check::run_id_if_fit(&voter, timing).await {
                Ok(run_id) => Ok(Wanted { voter, run_id: Some(run_id) }),
                Err(problem) => Err(Error::invalid(format!("{voter} cannot vote: {problem}"))),
            }
        };
        let voters = Voter::all(&servers, prefix, timing.reply_timeout());
        let wanted = try_join_all(voters.into_iter().map(examine)).await?;
        self.driver.ask(|reply| Command::ChangeList(wanted, reply)).await?.map_err(Error::Invalid)
    }

    /// Gives back votes, waits up to a second for releases on their way, and disconnects.
    ///
    /// A [`Leadership`](crate::Leadership) that is still held is not released, because its work
    /// may still run. It ends, and others wait out its lease.
    pub async fn shutdown(&self) {
        self.driver.send(Command::Shutdown);
        self.closed().await;
    }

    /// Returns once the client has stopped: after [`shutdown`](Self::shutdown), or a panic in it.
    pub async fn closed(&self) {
        self.driver.closed().await;
    }
}

/// A [`Client`]'s settings. Each method checks its own, so that the caller can name the place.
#[derive(Clone, Debug)]
pub struct ClientBuilder {
    pub(crate) settings: Settings,
}

impl ClientBuilder {
    /// The independent servers that vote. Every candidate must list the same ones.
    ///
    /// # Errors
    /// With none, more than 9, one of them twice, or a user without a password.
    pub fn servers(mut self, servers: impl IntoIterator<Item = Endpoint>) -> Result<Self, Error> {
        self.settings.servers = servers.into_iter().collect();
        server_list::check(&self.settings.servers, &self.settings.prefix)?;
        Ok(self)
    }

    /// What every key and channel starts with.
    ///
    /// # Errors
    /// As [`Client::election`], and for a `{` when a server is a Cluster.
    pub fn prefix(mut self, prefix: &str) -> Result<Self, Error> {
        limits::check_name("prefix", prefix)?;
        server_list::check_prefix(&self.settings.servers, prefix)?;
        self.settings.prefix = prefix.into();
        Ok(self)
    }

    /// How long a term lasts without a renewal, and so how long a crash leaves no leader.
    ///
    /// # Errors
    /// When it is under 500 ms or over 5 minutes.
    pub fn lease(mut self, lease: Duration) -> Result<Self, Error> {
        self.settings.lease = limits::whole_lease(lease)?;
        Ok(self)
    }

    /// The name that other candidates see. Two with the same name still exclude each other.
    ///
    /// # Errors
    /// As [`Client::election`].
    pub fn identity(mut self, identity: &str) -> Result<Self, Error> {
        limits::check_name("identity", identity)?;
        self.settings.identity = identity.into();
        Ok(self)
    }

    /// Calls `report` after each round of renewal, once
    /// [`Leadership::remaining`](crate::Leadership::remaining) shows it. It must not block.
    #[must_use]
    pub fn on_renewal(mut self, report: impl Fn(Renewal) + Send + Sync + 'static) -> Self {
        self.settings.on_renewal = Arc::new(report);
        self
    }

    /// Tries each server as a client would, and says what is wrong with it. It writes no key.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub async fn check(&self) -> Vec<ServerCheck> {
        check::check_servers(&self.settings).await
    }

    /// Reads how one election stands, or all that the servers know. It writes no key.
    ///
    /// # Errors
    /// As [`Election::check_name`].
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub async fn survey(&self, election: Option<&str>) -> Result<Survey, Error> {
        election.map(Election::check_name).transpose()?;
        Ok(survey::take(&self.settings, election).await)
    }

    /// Starts the client. It dials in the background, so any or all servers may be down.
    ///
    /// # Errors
    /// When no server was given.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn build(self) -> Result<Client, Error> {
        limits::check_server_count(self.settings.servers.len())?;
        limits::check_name("identity", &self.settings.identity)?;
        Ok(Client { driver: driver::spawn(self.settings) })
    }
}

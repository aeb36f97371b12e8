//! Rule 17: new connections show that a plain server's address still leads to it, and to it alone.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use redis::aio::MultiplexedConnection;
use redis::{InfoDict, RedisResult};
use tokio::sync::{OnceCell, watch};
use tokio::time::{sleep, timeout};

use super::dial::{Credentials, Socket, Target};
use super::endpoint::Endpoint;
use super::failure::{self, Failure};
use crate::clock;
use crate::protocol::{Instant, Named};

const MOST_ADDRESSES: usize = 16;
const MOVED: &str = "its address now leads to another server";
const SHARED: &str = "its name has several primaries behind it, so candidates could reach \
    different ones; list each server by a name of its own";

/// For one connection, however many elections use it.
pub(super) struct Redial<'a> {
    target: Target<'a>,
    reply_timeout: Duration,
    own: MultiplexedConnection,
    run_id: OnceCell<String>,
    /// Kept, because a CA store takes long to read, and so that TLS can resume.
    credentials: Mutex<Credentials>,
    /// When the newest dial began that reached the server.
    confirmed: watch::Sender<Instant>,
    /// The latest time from which a call needs a dial.
    wanted: watch::Sender<Instant>,
    /// Why the last dial did not reach it.
    problem: Mutex<String>,
}

struct Identification {
    run_id: String,
    is_primary: bool,
    /// Whether it has, had or was a replica, which could be promoted in its place.
    is_replicated: bool,
}

async fn identify(redis: &mut MultiplexedConnection) -> RedisResult<Identification> {
    let info: InfoDict =
        redis::cmd("INFO").arg("server").arg("replication").query_async(redis).await?;
    let field = |name| info.get::<String>(name).unwrap_or_default();
    Ok(Identification {
        run_id: field("run_id"),
        is_primary: field("role") == "master",
        is_replicated: field("repl_backlog_active") != "0",
    })
}

impl<'a> Redial<'a> {
    pub(super) fn new(endpoint: &'a Endpoint, socket: &Socket, reply_timeout: Duration) -> Self {
        Self {
            target: Target { database: 0, ..Target::of(endpoint, &endpoint.address) },
            reply_timeout,
            own: socket.redis.clone(),
            run_id: OnceCell::new(),
            credentials: Mutex::new(socket.credentials.clone()),
            confirmed: watch::Sender::new(socket.dialled_at),
            wanted: watch::Sender::default(),
            problem: Mutex::new(failure::TIMED_OUT.to_owned()),
        }
    }

    /// Returns once the address leads elsewhere. Dials overlap, so one that hangs costs nothing.
    pub(super) async fn run(&self, interval: Duration) -> String {
        let (mut began_at, mut dials) = (*self.confirmed.borrow(), FuturesUnordered::new());
        let mut wanted = self.wanted.subscribe();
        loop {
            let pause = (began_at + interval).since(clock::instant());
            tokio::select! {
                _ = timeout(pause, wanted.wait_for(|since| *since > began_at).map(drop)) => {
                    began_at = clock::instant();
                    dials.push(self.dial(&self.confirmed));
                }
                Some(dialled) = dials.next() => {
                    if let Err(reason) = dialled {
                        return reason;
                    }
                }
            }
        }
    }

    /// Waits for a dial that began at `since` or later, and has one begin if none has.
    pub(super) async fn confirm(&self, since: Instant) -> Result<Named, String> {
        let mut confirmed = self.confirmed.subscribe();
        if *confirmed.borrow() < since {
            self.wanted.send_modify(|wanted| *wanted = since.max(*wanted));
        }
        match timeout(self.reply_timeout, confirmed.wait_for(|at| *at >= since)).await {
            Ok(Ok(at)) => Ok(Named { at: *at, since: None }),
            _ => Err(format!("a new connection fails: {}", self.problem.lock().unwrap())),
        }
    }

    /// For a name with several addresses, before its first call.
    pub(super) async fn check_alone(&self) -> Result<(), String> {
        let (sender, mut confirmed) = watch::channel(Instant::default());
        tokio::select! {
            biased;
            dialled = self.dial(&sender) => dialled,
            _ = confirmed.changed() => Ok(()),
        }
    }

    /// Dials each of the name's addresses. It is an error only if that reaches another server.
    async fn dial(&self, confirmed: &watch::Sender<Instant>) -> Result<(), String> {
        let began = clock::instant();
        let confirm = || confirmed.send_modify(|at| *at = began.max(*at));
        // How long a slow resolver, or an address that is silent, may hold up the rest.
        let patience = self.reply_timeout / 8;
        let mut lookup = pin!(self.target.resolve());
        let resolved = match timeout(patience, &mut lookup).await {
            Ok(resolved) => resolved,
            Err(_) => {
                self.unless_replicated(confirm).await;
                lookup.await
            }
        };
        let addresses = match resolved {
            Ok(addresses) => addresses,
            Err(error) => {
                *self.problem.lock().unwrap() = failure::describe(&error.into(), None);
                self.unless_replicated(confirm).await;
                return Ok(());
            }
        };
        let own = async || identify(&mut self.own.clone()).await.map(|it| it.run_id);
        // If our own connection has failed, its link learns why.
        let Ok(run_id) = self.run_id.get_or_try_init(own).await else { return Ok(()) };

        let dials = addresses.iter().take(MOST_ADDRESSES).map(|address| self.identify_at(*address));
        let (mut dials, mut waited) = (FuturesUnordered::from_iter(dials), pin!(sleep(patience)));
        let (mut is_reached, mut is_refused) = (false, false);
        while !dials.is_empty() {
            tokio::select! {
                Some(found) = dials.next() => match found {
                    Ok(found) if found.run_id == *run_id => is_reached = true,
                    Ok(_) if addresses.len() == 1 => return Err(MOVED.to_owned()),
                    Ok(found) if found.is_primary => return Err(SHARED.to_owned()),
                    Ok(_) => *self.problem.lock().unwrap() = MOVED.to_owned(),
                    Err(Failure { problem, is_reachable, .. }) => {
                        *self.problem.lock().unwrap() = problem;
                        is_refused |= is_reachable;
                    }
                },
                () = &mut waited, if is_reached => {
                    confirm();
                    waited.set(sleep(Duration::MAX));
                }
            }
        }
        if is_reached {
            confirm();
        } else if is_refused {
            self.unless_replicated(confirm).await;
        }
        Ok(())
    }

    /// A resolver that is down, or a login that has expired, says nothing of where the address leads.
    /// That costs the vote only of a server that could have failed over.
    async fn unless_replicated(&self, confirm: impl Fn()) {
        if identify(&mut self.own.clone()).await.is_ok_and(|it| !it.is_replicated) {
            confirm();
        }
    }

    async fn identify_at(&self, address: SocketAddr) -> Result<Identification, Failure> {
        let try_with = async |credentials: Credentials| {
            let mut socket =
                self.target.dial_among(&[address], credentials, self.reply_timeout).await?;
            let found = identify(&mut socket.redis).await;
            found.map_err(|error| Failure::after(&error, socket.describe_dial(&error)))
        };
        let kept = self.credentials.lock().unwrap().clone();
        match try_with(kept).await {
            Err(failure) if failure.is_reachable || self.target.endpoint.tls.is_some() => {
                // They may have been rotated.
                let fresh = self.target.credentials().await.map_err(Failure::reachable)?;
                self.credentials.lock().unwrap().clone_from(&fresh);
                try_with(fresh).await
            }
            tried => tried,
        }
    }
}

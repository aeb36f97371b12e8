//! What every long-running subcommand has: an election client, and usually an HTTP server.

pub mod candidate;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::anyhow;
use axum::Router;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redleader::{Client, ClientBuilder};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::info;

use crate::config::error::UsageError;
use crate::config::layer::{self, Layer};
use crate::config::reload::Reload;
use crate::config::settings;
use crate::http::listener::{self, Server};
use crate::http::metrics::Metrics;
use crate::http::routes::routes;
use crate::http::status_source::StatusSource;

/// A client's settings, and where its servers can change.
pub struct Servers {
    client: ClientBuilder,
    reload: Reload,
}

impl Servers {
    pub fn of(layer: &Layer) -> Result<Self, UsageError> {
        Ok(Self { client: settings::client(layer)?, reload: Reload::new(layer) })
    }
}

pub struct Daemon {
    pub client: Client,
    /// The servers, as the settings now list them.
    pub servers: watch::Receiver<Vec<layer::Server>>,
    _reload: JoinSet<()>,
    metrics: Metrics,
    listener: Option<TcpListener>,
    listening: Vec<Server>,
}

impl Daemon {
    pub fn connect(
        Servers { client, reload }: Servers,
        listen: Option<&[SocketAddr]>,
    ) -> anyhow::Result<Self> {
        let listener = listen.map(|it| listener::bind(it, "--listen")).transpose()?;
        let address = listener.as_ref().map(TcpListener::local_addr).transpose()?;
        let metrics = Metrics::new();
        let client = client.on_renewal(metrics.renewal_reporter()).build()?;
        let (version, identity) = (env!("CARGO_PKG_VERSION"), client.identity());
        info!(version, identity, address = address.map(tracing::field::display), "started");
        let (servers, refused) = (reload.servers.subscribe(), metrics.list_refused.clone());
        let reload = reload.run(client.clone(), move |is_refused| refused.set(is_refused.into()));
        let _reload = JoinSet::from_iter([reload]);
        Ok(Self { client, servers, _reload, metrics, listener, listening: Vec::new() })
    }

    /// Does nothing without an address.
    pub fn serve(&mut self, source: Arc<dyn StatusSource>) -> anyhow::Result<()> {
        if let Some(listener) = self.listener.take() {
            let routes = self.routes(source);
            self.add_server(Server::start(listener, routes, None)?);
        }
        Ok(())
    }

    pub fn routes(&self, source: Arc<dyn StatusSource>) -> Router {
        routes(self.client.clone(), source, self.metrics.clone())
    }

    /// Its death is the daemon's, and it stops with the daemon.
    pub fn add_server(&mut self, server: Server) {
        self.listening.push(server);
    }

    /// Returns only when a part has died.
    pub async fn death(&mut self) -> anyhow::Error {
        let mut deaths = FuturesUnordered::from_iter(self.listening.iter_mut().map(Server::death));
        tokio::select! {
            () = self.client.closed() => anyhow!("the election client died"),
            Some(failure) = deaths.next() => failure,
        }
    }

    /// The client goes first, so that long polls get a last answer.
    pub async fn stop(self) {
        self.client.shutdown().await;
        for server in self.listening {
            server.stop().await;
        }
    }
}

/// Returns on SIGTERM or SIGINT. It listens from this call on.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

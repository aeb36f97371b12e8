//! What every long-running subcommand has: an election client, and usually an HTTP server.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::anyhow;
use redleader::{Client, ClientBuilder, Renewal};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tracing::info;

use crate::server::listener::{self, Server};
use crate::server::metrics::Metrics;
use crate::server::routes::routes;
use crate::server::status_source::StatusSource;

pub struct Daemon {
    pub client: Client,
    /// Told of each round of renewal.
    pub renewed: Arc<Notify>,
    metrics: Metrics,
    listener: Option<TcpListener>,
    server: Option<Server>,
}

impl Daemon {
    pub fn connect(client: ClientBuilder, listen: Option<&[SocketAddr]>) -> anyhow::Result<Self> {
        let listener = listen.map(listener::bind).transpose()?;
        let address = listener.as_ref().map(TcpListener::local_addr).transpose()?;
        let (metrics, renewed) = (Metrics::new(), Arc::new(Notify::new()));
        let (count, notify) = (metrics.renewal_reporter(), renewed.clone());
        let report = move |renewal: Renewal| {
            count(renewal);
            notify.notify_one();
        };
        let client = client.on_renewal(report).build()?;
        let (version, identity) = (env!("CARGO_PKG_VERSION"), client.identity());
        info!(version, identity, address = address.map(tracing::field::display), "started");
        Ok(Self { client, renewed, metrics, listener, server: None })
    }

    /// Does nothing without an address.
    pub fn serve(&mut self, source: Arc<dyn StatusSource>) -> anyhow::Result<()> {
        if let Some(listener) = self.listener.take() {
            let routes = routes(self.client.clone(), source, self.metrics.clone());
            self.server = Some(Server::start(listener, routes)?);
        }
        Ok(())
    }

    /// Returns only when a part has died.
    pub async fn death(&mut self) -> anyhow::Error {
        let server = async { Some(self.server.as_mut()?.death().await) };
        tokio::select! {
            () = self.client.closed() => anyhow!("the election client died"),
            Some(failure) = server => failure,
        }
    }

    /// The client goes first, so that long polls get a last answer.
    pub async fn stop(self) {
        self.client.shutdown().await;
        if let Some(server) = self.server {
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

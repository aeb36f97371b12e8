//! The HTTP server. It has its own thread and a bounded number of connections, so that its clients
//! take neither time nor file descriptors from the election.

use std::collections::VecDeque;
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use anyhow::{Context, anyhow};
use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, getrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;

const MAX_CONNECTIONS: u64 = 256;
/// Each wait for a lock takes one, and so may each holder's renewals.
const MAX_APP_CONNECTIONS: u64 = 4096;
const MAX_REQUEST_BYTES: usize = 32 * 1024;
/// How long a shutdown waits for answers on their way.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(200);

/// Takes the first address that can be bound.
pub fn bind(addresses: &[SocketAddr], flag: &str) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(addresses)
        .with_context(|| format!("cannot listen on {}; see {flag}", addresses[0]))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

pub struct Server {
    stop: oneshot::Sender<()>,
    /// Closes when it has ended.
    running: oneshot::Sender<()>,
}

impl Server {
    /// For a port that others can reach.
    pub fn start(
        listener: TcpListener,
        routes: Router,
        tls: Option<TlsAcceptor>,
    ) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (server, serving) = {
            let _context = runtime.enter();
            Self::new(listener, routes, tls, MAX_CONNECTIONS)?
        };
        std::thread::Builder::new()
            .name("http".to_owned())
            .spawn(move || runtime.block_on(serving))?;
        Ok(server)
    }

    /// For the election's own app. It shares this thread, which spares each request two wake-ups.
    pub fn start_for_app(listener: TcpListener, routes: Router) -> anyhow::Result<Self> {
        let (server, serving) = Self::new(listener, routes, None, MAX_APP_CONNECTIONS)?;
        tokio::spawn(serving);
        Ok(server)
    }

    fn new(
        listener: TcpListener,
        routes: Router,
        tls: Option<TlsAcceptor>,
        max_connections: u64,
    ) -> anyhow::Result<(Self, impl Future<Output = ()>)> {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let ((stop, stopped), (running, is_running)) = (oneshot::channel(), oneshot::channel());
        let serving = async move {
            let _is_running = is_running;
            serve(listener, routes, tls, max_connections, stopped).await;
        };
        Ok((Self { stop, running }, serving))
    }

    pub async fn death(&mut self) -> anyhow::Error {
        self.running.closed().await;
        anyhow!("the HTTP server died")
    }

    pub async fn stop(mut self) {
        drop(self.stop);
        self.running.closed().await;
    }
}

async fn serve(
    mut listener: tokio::net::TcpListener,
    routes: Router,
    tls: Option<TlsAcceptor>,
    max_connections: u64,
    mut stopped: oneshot::Receiver<()>,
) {
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let limit = max_connections.min(descriptors / 4);
    let mut connections = VecDeque::<JoinHandle<_>>::new();
    let shutdown = GracefulShutdown::new();
    loop {
        let (stream, _) = tokio::select! {
            accepted = Listener::accept(&mut listener) => accepted,
            _ = &mut stopped => break,
        };
        connections.retain(|connection| !connection.is_finished());
        // The oldest makes room. Refusing the newest would let idle clients fail a probe.
        if connections.len() as u64 >= limit
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
            let _ = oldest.await;
        }
        // Nagle's algorithm would hold an answer back until the handshake's last record is acknowledged.
        let _ = stream.set_nodelay(true);
        let (routes, tls, watcher) = (routes.clone(), tls.clone(), shutdown.watcher());
        connections.push_back(tokio::spawn(async move {
            match tls {
                Some(tls) => answer(tls.accept(stream).await.ok()?, routes, watcher).await,
                None => answer(stream, routes, watcher).await,
            }
        }));
    }
    let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, shutdown.shutdown()).await;
}

async fn answer(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    routes: Router,
    shutdown: Watcher,
) -> Option<()> {
    let connection = http1::Builder::new()
        .max_buf_size(MAX_REQUEST_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    shutdown.watch(connection).await.ok()
}

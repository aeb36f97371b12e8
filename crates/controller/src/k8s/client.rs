//! Finds the cluster, and makes the client for its API server.

use std::net::IpAddr;
use std::time::Duration;

use hyper::Uri;
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::{ClientBuilder, ConfigExt};
use kube::config::KubeConfigOptions;
use tower::BoxError;
use tower::util::MapErrLayer;
use tracing::info;

use super::error::root_cause;
use crate::plan::site::delay::REQUEST_TIMEOUT;

/// Ends a first list that hangs. It is longer than a watch, which may be silent throughout.
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// The way to one cluster's API server.
pub struct Cluster(pub(crate) kube::Client);

/// A kubeconfig that is missing or cannot be used.
#[derive(Debug)]
pub struct ClusterError {
    /// What failed, and the remedy.
    pub what: &'static str,
    /// The first line of kube's error.
    pub cause: String,
    /// Whether nothing names a cluster at all.
    pub is_missing: bool,
}

impl Cluster {
    /// From `KUBECONFIG`, else `~/.kube/config`, else the pod's ServiceAccount.
    pub async fn find() -> Result<Self, ClusterError> {
        connect().await.map(Self)
    }
}

async fn connect() -> Result<kube::Client, ClusterError> {
    // Only first lines: the parser goes on to quote the file, credentials and all.
    let refuse = |what: &'static str, error: &dyn std::error::Error| {
        let cause = error.to_string();
        let cause = cause.lines().next().unwrap_or_default();
        ClusterError { what, cause: cause.to_owned(), is_missing: false }
    };
    // `infer` would turn from a broken KUBECONFIG to the pod's own cluster.
    let mut config = if std::env::var_os("KUBECONFIG").is_some_and(|path| !path.is_empty()) {
        Config::from_kubeconfig(&KubeConfigOptions::default()).await.map_err(|error| {
            refuse("cannot find the cluster; set KUBECONFIG to valid files that all exist", &error)
        })?
    } else {
        Config::infer().await.map_err(|error| ClusterError {
            is_missing: std::env::home_dir().is_none_or(|home| !home.join(".kube/config").exists()),
            ..refuse("cannot find the cluster; set KUBECONFIG, or run in a pod", &error)
        })?
    };
    // A fenced write is planned again, never repeated.
    config.default_retry = false;
    config.connect_timeout = Some(REQUEST_TIMEOUT);
    (config.read_timeout, config.reset_reader_on_write) = (Some(READ_TIMEOUT), true);
    config
        .proxy_url
        .take_if(|proxy| is_from_environment(proxy) && is_loopback(&config.cluster_url));
    let client = match config.proxy_url.clone() {
        Some(proxy) => through(&proxy, config),
        None => without_nagle(&config),
    };
    client.map_err(|error| refuse("cannot use the kubeconfig's login, CA or proxy", &error))
}

fn is_from_environment(proxy: &Uri) -> bool {
    let names_it =
        |name| std::env::var(name).is_ok_and(|it| it.parse().ok().as_ref() == Some(proxy));
    names_it("HTTPS_PROXY") || names_it("https_proxy")
}

/// kubectl reaches such a server directly, whatever the environment says.
fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Only kube's own client can tunnel through a proxy. Each of its failures names that proxy.
fn through(proxy: &Uri, config: Config) -> kube::Result<kube::Client> {
    let address = proxy.authority().and_then(|it| it.as_str().rsplit('@').next());
    let proxy = address.unwrap_or_default().to_owned();
    info!(proxy, "reaching the API server through a proxy");
    let name_it = move |error: BoxError| {
        let cause = root_cause(&*error);
        let origin = "HTTPS_PROXY or the kubeconfig's proxy-url";
        BoxError::from(format!("through the proxy {proxy}, which {origin} names: {cause}"))
    };
    Ok(ClientBuilder::try_from(config)?.with_layer(&MapErrLayer::new(name_it)).build())
}

/// kube's own client leaves Nagle's algorithm on, and has no setting for it. The first request on a
/// resumed TLS session then waits 40 ms for a delayed ACK, and most failovers open a connection.
fn without_nagle(config: &Config) -> kube::Result<kube::Client> {
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    tcp.enforce_http(false);
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(tcp)?);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_reset_reader_on_write(config.reset_reader_on_write);
    let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(connector);
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(kube::Client::new(service, &config.default_namespace))
}

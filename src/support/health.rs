//! Asks a `--health-url`.

use std::time::Duration;

use axum::body::Body;
use axum::http::Uri;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use tokio::time::{sleep, timeout};

pub struct Health {
    url: Uri,
    /// How long the work may go without a healthy answer.
    timeout: Duration,
    client: Client<HttpConnector, Body>,
}

impl Health {
    pub fn new(url: Uri, timeout: Duration) -> Self {
        // A new connection each time: an old one can outlive a listener that has died.
        let client = Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build_http();
        Self { url, timeout, client }
    }

    /// It asks at once, and reports each failure.
    pub async fn until_healthy(&self, mut report: impl FnMut(String)) {
        while let Err(error) = self.probe().await {
            report(format!("{error:#}"));
            self.pause().await;
        }
    }

    /// Returns what is wrong, at the first answer that is not healthy.
    pub async fn first_failure(&self) -> String {
        loop {
            self.pause().await;
            if let Err(error) = self.probe().await {
                return format!("{error:#}");
            }
        }
    }

    /// Returns what was last wrong, once the work has been unhealthy for too long.
    pub async fn failure(&self) -> String {
        loop {
            let mut problem = String::new();
            let until_healthy = async {
                self.pause().await;
                self.until_healthy(|last| problem = last).await;
            };
            if timeout(self.timeout, until_healthy).await.is_err() {
                return problem;
            }
        }
    }

    async fn pause(&self) {
        sleep((self.timeout / 10).min(Duration::from_secs(1))).await;
    }

    /// As the kubelet does, it takes a redirect for health.
    async fn probe(&self) -> anyhow::Result<()> {
        // A third, so that one request that hangs is not the end.
        let response = timeout(self.timeout / 3, self.client.get(self.url.clone())).await;
        let status = response.map_err(|_| anyhow::anyhow!("it did not answer"))??.status();
        anyhow::ensure!(status.is_success() || status.is_redirection(), "it answered {status}");
        Ok(())
    }
}

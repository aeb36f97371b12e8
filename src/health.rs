//! `--health-url`.

use std::time::Duration;

use axum::body::Body;
use axum::http::Uri;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use tokio::time::{sleep, timeout};

pub struct Health {
    pub url: Uri,
    /// How long the command may go without a healthy answer.
    pub timeout: Duration,
}

impl Health {
    /// Returns what was last wrong, once the command has been unhealthy for too long.
    pub async fn failure(&self) -> String {
        // A new connection each time: an old one can outlive a listener that has died.
        let client = Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build_http();
        let pause = (self.timeout / 10).min(Duration::from_secs(1));
        loop {
            let mut problem = String::new();
            let until_healthy = async {
                loop {
                    sleep(pause).await;
                    match self.probe(&client).await {
                        Ok(()) => return,
                        Err(error) => problem = format!("{error:#}"),
                    }
                }
            };
            if timeout(self.timeout, until_healthy).await.is_err() {
                return problem;
            }
        }
    }

    /// As the kubelet does, it takes a redirect for health.
    async fn probe(&self, client: &Client<HttpConnector, Body>) -> anyhow::Result<()> {
        // A third, so that one request that hangs is not the end.
        let response = timeout(self.timeout / 3, client.get(self.url.clone())).await;
        let status = response.map_err(|_| anyhow::anyhow!("it did not answer"))??.status();
        anyhow::ensure!(status.is_success() || status.is_redirection(), "it answered {status}");
        Ok(())
    }
}

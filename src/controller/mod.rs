//! `redleader controller`: its start and its stop. `redleader_controller` does the work.

mod status_source;
mod webhook;

use std::net::{IpAddr, SocketAddr};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use redleader_controller::{Cluster, Controller, Scope, Topology, WebhookAddress};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing::info;

use crate::config::error::UsageError;
use crate::daemon::{Daemon, Servers, stop_signal};
use status_source::{Source, gap_histogram};

pub async fn run(
    servers: Servers,
    listen: Vec<SocketAddr>,
    scope: Scope,
    topology: Topology,
    webhook: Option<WebhookAddress>,
    guard: Option<(String, IpAddr)>,
) -> anyhow::Result<ExitCode> {
    let stop = stop_signal()?;
    // Each probe that hangs holds a descriptor, and some runtimes start us with only 1,024.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let cluster = Cluster::find().await.map_err(|error| UsageError::at(error.what, error.cause))?;
    let webhook = webhook.map(|it| anyhow::Ok((webhook::bind(&it, &listen)?, it))).transpose()?;
    let guarding = guard.map(|(image, ip)| webhook::bind_for_guards(image, ip)).transpose()?;
    let mut daemon = Daemon::connect(servers, Some(&listen))?;
    let gaps = gap_histogram();
    let on_gap = {
        let gaps = gaps.clone();
        move |gap: Duration| gaps.observe(gap.as_secs_f64())
    };
    let mut controller =
        Controller::start(daemon.client.clone(), cluster, &scope, topology, on_gap);
    if let Some((listener, address)) = webhook {
        daemon.add_server(webhook::serve(
            listener,
            controller.start_webhook(address, &scope, guarding)?,
        )?);
    }
    daemon.serve(Arc::new(Source { monitor: controller.monitor(), gaps }))?;
    let result = tokio::select! {
        () = stop => Ok(ExitCode::SUCCESS),
        failure = controller.run() => Err(failure),
        failure = daemon.death() => Err(failure),
    };
    info!("stopping, and releasing any election that is held");
    controller.stop().await;
    daemon.stop().await;
    result
}

//! `redleader sidecar`: holds an election, locks and ticks for an app that asks over HTTP.

mod api;
mod elector;
mod silence;
mod source;
mod stopping;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;

use futures_util::future::OptionFuture;
use tracing::info;

use crate::config::candidate::CandidateSettings;
use crate::daemon::{Daemon, Servers, stop_signal};
use crate::http::listener;
use crate::support::health::Health;
use api::Api;
use elector::Elector;
use source::Source;
use stopping::Stopping;

pub struct Settings {
    pub election: Option<(CandidateSettings, Option<Health>)>,
    pub api: Option<Vec<SocketAddr>>,
    pub listen: Vec<SocketAddr>,
}

pub async fn run(servers: Servers, settings: Settings) -> anyhow::Result<ExitCode> {
    let (signal, stopping) = (stop_signal()?, Stopping::default());
    let api_listener = settings.api.map(|it| listener::bind(&it, "--api")).transpose()?;
    let mut daemon = Daemon::connect(servers, Some(&settings.listen))?;
    let client = daemon.client.clone();
    let elector = (settings.election)
        .map(|(candidate, health)| Elector::new(&client, &candidate, health, &stopping))
        .transpose()?
        .map(Arc::new);
    let api = api_listener.is_some().then(|| Api::new(&client, elector.clone(), &stopping));
    let source = Arc::new(Source { elector: elector.clone(), api: api.clone() });
    daemon.serve(source.clone())?;
    if let Some((api, listener)) = api.clone().zip(api_listener) {
        daemon.add_server(api::serve(listener, api, daemon.routes(source))?);
    }
    let stop = async {
        let result = tokio::select! {
            () = signal => Ok(ExitCode::SUCCESS),
            failure = daemon.death() => Err(failure),
        };
        info!("stopping, once all that was promised has ended or is given back");
        stopping.begin();
        OptionFuture::from(api.as_deref().map(Api::drain)).await;
        result
    };
    let (result, _) = tokio::join!(stop, OptionFuture::from(elector.as_deref().map(Elector::run)));
    daemon.stop().await;
    result
}

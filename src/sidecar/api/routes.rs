//! The API's listener and its routes.

use std::net::TcpListener;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::middleware::map_request;
use axum::routing::post;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing::info;

use super::refusal::Refusal;
use super::state::Api;
use super::{local_only, locks, request, ticks};
use crate::http::listener::Server;
use crate::http::query;

/// It has the `public` routes too, so that an app needs one address.
pub fn serve(listener: TcpListener, api: Arc<Api>, public: Router) -> anyhow::Result<Server> {
    // The usual soft limit of 1,024 would leave room for 256 connections.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let routes = Router::new()
        .route("/locks/{*path}", post(locks::take).put(locks::renew).delete(locks::release))
        .route("/ticks/{*name}", post(ticks::claim))
        .route("/resign", post(resign))
        .with_state(api)
        .merge(public)
        .fallback(async || {
            let routes = "expected /locks/NAME, /ticks/NAME, /leader or /resign";
            Refusal::new(StatusCode::NOT_FOUND, routes)
        })
        .layer(map_request(local_only::check));
    info!(address = %listener.local_addr()?, "serving locks and ticks");
    Server::start_for_app(listener, routes)
}

async fn resign(State(api): State<Arc<Api>>, uri: Uri) -> Result<StatusCode, Refusal> {
    let holder = request::parameter(&uri, "holder", query::holder)?;
    let elector = api.elector.as_ref();
    let elector = elector.ok_or(Refusal::new(StatusCode::NOT_FOUND, "it has no --election"))?;
    elector.app.promises.resign(&holder.unwrap_or_default());
    Ok(StatusCode::NO_CONTENT)
}

//! The admission webhook's server, and the socket of the guards that it adds.

use std::net::{IpAddr, SocketAddr, TcpListener, ToSocketAddrs, UdpSocket};
use std::sync::Arc;

use anyhow::Context;
use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use axum::{Json, Router};
use redleader_controller::{Admission, Guarding, WebhookAddress, permit};
use serde_json::Value;

use crate::http::listener::{self, Server};

/// A review has two versions of an object, and etcd takes 1.5 MiB for one.
const MAX_REVIEW_BYTES: usize = 4 * 1024 * 1024;

/// Behind a Service, it listens on the same interfaces as the routes.
pub fn bind(address: &WebhookAddress, routes: &[SocketAddr]) -> anyhow::Result<TcpListener> {
    match address {
        WebhookAddress::Url { host, port } => {
            let found = (&**host, *port).to_socket_addrs();
            let found =
                found.with_context(|| format!("cannot resolve {host}; see --webhook-url"))?;
            listener::bind(&Vec::from_iter(found), "--webhook-url")
        }
        WebhookAddress::Service { .. } => {
            let beside = |it: &SocketAddr| SocketAddr::new(it.ip(), WebhookAddress::SERVICE_PORT);
            listener::bind(&Vec::from_iter(routes.iter().map(beside)), "--webhook-service")
        }
    }
}

pub fn bind_for_guards(image: String, ip: IpAddr) -> anyhow::Result<Guarding> {
    let address = SocketAddr::new(ip, permit::PORT);
    let socket = UdpSocket::bind(address)
        .with_context(|| format!("cannot listen on UDP {address}; see --guard-ip"))?;
    Ok(Guarding { image, socket })
}

pub fn serve(listener: TcpListener, admission: Admission) -> anyhow::Result<Server> {
    let tls = admission.tls.clone().into();
    let review = async |State(admission): State<Arc<Admission>>, Json(review): Json<Value>| {
        Json(admission.review(&review))
    };
    let routes =
        Router::new().route("/", post(review)).layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES));
    Server::start(listener, routes.with_state(Arc::new(admission)), Some(tls))
}

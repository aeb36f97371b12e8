//! One probe, judged as the kubelet judges it. It goes to the pod's own address and nowhere else.

use std::net::SocketAddr;

use anyhow::ensure;
use futures_util::future::try_join_all;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::Request;
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper::header::{ACCEPT, CONNECTION, HOST, HeaderName, HeaderValue, USER_AGENT};
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::tls;
use crate::objects::pod::Pod;
use crate::objects::probe::HttpGet;

/// As much of a body as the kubelet reads. A server may log an error if it is cut off sooner.
const MAX_BODY_BYTES: usize = 10 * 1024;
const MAX_HEAD_BYTES: usize = 32 * 1024;
const NOT_IN_A_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');
/// Servers that exempt the kubelet's probes from logs or logins know them by this start.
const AGENT: &str = "kube-probe/redleader";

/// Every probe of the pod must pass.
pub async fn probe_pod(pod: &Pod) -> anyhow::Result<()> {
    let Some((ip, probes)) = pod.probe_target() else { return Ok(()) };
    let sent = probes.iter().map(|probe| send(SocketAddr::new(ip, probe.port), probe.get.as_ref()));
    try_join_all(sent).await.map(drop)
}

/// On a new connection each time: an old one can outlive a listener that has died.
async fn send(address: SocketAddr, get: Option<&HttpGet>) -> anyhow::Result<()> {
    let stream = TcpStream::connect(address).await?;
    let Some(get) = get else { return Ok(()) };
    let request = request(address, get)?;
    if get.is_tls {
        // Boxed, or every probe would pay for the size of this one.
        Box::pin(async { exchange(tls::connect(address.ip(), stream).await?, request).await }).await
    } else {
        exchange(stream, request).await
    }
}

fn request(address: SocketAddr, get: &HttpGet) -> anyhow::Result<Request<Empty<Bytes>>> {
    let path = utf8_percent_encode(get.path.strip_prefix('/').unwrap_or(&get.path), NOT_IN_A_PATH);
    let mut request = Request::get(format!("/{path}")).body(Empty::new())?;
    let headers = request.headers_mut();
    for (name, value) in &get.headers {
        headers.append(HeaderName::try_from(name)?, HeaderValue::from_bytes(value.as_bytes())?);
    }
    headers.entry(HOST).or_insert(address.to_string().try_into()?);
    headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));
    headers.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
    headers.insert(CONNECTION, HeaderValue::from_static("close"));
    Ok(request)
}

/// A redirect passes, and is not followed.
async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Empty<Bytes>>,
) -> anyhow::Result<()> {
    let mut builder = http1::Builder::new();
    let handshake = builder.max_buf_size(MAX_HEAD_BYTES).handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await?;
    let status = async move {
        let response = sender.send_request(request).await?;
        let status = response.status();
        let _ = Limited::new(response.into_body(), MAX_BODY_BYTES).collect().await;
        hyper::Result::Ok(status)
    };
    let status = tokio::join!(status, connection).0?;
    ensure!(status.is_success() || status.is_redirection(), "it answered {}", status.as_u16());
    Ok(())
}

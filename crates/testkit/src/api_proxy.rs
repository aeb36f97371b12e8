//! A proxy between a controller and the API server, which can intercept requests, and stall,
//! expire or refuse watches.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;

use crate::cluster::plain_kubeconfig;
use crate::wait::{soon, until};

#[derive(Clone, Debug)]
pub struct Call {
    pub method: Method,
    pub uri: String,
    pub body: String,
}

impl Call {
    pub fn sets_role(&self, role: &str) -> bool {
        self.method == Method::PATCH
            && self.body.contains(&format!(r#""redleader.io/role":"{role}""#))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intercept {
    /// The API server gets the request late, even if the controller has given up on it.
    Request,
    /// The request runs, and the controller hears of it late.
    Response,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Watches {
    #[default]
    Flow,
    /// Watches of this resource stay open and show nothing.
    Stalled(&'static str),
    /// Open watches end with 410 Gone, and nothing can be listed or watched.
    Expired,
    /// Open watches end, and new ones get this status. So do lists, if it says so.
    Refused { status: u16, lists_too: bool },
}

struct Interceptor {
    matches: Box<dyn Fn(&Call) -> bool + Send>,
    intercept: Intercept,
    caught: oneshot::Sender<Intercepted>,
}

/// A request that waits for `let_through`.
pub struct Intercepted {
    resume: oneshot::Sender<()>,
    status: oneshot::Receiver<u16>,
}

impl Intercepted {
    /// Returns the API server's status for it.
    pub async fn let_through(self) -> u16 {
        self.resume.send(()).unwrap();
        soon("the intercepted request is answered", self.status).await.unwrap()
    }
}

struct Shared {
    upstream: kube::Client,
    interceptors: Mutex<Vec<Interceptor>>,
    calls: Mutex<Vec<Call>>,
    /// Every byte that watches have passed on.
    watched: Mutex<String>,
    watches: watch::Sender<Watches>,
    cut: watch::Sender<bool>,
    unwritable: Mutex<Option<&'static str>>,
    /// Counts the times that every open watch was silenced.
    silencings: AtomicUsize,
}

pub struct ApiProxy {
    pub kubeconfig: NamedTempFile,
    shared: Arc<Shared>,
    _task: JoinSet<()>,
}

impl ApiProxy {
    pub async fn start(upstream: kube::Client) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let kubeconfig = plain_kubeconfig(&listener.local_addr().unwrap().to_string());
        let shared = Arc::new(Shared {
            upstream,
            interceptors: Mutex::default(),
            calls: Mutex::default(),
            watched: Mutex::default(),
            watches: watch::Sender::default(),
            cut: watch::Sender::default(),
            unwritable: Mutex::default(),
            silencings: AtomicUsize::new(0),
        });
        let routes = axum::Router::new().fallback(handle).with_state(shared.clone());
        let mut task = JoinSet::new();
        task.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { kubeconfig, shared, _task: task }
    }

    /// Takes effect at once. The future gives the next request that matches.
    pub fn intercept<F>(
        &self,
        intercept: Intercept,
        matches: F,
    ) -> impl Future<Output = Intercepted> + use<F>
    where
        F: Fn(&Call) -> bool + Send + 'static,
    {
        let (caught, intercepted) = oneshot::channel();
        self.shared.interceptors.lock().unwrap().push(Interceptor {
            matches: Box::new(matches),
            intercept,
            caught,
        });
        async { soon("the request to intercept is sent", intercepted).await.unwrap() }
    }

    pub fn set_watches(&self, watches: Watches) {
        self.shared.watches.send_replace(watches);
    }

    /// Leaves the open watches half-open. New ones work.
    pub fn silence_watches(&self) {
        self.shared.silencings.fetch_add(1, SeqCst);
    }

    /// While it is cut, new requests get 503.
    pub fn set_cut(&self, cut: bool) {
        self.shared.cut.send_replace(cut);
    }

    /// Writes to the object with this name get 503.
    pub fn set_unwritable(&self, name: Option<&'static str>) {
        *self.shared.unwritable.lock().unwrap() = name;
    }

    pub async fn until_watched(&self, resource_version: &str) {
        let needle = format!(r#""resourceVersion":"{resource_version}""#);
        until("a watch has passed the change on", async || {
            self.shared.watched.lock().unwrap().contains(&needle)
        })
        .await;
    }

    pub fn calls(&self) -> Vec<Call> {
        self.shared.calls.lock().unwrap().clone()
    }

    pub fn writes(&self) -> Vec<Call> {
        self.calls().into_iter().filter(|call| call.method != Method::GET).collect()
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let call = Call {
        method: parts.method.clone(),
        uri: parts.uri.to_string(),
        body: String::from_utf8_lossy(&body).into(),
    };
    shared.calls.lock().unwrap().push(call.clone());
    let is_unwritable =
        |name| call.method != Method::GET && call.uri.contains(&format!("/{name}?"));
    if *shared.cut.borrow()
        || shared.unwritable.lock().unwrap().is_some_and(is_unwritable)
        || (*shared.watches.borrow() == Watches::Expired && call.uri.contains("limit="))
    {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    if let Watches::Refused { status, lists_too } = *shared.watches.borrow()
        && (call.uri.contains("watch=true") || (lists_too && call.uri.contains("limit=")))
    {
        return (StatusCode::from_u16(status).unwrap(), format!("refused with {status}"))
            .into_response();
    }
    parts.headers.remove(header::AUTHORIZATION);
    parts.headers.remove(header::HOST);
    let request = Request::from_parts(parts, kube::client::Body::from(body));
    // Its own task, so that it goes on when the controller hangs up.
    let forwarded = tokio::spawn(forward(shared.clone(), call.clone(), request)).await;
    match forwarded.ok().flatten() {
        Some(response) if call.uri.contains("watch=true") => {
            response.map(|body| relay_watch(shared, call, body))
        }
        Some(response) => response,
        None => StatusCode::BAD_GATEWAY.into_response(),
    }
}

async fn forward(
    shared: Arc<Shared>,
    call: Call,
    request: Request<kube::client::Body>,
) -> Option<Response> {
    let send = async { Some(shared.upstream.send(request).await.ok()?.map(Body::new)) };
    let interceptor = {
        let mut interceptors = shared.interceptors.lock().unwrap();
        interceptors
            .iter()
            .position(|interceptor| (interceptor.matches)(&call))
            .map(|index| interceptors.remove(index))
    };
    let Some(interceptor) = interceptor else { return send.await };
    let ((resume, resumed), (report, status)) = (oneshot::channel(), oneshot::channel());
    let wait = async {
        interceptor.caught.send(Intercepted { resume, status }).ok()?;
        resumed.await.ok()
    };
    let response = if interceptor.intercept == Intercept::Request {
        wait.await?;
        send.await?
    } else {
        let response = send.await?;
        wait.await?;
        response
    };
    let _ = report.send(response.status().as_u16());
    Some(response)
}

fn relay_watch(shared: Arc<Shared>, call: Call, body: Body) -> Body {
    let silencings = shared.silencings.load(SeqCst);
    let start = Some((shared, call, body.into_data_stream()));
    Body::from_stream(futures_util::stream::unfold(start, move |state| async move {
        let (shared, call, mut chunks) = state?;
        let (mut watches, mut refusals) = (shared.watches.subscribe(), shared.watches.subscribe());
        let chunk = tokio::select! {
            biased;
            () = async { _ = watches.wait_for(|watches| *watches == Watches::Expired).await } => {
                let status = json!({ "kind": "Status", "status": "Failure", "reason": "Expired", "message": "too old", "code": 410 });
                let line = format!("{}\n", json!({ "type": "ERROR", "object": status }));
                return Some((Ok::<_, Infallible>(Bytes::from(line)), None));
            }
            () = async { _ = refusals.wait_for(|it| matches!(it, Watches::Refused { .. })).await } => return None,
            chunk = chunks.next() => chunk,
        };
        if shared.silencings.load(SeqCst) != silencings {
            std::future::pending::<()>().await;
        }
        let chunk = chunk?.ok()?;
        let flows = |watches: &Watches| !matches!(watches, Watches::Stalled(resource) if call.uri.contains(&format!("/{resource}?")));
        watches.wait_for(flows).await.ok()?;
        shared.watched.lock().unwrap().push_str(&String::from_utf8_lossy(&chunk));
        Some((Ok(chunk), Some((shared, call, chunks))))
    }))
}

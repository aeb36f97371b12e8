//! A stand-in for a pod's program: an HTTP server on a loopback address of its own.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::process::random_loopback_ip;
use crate::wait::soon;

pub const APP_PORT: u16 = 8080;

#[derive(Clone, Debug)]
pub enum Behaviour {
    Answers(u16),
    RedirectsTo(SocketAddr),
    /// As a pod on a dead node does.
    Hangs,
}

#[derive(Default)]
struct Seen {
    connections: usize,
    last_request: String,
}

pub struct App {
    pub address: SocketAddr,
    behaviour: watch::Sender<Behaviour>,
    seen: watch::Sender<Seen>,
    server: Mutex<JoinSet<()>>,
}

impl App {
    pub async fn start() -> Arc<Self> {
        let listener = TcpListener::bind((random_loopback_ip(), APP_PORT)).await.unwrap();
        let address = listener.local_addr().unwrap();
        let (behaviour, seen) =
            (watch::Sender::new(Behaviour::Answers(200)), watch::Sender::default());
        let (mut server, shared) = (JoinSet::new(), (behaviour.subscribe(), seen.clone()));
        server.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(answer(stream, shared.0.borrow().clone(), shared.1.clone()));
            }
        });
        Arc::new(Self { address, behaviour, seen, server: Mutex::new(server) })
    }

    pub fn set(&self, behaviour: Behaviour) {
        self.behaviour.send_replace(behaviour);
    }

    pub fn stop_listening(&self) {
        self.server.lock().unwrap().abort_all();
    }

    pub fn connections(&self) -> usize {
        self.seen.borrow().connections
    }

    pub fn last_request(&self) -> String {
        self.seen.borrow().last_request.clone()
    }

    pub async fn outlast_probes(&self, count: usize) {
        let (target, mut seen) = (self.connections() + count, self.seen.subscribe());
        soon("it has been probed", seen.wait_for(|seen| seen.connections >= target)).await.unwrap();
    }
}

async fn answer(mut stream: TcpStream, behaviour: Behaviour, seen: watch::Sender<Seen>) {
    let mut request = [0; 1024];
    let size = stream.read(&mut request).await.unwrap_or(0);
    seen.send_modify(|seen| {
        seen.connections += 1;
        seen.last_request = String::from_utf8_lossy(&request[..size]).into_owned();
    });
    let head = match behaviour {
        Behaviour::Answers(status) => format!("{status} Status"),
        Behaviour::RedirectsTo(other) => format!("302 Found\r\nlocation: http://{other}/"),
        Behaviour::Hangs => return drop(stream.read(&mut request).await),
    };
    let _ = stream
        .write_all(format!("HTTP/1.1 {head}\r\ncontent-length: 2\r\n\r\nok").as_bytes())
        .await;
}

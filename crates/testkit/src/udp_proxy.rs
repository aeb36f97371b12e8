//! Relays datagrams to one server, until it is cut.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::net::UdpSocket;
use tokio::task::JoinSet;

pub struct UdpProxy {
    pub address: SocketAddr,
    _task: JoinSet<()>,
}

fn bind() -> Arc<UdpSocket> {
    let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_nonblocking(true).unwrap();
    Arc::new(UdpSocket::from_std(socket).unwrap())
}

impl UdpProxy {
    pub fn start(server: SocketAddr, is_cut: Arc<AtomicBool>) -> Self {
        let front = bind();
        let address = front.local_addr().unwrap();
        let relay = async move {
            let (mut backs, mut answers, mut buffer) = (HashMap::new(), JoinSet::new(), [0; 2048]);
            while let Ok((length, client)) = front.recv_from(&mut buffer).await {
                let back = backs.entry(client).or_insert_with(|| {
                    let back = bind();
                    answers.spawn(answer(back.clone(), front.clone(), client, is_cut.clone()));
                    back
                });
                if !is_cut.load(Relaxed) {
                    let _ = back.send_to(&buffer[..length], server).await;
                }
            }
        };
        Self { address, _task: JoinSet::from_iter([relay]) }
    }
}

async fn answer(
    back: Arc<UdpSocket>,
    front: Arc<UdpSocket>,
    client: SocketAddr,
    is_cut: Arc<AtomicBool>,
) {
    let mut buffer = [0; 2048];
    while let Ok(length) = back.recv(&mut buffer).await {
        if !is_cut.load(Relaxed) {
            let _ = front.send_to(&buffer[..length], client).await;
        }
    }
}

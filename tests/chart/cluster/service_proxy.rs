//! A stand-in for kube-proxy, for one port of one Service.

use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

pub struct ServiceProxy {
    pub endpoints: watch::Sender<Vec<SocketAddr>>,
    _task: JoinSet<()>,
}

impl ServiceProxy {
    pub async fn start(address: SocketAddr) -> Self {
        let listener = TcpListener::bind(address).await.unwrap();
        let (endpoints, current) = watch::channel(Vec::<SocketAddr>::new());
        let serve = async move {
            let mut connections = JoinSet::new();
            loop {
                let (mut client, _) = listener.accept().await.unwrap();
                let endpoint = fastrand::choice(current.borrow().clone());
                connections.spawn(async move {
                    let mut server = TcpStream::connect(endpoint?).await.ok()?;
                    tokio::io::copy_bidirectional(&mut client, &mut server).await.ok()
                });
            }
        };
        Self { endpoints, _task: JoinSet::from_iter([serve]) }
    }
}

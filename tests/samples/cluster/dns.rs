//! A stand-in for the cluster's DNS, with one headless Service.

use std::net::{Ipv4Addr, SocketAddr};

use tokio::net::UdpSocket;
use tokio::sync::watch;

const HEADER_BYTES: usize = 12;
const TYPE_A: [u8; 2] = [0, 1];

/// It answers until the runtime ends.
pub async fn serve(name: &str, addresses: watch::Receiver<Vec<Ipv4Addr>>) -> SocketAddr {
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap();
    let label = |label: &str| [&[label.len() as u8], label.as_bytes()].concat();
    let name: Vec<u8> = name.split('.').flat_map(label).chain([0]).collect();
    tokio::spawn(async move {
        let mut query = [0; 512];
        while let Ok((_, client)) = socket.recv_from(&mut query).await {
            let Some(kind) = query[HEADER_BYTES..].strip_prefix(&name[..]) else { continue };
            let ips =
                if kind.starts_with(&TYPE_A) { addresses.borrow().clone() } else { Vec::new() };
            // The query's id and question, under a header that says: an answer, with these records.
            let mut reply = query[..HEADER_BYTES + name.len() + 4].to_vec();
            reply[2..HEADER_BYTES].copy_from_slice(&[
                0x81,
                0x80,
                0,
                1,
                0,
                ips.len() as u8,
                0,
                0,
                0,
                0,
            ]);
            for ip in ips {
                // The question's name, type A, class IN, for a second, four bytes.
                reply.extend(
                    [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 1, 0, 4].into_iter().chain(ip.octets()),
                );
            }
            let _ = socket.send_to(&reply, client).await;
        }
    });
    address
}

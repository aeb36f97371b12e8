//! A proxy that stands for distance. The tests' own sleeps on tokio, in whole milliseconds, and
//! holds up what follows a packet; this one has threads, and lets packets overlap.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::usage::now;

/// A URL like `url` that is `delay` further away in each direction, until the program ends.
pub fn delayed(url: &str, delay: Duration) -> String {
    if delay.is_zero() {
        return url.to_owned();
    }
    let (scheme, upstream) = url.split_once("://").unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, upstream) = (listener.local_addr().unwrap(), upstream.to_owned());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(&upstream) else { continue };
            forward(client.try_clone().unwrap(), server.try_clone().unwrap(), delay);
            forward(server, client, delay);
        }
    });
    format!("{scheme}://{address}")
}

fn forward(mut from: TcpStream, mut to: TcpStream, delay: Duration) {
    let (sender, packets) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(size @ 1..) = from.read(&mut buffer)
            && sender.send((now() + delay, buffer[..size].to_vec())).is_ok()
        {}
    });
    thread::spawn(move || {
        let _ = to.set_nodelay(true);
        let _ = packets.iter().try_for_each(|(due, packet)| {
            thread::sleep(due.saturating_sub(now()));
            to.write_all(&packet)
        });
        let _ = to.shutdown(Shutdown::Write);
    });
}

//! A sidecar with `--api`, as its app sees it.

use std::ops::Deref;
use std::process::Command;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::controller::{Controller, redleader};
use crate::process::Port;
use crate::redis_server::{Redis, url_list};
use crate::wait::soon;

pub struct ApiSidecar {
    pub sidecar: Controller,
    pub api: String,
    _port: Port,
}

impl ApiSidecar {
    /// Its lease is 3 s, unless the flags say otherwise.
    pub async fn start(identity: &str, servers: &[Redis], flags: &[&str]) -> Self {
        Self::start_as(redleader(), identity, servers, flags).await
    }

    pub async fn start_as(
        mut program: Command,
        identity: &str,
        servers: &[Redis],
        flags: &[&str],
    ) -> Self {
        let _port = Port::claim();
        let api = format!("127.0.0.1:{}", _port.number);
        program.args(["sidecar", "--lease=3s", "--listen=127.0.0.1:0", "--log-format=json"]);
        program.args(["--api", &api, "--identity", identity, "--redis", &url_list(servers)]);
        Self { sidecar: Controller::start(program.args(flags)).await, api, _port }
    }

    /// `request` is a method and a path, such as `POST /locks/a`.
    pub async fn call(&self, request: &str) -> (u16, Value) {
        self.send(request).await.answer().await
    }

    pub async fn send(&self, request: &str) -> Pending {
        Pending::send(&self.api, request, "Host: localhost").await
    }
}

impl Deref for ApiSidecar {
    type Target = Controller;

    fn deref(&self) -> &Controller {
        &self.sidecar
    }
}

/// A request that has been sent, and whose answer is read later. Dropping it hangs up.
pub struct Pending(pub TcpStream);

impl Pending {
    pub async fn send(address: &str, request: &str, headers: &str) -> Self {
        let mut stream = TcpStream::connect(address).await.unwrap();
        let request = format!("{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).await.unwrap();
        Self(stream)
    }

    pub async fn text(mut self) -> String {
        let mut text = String::new();
        soon("it answers", self.0.read_to_string(&mut text)).await.unwrap();
        text
    }

    /// The body is null unless it is JSON.
    pub async fn answer(self) -> (u16, Value) {
        let text = self.text().await;
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        (status, serde_json::from_str(body).unwrap_or_default())
    }
}

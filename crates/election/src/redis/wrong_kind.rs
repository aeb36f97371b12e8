//! Finds the URL to use when a plain one leads to a Sentinel or to a Cluster node.

use std::collections::HashMap;

use redis::{Value, cmd};

use super::dial::Socket;
use super::endpoint::{Endpoint, Kind, Login};
use super::group::{self, WitnessAnswer};

/// More addresses than this add little to a URL.
const MOST_ADDRESSES: usize = 8;

/// `None` for a plain server, and for one that does not say.
pub(super) async fn advice(socket: &mut Socket, endpoint: &Endpoint) -> Option<String> {
    let hello: HashMap<String, Value> = cmd("HELLO").query_async(&mut socket.redis).await.ok()?;
    let mode: String = redis::from_redis_value_ref(hello.get("mode")?).ok()?;
    let (what, path, kind) = match &*mode {
        "cluster" => ("a Cluster node", String::new(), Kind::Cluster),
        "sentinel" => {
            let name = only_name(socket).await.unwrap_or_else(|| "NAME".to_owned());
            ("a Sentinel", format!("/{name}"), Kind::Sentinel { name, login: Login::default() })
        }
        _ => return None,
    };
    let answer = group::ask(socket, (endpoint, &kind), &endpoint.address, &mut None).await;
    let others = answer.iter().flat_map(|WitnessAnswer { others, .. }| others.values().flatten());
    let mut others: Vec<_> = others.map(|address| format!("addr={address}")).collect();
    others.sort_unstable();
    others.truncate(MOST_ADDRESSES);
    let options = if others.is_empty() { String::new() } else { format!("?{}", others.join("&")) };
    let scheme = if endpoint.tls.is_some() { "rediss" } else { "redis" };
    let login = if endpoint.login.password.is_some() { ", with your login" } else { "" };
    Some(format!("it is {what}; use {scheme}+{mode}://{}{path}{options}{login}", endpoint.address))
}

/// The name of a Sentinel's one group.
async fn only_name(socket: &mut Socket) -> Option<String> {
    let groups: Vec<HashMap<String, String>> =
        cmd("SENTINEL").arg("MASTERS").query_async(&mut socket.redis).await.ok()?;
    let [group] = &groups[..] else { return None };
    group.get("name").filter(|name| !name.contains(char::is_control)).cloned()
}

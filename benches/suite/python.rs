//! The Python client, beside redis-py's `Lock`.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use futures_util::future::join_all;

use crate::report::{Spread, Table};
use crate::sizes::Sizes;
use testkit::api_sidecar::ApiSidecar;
use testkit::clients::Clients;
use testkit::process::Outcome;
use testkit::redis_server::Redis;

pub async fn beside_redis_py(redleader: &Path, sizes: &Sizes) -> Table {
    let mut table = Table::of_times("A Python app's lock, on one server", &["What", "Library"]);
    let (servers, lease) = (Redis::start_many(1).await, format!("--lease={:?}", sizes.lease));
    let flags = [&*lease];
    let start = |name| ApiSidecar::start_as(Command::new(redleader), name, &servers, &flags);
    let sidecars = join_all(["holder", "waiter"].map(start)).await;
    join_all(sidecars.iter().map(|it| it.until_servers_settled())).await;

    let clients = Clients::install().await;
    let mut script = clients.script("clients/python/bench.py", &sidecars[0].api);
    script.args([&servers[0].url(), &sidecars[1].api, &sizes.turns.to_string()]);
    script.args([sizes.turn.as_secs_f64().to_string(), sizes.rounds.to_string()]);
    let output = Outcome::of(script).await.success();
    for (row, samples) in serde_json::from_str::<Vec<(String, Vec<u64>)>>(&output).unwrap() {
        let (what, library) = row.split_once('|').unwrap();
        let samples = samples.into_iter().map(Duration::from_nanos).collect();
        table.add_times(&[&what, &library], Spread::of(samples));
    }
    table
}

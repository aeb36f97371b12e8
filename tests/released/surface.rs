//! Flags, variables, keys, routes, JSON and metrics: the released program says what it had.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{BOTH, assert_kept, shape, sidecar};
use testkit::cluster::CONTROLLER;
use testkit::controller::{Controller, redleader};
use testkit::fixture::{DEPLOYMENT, Fixture, workload};
use testkit::operator;
use testkit::process::Outcome;
use testkit::redis_server::Redis;
use testkit::released::Version;

async fn run(version: Version, arguments: &[&str], variables: &[(&str, &str)]) -> Outcome {
    let mut command = redleader();
    command.args(arguments).envs(variables.iter().copied());
    Outcome::of(version.of(command)).await
}

async fn of_both<T>(find: impl AsyncFn(Version) -> T) -> [T; 2] {
    [find(BOTH[0]).await, find(BOTH[1]).await]
}

#[tokio::test]
async fn every_subcommand_and_flag_is_kept() {
    let subcommands =
        ["controller", "exec", "sidecar", "check", "status", "transfer", "completions", "install"];
    for subcommand in subcommands {
        let flags = of_both(async |version| {
            let help = run(version, &[subcommand, "--help"], &[]).await.success();
            let heads = help.lines().filter_map(|line| line.trim().split("  ").next());
            heads.filter(|head| head.starts_with(['-', '<', '['])).map(str::to_owned).collect()
        });
        assert_kept(&format!("flags of {subcommand}"), flags.await);
    }
}

#[tokio::test]
async fn every_key_of_the_file_and_every_variable_is_kept() {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, "no-such-key: 1").unwrap();
    let keys: [BTreeSet<_>; 2] = of_both(async |version| {
        let error =
            run(version, &["check", "--config", file.path().to_str().unwrap()], &[]).await.stderr;
        error
            .trim()
            .split_once("the keys here are ")
            .unwrap()
            .1
            .split(", ")
            .map(str::to_owned)
            .collect()
    })
    .await;

    // A value that no setting takes shows that the variable is read.
    let controller_keys = ["namespace", "site", "failover"];
    for key in keys[0].iter().map(String::as_str).chain(["config"]) {
        let name = format!("REDLEADER_{}", key.to_uppercase().replace('-', "_"));
        let needed = [("REDLEADER_REDIS", "redis://127.0.0.1:1"), ("REDLEADER_ELECTION", "job")];
        let variables = [&needed[..], &[(&name, "no\u{7}such")]].concat();
        let arguments: &[_] =
            if controller_keys.contains(&key) { &["controller"] } else { &["exec", "--", "true"] };
        for Outcome { code, stderr, .. } in
            of_both(async |it| run(it, arguments, &variables).await).await
        {
            assert_eq!(code, Some(2), "{name}: {stderr}");
            assert!(
                stderr.contains(&name) || key == "config" && stderr.contains("cannot read it"),
                "{stderr}"
            );
        }
    }
    assert_kept("keys", keys);
}

/// Each route's status and JSON, and each metric's type and labels.
async fn served(process: &Controller, routes: &[&str]) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for route in routes {
        let (status, body) = process.get(route).await;
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        found.extend(shape(&json).iter().map(|leaf| format!("{route} {status} {leaf}")));
    }
    for line in process.get("/metrics").await.1.lines().filter(|it| !it.starts_with("# HELP")) {
        let series = if line.starts_with('#') { line } else { line.rsplit_once(' ').unwrap().0 };
        // Every other piece is a label's value.
        found.insert(series.split('"').step_by(2).collect());
    }
    found
}

#[tokio::test]
async fn a_sidecar_s_routes_and_the_json_of_status_are_kept() {
    let found = join_all(BOTH.map(async |version| {
        let servers = Redis::start_many(3).await;
        let sidecar = sidecar(version, &servers).await;
        sidecar.until_status("/leader", 200).await;
        sidecar.until_servers_settled().await;
        let routes = [
            "/",
            "/healthz",
            "/readyz",
            "/leader",
            "/leader/job",
            "/leader?wait=1ms&token=0",
            "/leader?wait=x",
        ];
        let mut found = served(&sidecar, &routes).await;
        let status = version.of(operator::command(&servers, &["status", "--output=json"]));
        found.extend(shape(&serde_json::from_str(&Outcome::of(status).await.success()).unwrap()));
        found
    }));
    assert_kept("answers", found.await.try_into().unwrap());
}

mod cluster {
    use super::*;

    #[tokio::test]
    async fn a_controller_s_routes_json_and_metrics_are_kept() {
        let fixture = Fixture::new().await;
        fixture.create(workload(DEPLOYMENT, "web", "label", 2)).await;
        let route = fixture.route("web");
        let found = of_both(async |version| {
            let mut command = fixture.command("a", &fixture.cluster.kubeconfig(CONTROLLER));
            command.args(["--namespace", &fixture.namespace]);
            let controller = Controller::start(&mut version.of(command)).await;
            controller.until_status(&route, 200).await;
            controller.until_servers_settled().await;
            served(&controller, &["/", "/healthz", "/readyz", "/leader", &route, "/leader/no/such"])
                .await
        });
        assert_kept("answers", found.await);
    }
}

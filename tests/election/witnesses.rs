//! Witnesses that have forgotten their group, or were never in it.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::Instant;

use super::check::check;
use super::{LEASE, client_at, lead, outlast_a_lease, until_problem};
use testkit::redis_cluster::{Layout, THREE_SHARDS};
use testkit::redis_server::Redis;
use testkit::sentinels::{NAME, Sentinel, Sentinels};
use testkit::tcp_proxy::TcpProxy;
use testkit::wait::{soon, until};

const NEVER_DOWN: Duration = Duration::from_secs(300);

fn url(address: &str) -> String {
    format!("redis+sentinel://{address}/{NAME}")
}

/// It has a quorum of one, so only the others can show that it is no group.
async fn stray(primary: &Redis) -> Sentinel {
    Sentinel::start(&format!("sentinel monitor {NAME} 127.0.0.1 {} 1", primary.port.number)).await
}

#[tokio::test]
async fn one_sentinel_that_has_forgotten_the_others_is_no_group_to_an_old_process_or_a_new_one() {
    join_all([true, false].map(async |is_reset| {
        let mut group = Sentinels::start(NEVER_DOWN).await;
        let url = url(&group.sentinels[0].address());
        let old = client_at("a", [url.clone()]);
        let leadership = lead(&old).await;
        group.sentinels.truncate(1);
        match is_reset {
            true => group.sentinels[0].run(&["SENTINEL", "RESET", NAME]),
            false => group.sentinels[0].restart_from_first_file().await,
        }
        let forgotten = "2 Sentinels must name its primary, and those that answer know of only 1";
        until_problem(&client_at("b", [url]), 0, forgotten).await;
        group.sentinels[0].run(&["SENTINEL", "SET", NAME, "quorum", "1"]);
        soon("the term ends", leadership.ending()).await;
        until_problem(&old, 0, forgotten).await;
    }))
    .await;
}

#[tokio::test]
async fn sentinels_that_are_all_reset_cost_no_term_and_after_their_first_files_a_vote_waits() {
    let mut group = Sentinels::start(NEVER_DOWN).await;
    let client = client_at("a", [group.url("")]);
    let leadership = lead(&client).await;
    group.sentinels.iter().for_each(|it| it.run(&["SENTINEL", "RESET", NAME]));
    outlast_a_lease(&client, &leadership).await;
    leadership.release().await.unwrap();

    // They may have named another primary until now, on which someone still leads.
    let restarted = Instant::now();
    join_all(group.sentinels.iter_mut().map(Sentinel::restart_from_first_file)).await;
    drop(lead(&client_at("b", [group.url("")])).await);
    assert!(restarted.elapsed() >= LEASE);
}

#[tokio::test]
async fn a_stray_behind_the_address_is_left_for_the_group_and_then_names_nobody() {
    let (group, mut other) = tokio::join!(Sentinels::start(NEVER_DOWN), Redis::start());
    let stray = stray(&other).await;
    other.kill();
    let service = TcpProxy::start(stray.address()).await;
    let client = client_at("a", [url(&service.address)]);
    until_problem(&client, 0, &format!("its primary {}", other.address())).await;
    service.redirect(group.sentinels[0].address());
    let leadership = lead(&client).await;

    other.restart().await;
    service.redirect(stray.address());
    service.reset();
    outlast_a_lease(&client, &leadership).await;
    assert_eq!(other.query::<u32>(&["DBSIZE"]), 0);
}

#[tokio::test]
async fn when_replaced_sentinels_leave_no_majority_check_names_the_reset_that_cures_it() {
    let mut group = Sentinels::start(NEVER_DOWN).await;
    let url = url(&group.sentinels[0].address());
    let client = client_at("a", [url.clone()]);
    drop(lead(&client).await);
    // Their ports stay claimed.
    let _gone = group.sentinels.split_off(1).into_iter().map(|it| it.port).collect::<Vec<_>>();
    let settings = format!("sentinel monitor {NAME} 127.0.0.1 {} 2", group.nodes[0].port.number);
    let _new = Sentinel::start(&settings).await;
    until_problem(&client, 0, "no majority of its 4 Sentinels").await;
    let report = check(json!(url), &[]).await;
    report.assert_line(0, &["cannot vote", &format!("run SENTINEL RESET {NAME} on each")]);
    assert!(!report.lines[0].contains("port"), "{report:#?}");

    group.sentinels[0].run(&["SENTINEL", "RESET", NAME]);
    drop(lead(&client).await);
}

#[tokio::test]
async fn when_lost_replicas_leave_no_majority_check_names_the_forget_that_cures_it() {
    let mut cluster = Layout::of(THREE_SHARDS).start().await;
    let client = client_at("a", [cluster.url("")]);
    drop(lead(&client).await);
    cluster.nodes[3..].iter_mut().for_each(Redis::kill);
    let report = check(json!(cluster.url("")), &[]).await;
    report.assert_line(0, &["cannot vote", "run CLUSTER FORGET"]);
    assert!(!report.lines[0].contains("port"), "{report:#?}");

    for node in &cluster.nodes[..3] {
        cluster.ids[3..].iter().for_each(|id| node.run(&["CLUSTER", "FORGET", id]));
    }
    drop(lead(&client).await);
    check(json!(cluster.url("")), &[])
        .await
        .lines
        .iter()
        .find(|it| it.ends_with("can lose 0"))
        .unwrap();
}

#[tokio::test]
async fn check_promises_no_free_failover_under_min_replicas_to_write() {
    let group =
        Sentinels::start_with(NEVER_DOWN, &["--min-replicas-to-write", "1"], |_| String::new());
    let group = group.await;
    until("it can vote", async || check(json!(group.url("")), &[]).await.passed).await;
    let report = check(json!(group.url("")), &[]).await;
    report.assert_line(1, &["even a planned failover can end the term"]);
    assert!(!report.lines.concat().contains("costs no term"), "{report:#?}");
}

//! `make demo-sites`: one workload in two clusters, moved by hand and by a failure.

use tokio::time::Instant;

use testkit::fixture::DEPLOYMENT;
use testkit::operator;
use testkit::process::Outcome;
use testkit::sites::{EAST, Sites, WEST, stopped};

pub async fn demo() {
    println!("Starting three Redis servers, and the clusters east and west, on loopback.");
    println!("Each has two controllers, with --failover auto and a 3 s lease.");
    println!("No kubelet runs: a stand-in starts pods, and takes their 3 s of grace to end them.");
    let sites = Sites::start("auto").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    show_status(&sites).await;

    println!("\n$ redleader transfer --election {} --to west", sites.election("web"));
    print!("{}", sites.transfer("web", &["--to=west"]).await.success());
    sites[WEST].until_pod_runs("web").await;
    show_status(&sites).await;

    println!("\n* The west is cut off from Redis");
    let cut_at = Instant::now();
    sites[WEST].cut_off_from_redis();
    sites[WEST].until_no_pod_runs("web").await;
    println!("  its pod has ended after {:.1?}", cut_at.elapsed());
    sites[EAST].until_pod_runs("web").await;
    println!("  the east's pod runs after {:.1?}", cut_at.elapsed());

    println!("\n* The west is back, and nothing fails back");
    sites[WEST].reconnect();
    sites[EAST].controllers[sites[EAST].leader("web").await].outlast_renewals(8).await;
    show_status(&sites).await;
    println!("\nIt ran at {}, and never at two at once.", sites.runs("web").join(", then "));
}

async fn show_status(sites: &Sites) {
    let status = Outcome::of(operator::command(&sites.redis, &["status"])).await;
    print!("\n$ redleader status\n{}", status.success());
}

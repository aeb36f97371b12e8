//! `make demo-sites`: a small application in two clusters. A failure moves it, it fails back, and an
//! operator evacuates its site.

use serde_json::{Value, json};
use tokio::time::Instant;

use testkit::kubelet::ENDS_SLOWLY;
use testkit::operator;
use testkit::process::Outcome;
use testkit::sites::{EAST, Site, Sites, WEST};

pub async fn demo() {
    println!("Starting three Redis servers, and the clusters east and west, on loopback.");
    println!("Each has two controllers, with --failover auto and a 3 s lease.");
    println!("No kubelet runs: a stand-in starts pods, and takes their 3 s of grace to end them.");
    let sites = Sites::start("auto").await;
    let (east, west) = (&sites[EAST], &sites[WEST]);

    println!(
        "\n* Both get config/sample-sites.yaml, with a failback of 5 s. The east is preferred"
    );
    let began = Instant::now();
    deploy(west).await;
    deploy(east).await;
    show_start(east, began).await;
    show_status(&sites).await;

    println!("\n* The east is cut off from Redis");
    let began = Instant::now();
    east.cut_off_from_redis();
    for app in ["db", "api"] {
        east.until_no_pod_runs(app).await;
    }
    println!("  {:>7.1?}  the east has stopped everything", began.elapsed());
    show_start(west, began).await;

    println!("\n* The east is back");
    let began = Instant::now();
    east.reconnect();
    show_start(east, began).await;

    for flag in ["--dry-run", "--wait-ready"] {
        sites.until_movable(EAST, 0).await;
        println!("\n$ redleader transfer --from east --to west {flag}");
        print!("{}", sites.evacuate(EAST, &[flag]).await.success());
    }
    println!("\n* No failback undoes that");
    west.controllers[west.leader("shop").await].outlast_renewals(12).await;
    show_status(&sites).await;
    sites.runs("api");
    println!(
        "\nThe database ran at {}, and never at two at once.",
        sites.runs("db").join(", then ")
    );
}

async fn deploy(site: &Site) {
    for mut manifest in site.fixture.read_sample("sample-sites.yaml").await {
        if let Some(failback) = manifest.pointer_mut("/metadata/annotations/redleader.io~1failback")
        {
            *failback = json!("5s");
        }
        if let Some(Value::Object(template)) = manifest.pointer_mut("/spec/template") {
            template["metadata"]["annotations"] = json!({ ENDS_SLOWLY: "" });
            template["spec"]["terminationGracePeriodSeconds"] = json!(3);
        }
        site.fixture.create(manifest).await;
    }
}

async fn show_start(site: &Site, began: Instant) {
    let show = |news: &str| println!("  {:>7.1?}  {news} in the {}", began.elapsed(), site.name);
    site.until_pod_runs("db").await;
    show("db runs");
    site.until_pods_run("api", 3).await;
    show("api has 3 pods");
    show(&format!("{} is active", site.fixture.watcher.settled("web", 2).await.name));
    let notes = site.fixture.events("db", "SiteActivated").await;
    // They differ first in their tokens, which rise.
    println!("           {}", notes.iter().max().unwrap());
}

async fn show_status(sites: &Sites) {
    let status = Outcome::of(operator::command(&sites.redis, &["status"])).await;
    print!("\n$ redleader status\n{}", status.success());
}

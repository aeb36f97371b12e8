//! The library as a package: its examples, and what it depends on.

use std::process::Command;

use testkit::process::{Outcome, example};
use testkit::redis_server::Redis;
use testkit::wait::soon;

async fn output_of(mut example: Command) -> String {
    let servers = Redis::start_many(3).await;
    example.args(servers.iter().map(Redis::url));
    soon("the example ends", Outcome::of(example)).await.success()
}

#[tokio::test]
async fn in_two_apps_each_worker_unlocks_before_the_next_locks() {
    let mut two_apps = example("two_apps");
    two_apps.env("TIME_SCALE", "0.4");
    let output = output_of(two_apps).await;

    // Both processes write to one pipe, so the lines are in the order of events.
    let lines: Vec<_> = output.lines().collect();
    let terms = lines.chunks(2).map(|pair| {
        let worker = pair[0].strip_suffix(": locks")?;
        let seconds = pair.get(1)?.strip_prefix(&format!("{worker}: unlocks after "))?;
        Some((worker, seconds.strip_suffix(" s")?.parse::<f64>().ok()?))
    });
    let mut terms = terms.collect::<Option<Vec<_>>>().unwrap_or_else(|| panic!("{output}"));
    terms.sort_by_key(|(worker, _)| *worker);
    let workers: Vec<_> = terms.iter().map(|(worker, _)| *worker).collect();
    assert_eq!(
        workers,
        ["app 1, worker 1", "app 1, worker 2", "app 2, worker 1", "app 2, worker 2"]
    );
    let least = [4.0, 1.2, 1.2, 1.2];
    assert!(terms.iter().zip(least).all(|((_, seconds), least)| *seconds >= least), "{output}");
}

#[tokio::test]
async fn in_fenced_writes_the_store_refuses_the_old_holder() {
    let output = output_of(example("fenced_writes")).await;
    assert!(output.contains("refused \"an old draft\""), "{output}");
    assert!(output.ends_with("the store has \"the final report\"\n"), "{output}");
}

#[tokio::test]
async fn without_default_features_it_pulls_in_no_kube_axum_or_clap() {
    let program_crates = async |options: &[&str]| {
        let mut tree = Command::new(env!("CARGO"));
        tree.args(["tree", "--locked", "--offline", "--edges=no-dev", "--prefix=none"])
            .args(options);
        let crates = Outcome::of(tree).await.success();
        let is_used = |name: &&str| crates.lines().any(|line| line.starts_with(name));
        ["kube", "k8s-openapi", "axum", "clap", "hyper"]
            .into_iter()
            .filter(is_used)
            .collect::<Vec<_>>()
    };
    assert_eq!(program_crates(&[]).await.len(), 5);
    assert_eq!(program_crates(&["--no-default-features"]).await, [""; 0]);
}

//! The program behind `make demo` and `make demo-sites`.

use std::path::PathBuf;

use rustix::process::Signal;

use testkit::process::{Process, example};
use testkit::wait::until;

/// Three Redis servers, four of the control plane and two controllers.
const ONE_CLUSTER: usize = 9;
/// A site has no scheduler.
const TWO_SITES: usize = 3 + 2 * 5;

fn start_demo() -> Process {
    Process::spawn("the demo", &mut example("demo"))
}

async fn until_printed(demo: &mut Process, text: &str) {
    until(&format!("the demo prints {text:?}"), async || {
        // In this order, because it may print and exit between the two.
        let (status, log) = (demo.status(), demo.log());
        let is_printed = log.contains(text);
        // The servers' logs follow its panic, so the end of its own does not show the cause.
        assert!(is_printed || status.is_none(), "the demo has ended: {status:?}\n{log}");
        is_printed
    })
    .await;
}

/// The `/proc` directory of each of its children.
fn children(demo: &Process) -> Vec<PathBuf> {
    let parent = format!("\nPPid:\t{}\n", demo.pid());
    let is_child = |path: &PathBuf| {
        std::fs::read_to_string(path.join("status")).is_ok_and(|status| status.contains(&parent))
    };
    std::fs::read_dir("/proc")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(is_child)
        .collect()
}

async fn assert_stops_cleanly(mut demo: Process, children: &[PathBuf], count: usize) {
    assert_eq!(demo.exit().await.code(), Some(0));
    assert_eq!(children.len(), count);
    assert!(!children.iter().any(|child| child.exists()));
}

#[tokio::test]
async fn the_demo_recovers_from_each_fault_and_stops_what_it_started() {
    let mut demo = start_demo();
    until_printed(&mut demo, "A forced delete: twin ran two pods").await;
    until_printed(&mut demo, "One Redis server is killed").await;
    until_printed(&mut demo, "are flushed").await;
    let children = children(&demo);
    until_printed(&mut demo, "no moment with two active").await;
    until_printed(&mut demo, "its app runs").await;

    let output = demo.log();
    assert!(output.contains("No kubelet runs"));
    assert_eq!(output.matches("job's next pod started").count(), 3);
    assert_eq!(
        (output.matches(" ms\n").count(), output.matches("is active (token").count()),
        (6, 9)
    );
    assert_stops_cleanly(demo, &children, ONE_CLUSTER).await;
}

#[tokio::test]
async fn the_demo_stops_what_it_started_when_it_is_interrupted() {
    let mut demo = start_demo();
    until_printed(&mut demo, "vote after one lease").await;
    let children = children(&demo);
    demo.signal(Signal::INT);
    assert_stops_cleanly(demo, &children, ONE_CLUSTER).await;
}

#[tokio::test]
async fn the_demo_of_sites_moves_an_application_and_stops_what_it_started() {
    let mut demo = Process::spawn("the demo", example("demo").arg("--sites"));
    until_printed(&mut demo, "cut off from Redis").await;
    let children = children(&demo);
    until_printed(&mut demo, "The east is back").await;
    until_printed(&mut demo, "ran at east, then west, then east, then west, and never at two")
        .await;
    assert_stops_cleanly(demo, &children, TWO_SITES).await;
}

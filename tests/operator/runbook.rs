//! The runbook's entries that need no cluster, and that each entry has a test.

use std::path::Path;

use redleader_election::internal::status::Fault;
use strum::IntoEnumIterator;
use tempfile::NamedTempFile;

use super::{candidate, lead, with_a_leader};
use testkit::process::Process;
use testkit::redis_server::{Redis, url_list};
use testkit::runbook::Runbook;
use testkit::wait::until_some;

/// The tokens of each Rust file, so that a call in a comment or in a string does not count.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return path.read_dir().unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text =
        path.extension().filter(|it| *it == "rs").map(|_| std::fs::read_to_string(path).unwrap());
    text.unwrap_or_default().parse::<proc_macro2::TokenStream>().unwrap().to_string()
}

#[test]
fn some_test_follows_each_entry_and_each_problem_has_one() {
    let manual = include_str!("../../docs/runbook.md");
    let tests =
        code(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests"))).replace([' ', '\n'], "");
    for entry in manual.lines().filter_map(|line| line.strip_prefix("### ")) {
        let calls = ["follow", "until_it_shows", "step"]
            .map(|call| format!(".{call}(\"{}\"", entry.replace(' ', "")));
        assert!(calls.iter().any(|call| tests.contains(call)), "no test follows {entry}");
    }
    for fault in Fault::iter() {
        assert!(manual.contains(&format!("\n### {}\n", fault.name())), "{fault:?} has no entry");
    }
}

#[tokio::test]
async fn lost_servers_are_named_and_may_come_back_empty() {
    let (mut servers, leadership) = with_a_leader().await;
    let runbook = Runbook::of(&servers, "job");
    servers[0].kill();
    let shown = runbook.follow("RedleaderOneServerFromLosingQuorum").await;
    assert!(
        shown.lines().any(|it| it.starts_with(&servers[0].address()) && it.contains("refused"))
    );

    servers[1].kill();
    assert_eq!(runbook.until_it_shows("RedleaderQuorumLost", "no_quorum").await.code, Some(1));
    runbook.until_it_shows("no_quorum", "check the host and port").await;
    leadership.ending().await;
    for server in &mut servers[..2] {
        server.restart().await;
    }
    let _next = lead(&candidate("b", &servers)).await;
    runbook.follow("no_quorum").await;
    assert_eq!(runbook.until_problems(&[]).await["active"][0], "b");
}

#[tokio::test]
async fn a_wait_has_a_countdown_and_ends_by_itself() {
    let servers = Redis::start_many(3).await;
    let runbook = Runbook::of(&servers, "job");
    // New servers settle for this whole lease.
    let endpoints = servers.iter().map(|server| server.url().parse().unwrap());
    let client = redleader::Client::builder().servers(endpoints).unwrap().identity("a").unwrap();
    let client = client.lease(std::time::Duration::from_secs(10)).unwrap().build().unwrap();
    let election = client.election("job").unwrap();
    let watch = Process::spawn("status", &mut runbook.step("waiting", 0));
    let is_waiting = async {
        // A candidate can answer before it has heard from a majority, and has no countdown until then.
        let (status, takeover_ms) = until_some("there is a countdown", async || {
            let status = runbook.until_problems(&["waiting"]).await;
            status["takeover_ms"].as_u64().map(|takeover_ms| (status, takeover_ms))
        })
        .await;
        assert!(status["is_down"] == true && takeover_ms <= 10_200, "{status}");
        watch.until_logged("A candidate takes over in ").await;
    };
    let (_leadership, ()) = tokio::join!(lead(&election), is_waiting);
    watch.until_logged("job: active a").await;
}

#[tokio::test]
async fn two_lists_of_servers_show_two_leaders() {
    let servers = Redis::start_many(2).await;
    let (one, other) = servers.split_at(1);
    let (a, b) = (candidate("a", one), candidate("b", other));
    let _leaderships = tokio::join!(lead(&a), lead(&b));
    for (list, leader) in [(one, "a"), (other, "b")] {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("redis: {}", url_list(list))).unwrap();
        let shown =
            Runbook::default().with("FILE", file.path()).follow("RedleaderServerListsDiffer").await;
        let row = shown.lines().find(|line| line.starts_with("job ")).unwrap();
        assert!(
            row.split_whitespace().nth(1) == Some(leader) && shown.contains(&list[0].address())
        );
    }
}

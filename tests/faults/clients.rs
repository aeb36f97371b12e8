//! The Python and Node clients, while their apps, their sidecars and the servers all suffer faults.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use rustix::process::Signal;
use tempfile::TempDir;
use tokio::time::sleep;

use super::fixture::{Fixture, Lock};
use super::trouble::{LEASE, Trouble};
use testkit::clients::Clients;
use testkit::process::{Port, Process};

/// Each has a sidecar of its own.
const APPS: [(&str, &str); 3] = [
    ("clients/python/tests/holder.py", "threads"),
    ("clients/python/tests/holder.py", "asyncio"),
    ("clients/node/test/holder.js", "node"),
];
const HOLDS: [&str; 2] = ["lock", "leader"];

/// By token: the earliest and the latest time at which the client certainly gave it out.
type Terms = BTreeMap<u64, (u64, u64)>;

/// A line has a time, the token that the app was then given, and a time after that.
fn add_terms(terms: &mut Terms, text: &str) {
    for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        let numbers = Vec::from_iter(line.split_whitespace().map(|it| it.parse::<u64>().unwrap()));
        let [before, token, after] = numbers[..] else { panic!("{line}") };
        let (from, until) = terms.entry(token).or_insert((after, before));
        (*from, *until) = (after.min(*from), before.max(*until));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_two_apps_hold_a_lock_or_lead_and_tokens_rise() {
    let (clients, directory) = (Clients::install().await, TempDir::new().unwrap());
    let (fixture, mut servers) = Fixture::start(Lock::Redleader, APPS.len(), LEASE, LEASE).await;
    let ports = APPS.map(|_| Port::claim());
    let api = |index: usize| format!("127.0.0.1:{}", ports[index].number);
    let start_sidecar = |index| {
        let mut command = fixture.command("sidecar", index);
        Process::spawn("sidecar", command.args(["--listen=127.0.0.1:0", "--api", &api(index)]))
    };
    let file = |hold: &str, index: usize| directory.path().join(format!("{hold}-{index}"));
    let trouble_app = async |(hold, index): (&str, usize)| {
        let ((script, flavour), mut rng) = (APPS[index], fastrand::Rng::with_seed(index as u64));
        loop {
            let mut command = clients.script(script, &api(index));
            command.args([flavour, hold]).arg(file(hold, index));
            // Dropping it kills it.
            let mut app = Process::spawn(flavour, &mut command);
            for _ in 0..3 {
                sleep(LEASE.mul_f64(rng.f64() * 6.0)).await;
                app.assert_running();
                app.signal(Signal::STOP);
                sleep(LEASE.mul_f64(rng.f64() * 3.0)).await;
                app.signal(Signal::CONT);
            }
        }
    };
    let apps =
        || HOLDS.into_iter().flat_map(|hold| (0..APPS.len()).map(move |index| (hold, index)));
    let text = |(hold, index)| std::fs::read_to_string(file(hold, index)).unwrap_or_default();
    let has_each_held = || apps().all(|app| !text(app).is_empty());
    let trouble = Trouble::new(&fixture, &start_sidecar, &has_each_held);
    tokio::select! {
        _ = trouble.everywhere(&mut servers) => {}
        _ = join_all(apps().map(trouble_app)) => {}
    }

    assert!(has_each_held());
    for hold in HOLDS {
        let mut terms = Terms::new();
        (0..APPS.len()).for_each(|index| add_terms(&mut terms, &text((hold, index))));
        println!("{hold}: {} terms, under {}", terms.len(), trouble.summary());
        for [(old, (_, until)), (new, (from, _))] in Vec::from_iter(terms).array_windows() {
            assert!(until < from, "{hold}: {old} was given out after {new}");
        }
    }
}

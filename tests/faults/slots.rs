//! Two slots under real faults, with priorities, failbacks and apps that fail.

use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;
use tempfile::TempDir;
use tokio::time::{Instant, sleep, timeout};

use super::fixture::{Fixture, Lock};
use super::trouble::{CONTENDERS, EXEC_LEASE, LEASE, Trouble};
use testkit::app::{App, Behaviour};
use testkit::controller::{get, http_agent};
use testkit::process::{Port, Process};

const SLOTS: usize = 2;
const LEAST_TERMS: usize = 2;

/// It ignores TERM. Its `flock` shows a command of the same slot that is still alive.
const WORK: &str = r#"
trap '' TERM
exec 9>> "slot-$REDLEADER_SLOT"
flock -n 9 && echo "$REDLEADER_TOKEN" >&9 || echo overlap >&9
sleep 1
"#;

fn flags(index: usize) -> [String; 3] {
    [format!("--slots={SLOTS}"), format!("--priority={index}"), "--failback=500ms".to_owned()]
}

#[tokio::test(flavor = "multi_thread")]
async fn no_two_commands_have_one_slot() {
    let (fixture, mut servers) = Fixture::start(Lock::Exec, CONTENDERS, EXEC_LEASE, LEASE).await;
    let directory = TempDir::new().unwrap();
    let start = |index| {
        let mut command = fixture.command("exec", index);
        command.args(flags(index)).args(["--", "sh", "-c", WORK]).current_dir(&directory);
        Process::spawn("exec", &mut command)
    };
    let runs = |slot| {
        let text = std::fs::read_to_string(directory.path().join(format!("slot-{slot}")));
        Vec::from_iter(text.unwrap_or_default().lines().map(str::to_owned))
    };
    let is_enough = || (0..SLOTS).all(|slot| runs(slot).len() >= LEAST_TERMS);
    let trouble = Trouble::new(&fixture, &start, &is_enough);
    // With more, servers would rarely settle for this lease.
    trouble.in_a_minority(&mut servers, EXEC_LEASE).await;

    let counts = Vec::from_iter((0..SLOTS).map(|slot| runs(slot).len()));
    println!("exec's slots had {counts:?} runs, under {}", trouble.summary());
    assert!(is_enough() && directory.path().read_dir().unwrap().count() == SLOTS);
    for runs in (0..SLOTS).map(runs) {
        assert!(
            !runs.contains(&"overlap".to_owned()) && runs.is_sorted_by(|a, b| a < b),
            "{runs:?}"
        );
    }
}

/// The time for which one answer let an app work.
#[derive(Debug)]
struct Promise {
    slot: u64,
    token: u64,
    from: Instant,
    until: Instant,
}

#[tokio::test(flavor = "multi_thread")]
async fn no_two_sidecars_promise_one_slot_while_their_apps_come_and_go() {
    let (fixture, mut servers) = Fixture::start(Lock::Redleader, CONTENDERS, LEASE, LEASE).await;
    let apps = join_all((0..CONTENDERS).map(|_| App::start())).await;
    let ports = [(); CONTENDERS].map(|()| Port::claim());
    let start = |index: usize| {
        let mut command = fixture.command("sidecar", index);
        command.args(flags(index)).arg(format!("--listen=127.0.0.1:{}", ports[index].number));
        Process::spawn(
            "sidecar",
            command.arg(format!("--health-url=http://{}", apps[index].address)),
        )
    };
    let promises = Mutex::new(Vec::<Promise>::new());
    let play_the_app = async |index: usize| {
        let (http, mut rng) = (http_agent(), fastrand::Rng::with_seed(index as u64));
        loop {
            if rng.u8(..40) == 0 {
                let failure = rng.choice([Behaviour::Answers(500), Behaviour::Hangs]).unwrap();
                apps[index].set(if rng.u8(..3) == 0 { failure } else { Behaviour::Answers(200) });
            }
            let (asked, url) =
                (Instant::now(), format!("http://127.0.0.1:{}/leader", ports[index].number));
            if let Ok(Ok((200, text))) = timeout(EXEC_LEASE, get(&http, url)).await {
                let answer: Value = serde_json::from_str(&text).unwrap();
                let [slot, token, remaining_ms] =
                    ["slot", "token", "remaining_ms"].map(|it| answer[it].as_u64().unwrap());
                let (from, until) = (Instant::now(), asked + Duration::from_millis(remaining_ms));
                promises.lock().unwrap().push(Promise { slot, token, from, until });
            }
            sleep(LEASE / 20).await;
        }
    };
    let terms = || {
        let promises = promises.lock().unwrap();
        std::collections::BTreeSet::from_iter(promises.iter().map(|it| it.token)).len()
    };
    let is_enough = || terms() >= SLOTS * LEAST_TERMS;
    let trouble = Trouble::new(&fixture, &start, &is_enough);
    tokio::select! {
        _ = trouble.everywhere(&mut servers) => {}
        _ = join_all((0..CONTENDERS).map(play_the_app)) => {}
    }

    println!("sidecars had {} terms, under {}", terms(), trouble.summary());
    assert!(is_enough());
    let mut promises = promises.into_inner().unwrap();
    promises.sort_by_key(|it| (it.slot, it.token));
    let terms = Vec::from_iter(promises.chunk_by(|one, other| one.token == other.token));
    for [old, new] in terms.array_windows().filter(|[old, new]| old[0].slot == new[0].slot) {
        let promised_until = old.iter().map(|it| it.until).max().unwrap();
        assert!(promised_until <= new[0].from, "{old:?} overlaps {new:?}");
    }
    assert!(promises.iter().all(|it| it.slot < SLOTS as u64));
}

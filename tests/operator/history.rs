//! `redleader history`, and what it may cost.

use std::collections::BTreeMap;

use redleader::Client;
use redleader_election::internal::history::{Entry, Subject, now, record};
use serde_json::{Value, json};

use super::{candidate, client, lead, with_a_leader};
use testkit::operator::{command, history, transfer, until_changes};
use testkit::process::{Outcome, Process};
use testkit::redis_server::Redis;
use testkit::runbook::Runbook;
use testkit::wait::until;

const KEY: &str = "redleader:history";

fn exec(identity: &str, servers: &[Redis], program: &[&str]) -> Process {
    let flags =
        ["exec", "--election=job", "--lease=2s", "--on-loss=restart", "--identity", identity, "--"];
    Process::spawn(identity, &mut command(servers, &[&flags, program].concat()))
}

fn stored(server: &Redis) -> BTreeMap<String, String> {
    server.query(&["HGETALL", KEY])
}

#[tokio::test]
async fn each_change_of_leader_has_its_cause_its_token_and_its_gap() {
    let (servers, first) = with_a_leader().await;
    let (runbook, token) = (Runbook::of(&servers, "job"), first.token());
    let (b, c) = (candidate("b", &servers), client("c", &servers));
    let (observer, c_stands) = (b.observe(), c.election("job").unwrap());
    until("b knows the leader", async || observer.leader().is_some()).await;
    first.release().await.unwrap();
    let second = lead(&b).await;

    let hand_over = async {
        second.ending().await;
        second.release().await.unwrap();
    };
    let (third, (), moved) =
        tokio::join!(lead(&c_stands), hand_over, transfer(&servers, "job", &["--to=c"]));
    moved.success();
    until("b has seen a renewal", async || observer.leader().is_some_and(|it| it.identity == "c"))
        .await;
    third.next_token().await.unwrap();
    c.shutdown().await;
    let fourth = lead(&b).await;

    servers.iter().for_each(Redis::freeze);
    fourth.ending().await;
    servers.iter().for_each(Redis::thaw);
    let _fifth = lead(&b).await;

    let changes = until_changes(&servers, "job", "leader", 5).await;
    let told = Vec::from_iter(changes.iter().map(|it| json!([it["from"], it["to"], it["cause"]])));
    let expected = json!([
        [null, "a", "it is the first on record"],
        ["a", "b", "the leader released it"],
        ["b", "c", "a transfer was requested"],
        ["c", "b", "the leader stopped renewing"],
        ["b", "b", "the leader could not renew in time"],
    ]);
    assert_eq!((json!(told), &changes[0]["token"]), (expected, &json!(token)));
    assert!(
        changes[3]["inactive_ms"].as_u64() >= Some(1900),
        "it is at least the lease: {changes:?}"
    );
    let manual = include_str!("../../docs/status.md");
    for key in changes[0].as_object().unwrap().keys() {
        assert!(manual.contains(&format!("`{key}`")), "docs/status.md lacks {key}");
    }

    assert!(runbook.follow("RedleaderFlapping").await.contains("could not renew in time"));
    let since = changes[3]["time"].as_str().unwrap();
    let table = Outcome::of(command(&servers, &["history", "--since", since])).await.success();
    assert_eq!(table.lines().count(), 3, "{table}");
}

#[tokio::test]
async fn it_outlives_its_writers_a_dead_server_and_the_restart_of_each_in_turn() {
    let mut servers = Redis::start_many(3).await;
    assert_eq!(exec("short", &servers, &["/bin/false"]).exit().await.code(), Some(1));
    let mut writer = exec("long", &servers, &["/bin/sleep", "600"]);
    let before = until_changes(&servers, "job", "leader", 2).await;
    assert_eq!(before[1]["cause"], "the command exited with status 1");
    for server in &mut servers {
        server.restart().await;
        until("it is refilled", async || {
            stored(server).get("job").is_some_and(|it| it.contains("short"))
        })
        .await;
    }
    writer.kill();
    servers[0].kill();
    assert_eq!(history(&servers, "job").await[..2], before[..2]);

    // A server that is full can still be read.
    servers[1].kill();
    servers[2].run(&["CONFIG", "SET", "maxmemory", "1"]);
    let Outcome { code, stdout, stderr } = Outcome::of(command(&servers, &["history"])).await;
    assert!(
        code == Some(1) && stdout.contains("short") && stderr.contains("may be missing"),
        "{stderr}"
    );
}

#[tokio::test]
async fn a_plain_lock_writes_none_and_an_idle_election_writes_no_more() {
    let (servers, leadership) = with_a_leader().await;
    until("each server has it", async || servers.iter().all(|it| !stored(it).is_empty())).await;
    let locker = client("b", &servers);
    locker.lock("report").unwrap().lock().await.unwrap().release().await.unwrap();
    locker.shutdown().await;
    assert!(servers.iter().all(|server| !stored(server).contains_key("report")));

    // Any write of history would bring it back.
    servers[0].run(&["DEL", KEY]);
    for _ in 0..8 {
        let record = servers[0].record("job");
        until("it has renewed", async || servers[0].record("job") != record).await;
    }
    let mut keys: Vec<String> = servers[0].query(&["KEYS", "*"]);
    keys.sort_unstable();
    assert_eq!(keys, ["redleader:lock:job", "redleader:state"]);
    drop(leadership);
}

/// Returns once they are all written.
async fn fill(client: &Client, server: &Redis, elections: &[String], count: u64) {
    let entry = |subject, token: u64| Entry {
        to: format!("pod-{token}"),
        ..Entry::nobody(subject, token, now(), &"why ".repeat(100))
    };
    for name in elections {
        let entries = [entry(Subject::Site, 0)]
            .into_iter()
            .chain((1..=count).map(|it| entry(Subject::Pod, it)));
        record(&client.election(name).unwrap(), entries.collect());
    }
    let last = format!("pod-{count}\t");
    until("the last is written", async || {
        let text: Option<String> = server.query(&["HGET", KEY, elections.last().unwrap()]);
        text.is_some_and(|text| text.contains(&last))
    })
    .await;
}

#[tokio::test]
async fn its_size_is_capped_for_each_election_and_in_all() {
    let servers = [Redis::start().await];
    let (client, server) = (client("a", &servers), &servers[0]);
    fill(&client, server, &["busy".to_owned()], 200).await;
    assert!(stored(server)["busy"].len() < 17 << 10);
    let kept = history(&servers, "busy").await;
    assert_eq!(
        (&kept[0]["change"], &kept.last().unwrap()["to"]),
        (&json!("site"), &json!("pod-200"))
    );

    let names = Vec::from_iter((0..700).map(|number| format!("long-{number:03}")));
    fill(&client, server, &names, 30).await;
    let size = |all: &BTreeMap<String, String>| {
        all.iter().map(|(name, text)| name.len() + text.len()).sum::<usize>()
    };
    let all = stored(server);
    assert!((7 << 20..8 << 20).contains(&size(&all)) && all.len() == 702, "long ones are halved");

    let names = Vec::from_iter((0..10_000).map(|number| format!("short-{number:05}")));
    fill(&client, server, &names, 1).await;
    let all = stored(server);
    assert!((7 << 20..8 << 20).contains(&size(&all)) && all.len() < 10_000, "some are forgotten");
}

#[tokio::test]
async fn a_write_that_fails_costs_nothing_destroys_nothing_and_is_logged() {
    let spoilers: [(&[&str], &str); 3] = [
        (&["SET", KEY, "theirs"], "WRONGTYPE"),
        (&["HSET", KEY, "job", "theirs"], "BADSTATE"),
        (&["CONFIG", "SET", "maxmemory", "40mb"], "three quarters of maxmemory"),
    ];
    for (spoil, logged) in spoilers {
        let servers = [Redis::start().await];
        servers[0].run(spoil);
        servers[0].run(&["SETRANGE", "ballast", "30000000", "x"]);
        let before: Option<Vec<u8>> = servers[0].query(&["DUMP", KEY]);
        let leader = exec("a", &servers, &["/bin/sleep", "600"]);
        leader.until_logged(logged).await;
        Runbook::of(&servers, "job").until_problems(&[]).await;
        assert_eq!(servers[0].query::<Option<Vec<u8>>>(&["DUMP", KEY]), before);
        assert!(
            !leader.log().contains("is down") && !leader.log().contains("lost"),
            "{}",
            leader.log()
        );
    }
}

#[tokio::test]
async fn the_documented_user_may_keep_and_read_it_and_its_text_stays_text() {
    let server = Redis::start().await;
    server.add_documented_user(|_| true);
    let url = server.documented_user_url();
    let election = Client::new([&url]).unwrap().election("job").unwrap();
    let to = "\u{202e}pod\tsite\n1\t1\tleader\tforged\t\t\u{1b}[2J".to_owned();
    record(&election, vec![Entry { to, ..Entry::nobody(Subject::Pod, 1, now(), "\r") }]);
    until("it is written", async || !stored(&server).is_empty()).await;

    let run = async |arguments: &[&str]| {
        Outcome::of(command(&[], &[arguments, &["--redis", &url]].concat())).await.success()
    };
    let (table, json) = (run(&["history"]).await, run(&["history", "-o=json"]).await);
    assert!(
        [&table, &json]
            .iter()
            .all(|text| text.chars().all(|it| it.is_ascii_graphic() || " \n".contains(it)))
    );
    assert_eq!(table.lines().count(), 2, "{table}");
    assert!(
        serde_json::from_str::<Value>(&json).unwrap()["changes"][0]["to"]
            .as_str()
            .unwrap()
            .starts_with('\u{202e}')
    );
    assert!(run(&["status", "-o=json"]).await.contains(r#""silent_processes": 0"#));
    assert_eq!(server.query::<Vec<redis::Value>>(&["ACL", "LOG"]), []);
}

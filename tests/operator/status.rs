//! `redleader status`.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use futures_util::future::join_all;
use redleader::Failover;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use serde_json::{Value, json};

use super::{candidate, client, lead, with_a_leader};
use testkit::operator::{command, status, until_state};
use testkit::process::{Outcome, Process};
use testkit::redis_server::Redis;
use testkit::wait::{soon, until};

async fn table(servers: &[Redis], election: &[&str]) -> Outcome {
    Outcome::of(command(servers, &[&["status"], election].concat())).await
}

fn row<'a>(table: &'a str, first_cell: &str) -> Vec<&'a str> {
    let cells = |line: &'a str| line.split("  ").map(str::trim).filter(|it| !it.is_empty());
    let line = table.lines().find(|line| cells(line).next() == Some(first_cell));
    cells(line.unwrap_or_else(|| panic!("no row for {first_cell} in {table}"))).collect()
}

async fn assert_says(servers: &[Redis], state: &str, words: &str) {
    until_state(servers, "job", state).await;
    let table = table(servers, &["job", "-o=wide"]).await.stdout;
    assert!(row(&table, "job")[2].contains(words), "{table}");
}

#[tokio::test]
async fn it_shows_each_server_and_the_leader_as_a_table_and_as_json() {
    let (mut servers, leadership) = with_a_leader().await;
    let standby = candidate("b", &servers);
    let _standing = tokio::spawn(async move { standby.campaign().await });
    until("all agree, b stands, and the history is written", async || {
        let status = status(&servers, "job").await;
        status["agreeing"] == 3
            && status["candidates"][0].is_object()
            && status["since"].is_string()
    })
    .await;
    servers[2].kill();

    let table = table(&servers, &["-o=wide"]).await.success();
    let up = row(&table, &servers[0].address());
    assert!(up[1..3] == ["yes", "yes (1day)"] && up[3].ends_with(" ms"), "{table}");
    let down = row(&table, &servers[2].address());
    assert!(down[1] == "no" && down[4].contains("refused"), "{table}");
    let token = leadership.token().to_string();
    let job = row(&table, "job");
    assert_eq!((&job[..3], &job[4..7]), (&["job", "a", "-"][..], &["a", &token, "b"][..]));

    let json = Outcome::of(command(&servers, &["status", "--output", "json"])).await.success();
    let json: Value = serde_json::from_str(&json).unwrap();
    let expected = json!({
        "election": "job", "state": "led", "holder": "a", "token": leadership.token(),
        "agreeing": 2, "site": null, "failover": null, "delay_ms": null, "transfer": null,
        "active": ["a"], "last_active": [], "since": json["elections"][0]["since"],
        "why": "it is the first on record", "candidates": [{ "identity": "b", "site": null }],
        "last_tick": null, "is_down": false, "problems": [], "takeover_ms": null,
    });
    assert_eq!((&json["has_quorum"], &json["elections"]), (&json!(true), &json!([expected])));
    let [up, _, down] = &json["servers"].as_array().unwrap()[..] else { panic!("{json}") };
    assert!(up["latency_ms"].is_f64() && up["settled"] == true && down["reachable"] == false);
    let manual = include_str!("../../docs/status.md");
    for key in [&json, &expected, up].iter().flat_map(|it| it.as_object().unwrap().keys()) {
        assert!(manual.contains(&format!("`{key}`")), "docs/status.md lacks {key}");
    }
}

#[tokio::test]
async fn it_says_why_nobody_leads() {
    let mut servers = Redis::start_many(3).await;
    assert_says(&servers, "settling", "settling").await;

    let east = candidate("a", &servers).at_site("east").unwrap();
    for server in &servers {
        server.age().await;
    }
    assert_says(&servers, "free", "Nobody holds it").await;

    lead(&east).await.abandon();
    assert_says(&servers, "waiting_out_lease", "its lease is waited out").await;

    let east = east.with_failover(Failover::After(Duration::from_secs(90)));
    drop(lead(&east).await);
    assert_says(&servers, "reserved", "reserved for site east; others wait the lease and 1m 30s")
        .await;
    drop(lead(&east.with_failover(Failover::Manual)).await);
    assert_says(&servers, "reserved", "reserved for site east; others need transfer --force").await;

    servers[0].kill();
    servers[1].freeze();
    assert_says(&servers, "no_quorum", "Most servers cannot vote").await;
    assert_eq!(table(&servers, &[]).await.code, Some(1));
}

#[tokio::test]
async fn with_nobody_to_answer_it_writes_nothing_even_to_a_new_or_restarted_server() {
    let mut servers = Redis::start_many(3).await;
    let client = redleader::Client::new([servers[0].url()]).unwrap();
    servers[0].age().await;
    lead(&client.election("job").unwrap()).await.abandon();
    client.shutdown().await;
    servers[0].run(&["SAVE"]);
    servers[0].restart().await;

    until_state(&servers[..1], "job", "settling").await;
    table(&servers, &[]).await.success();
    for server in &servers {
        let ran: String = server.query(&["INFO", "commandstats"]);
        assert!(ran.contains("cmdstat_evalsha"), "{ran}");
        for write in ["hset", "hdel", "set", "del"] {
            assert!(!ran.contains(&format!("cmdstat_{write}:")), "{ran}");
        }
    }
}

#[tokio::test]
async fn the_documented_user_sees_every_election_and_a_wrong_password_is_not_shown() {
    let servers = [Redis::start().await];
    let client = redleader::Client::new([servers[0].url()]).unwrap();
    servers[0].age().await;
    let names = (0..700).map(|number| client.election(&format!("job-{number}")).unwrap());
    let names: Vec<_> = names.collect();
    let _held = join_all(names.iter().map(lead)).await;
    servers[0].add_documented_user(|_| true);

    let url = servers[0].documented_user_url();
    let table = Outcome::of(command(&[], &["status", "--redis", &url])).await.success();
    assert_eq!(table.matches("\njob-").count(), 700);

    let url = url.replace("PASSWORD", "hunter2");
    for output in ["table", "json"] {
        let flags = ["status", "--redis", &url, "--output", output];
        let Outcome { code, stdout, stderr } = Outcome::of(command(&[], &flags)).await;
        assert!(code == Some(1) && stdout.contains("WRONGPASS"), "{stdout}");
        assert!(!(stdout + &stderr).contains("hunter2"));
    }
}

#[tokio::test]
async fn other_people_s_text_cannot_steer_the_terminal() {
    const HOSTILE: &str = "\u{1b}]0;owned\u{7}\u{202e}\r";
    let (servers, _leadership) = with_a_leader().await;
    for server in &servers {
        let record = format!("1\tvalue\t5\t2000\t0\tlist\t{HOSTILE}\t{HOSTILE}");
        server.run(&["HSET", "redleader:state", &format!("election:{HOSTILE}"), &record]);
    }
    let is_plain = |text: &str| text.chars().all(|it| it.is_ascii_graphic() || " \n".contains(it));
    let table = table(&servers, &[]).await.success();
    assert!(is_plain(&table) && table.matches(r"\u{1b}]0;owned").count() == 2, "{table:?}");

    let json = Outcome::of(command(&servers, &["status", "--output=json"])).await.success();
    assert!(is_plain(&json), "{json:?}");
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["elections"][0]["holder"], HOSTILE);
}

#[tokio::test]
async fn a_full_or_read_only_server_is_reachable_and_cannot_vote() {
    let (servers, _leadership) = with_a_leader().await;
    servers[0].run(&["CONFIG", "SET", "maxmemory", "1"]);
    servers[1].run(&["REPLICAOF", "127.0.0.1", &servers[2].address().replace("127.0.0.1:", "")]);
    let outcome = table(&servers, &["-o=wide"]).await;
    let json: Value = serde_json::from_str(&table(&servers, &["-o=json"]).await.stdout).unwrap();
    assert_eq!(outcome.code, Some(1));
    for (index, remedy) in [(0, "raise maxmemory"), (1, "a replica cannot vote")] {
        let cells = row(&outcome.stdout, &servers[index].address());
        assert!(cells[1] == "yes, but cannot vote" && cells[4].contains(remedy), "{cells:?}");
        let server = &json["servers"][index];
        assert!(server["reachable"] == true && server["can_vote"] == false, "{server}");
    }
}

#[tokio::test]
async fn a_reader_that_leaves_is_no_error() {
    let (servers, _leadership) = with_a_leader().await;
    let commands = [
        &["status"][..],
        &["status", "--watch"],
        &["history"],
        &["check"],
        &["completions", "bash"],
        &["plan", "-f=/dev/null"],
    ];
    for arguments in commands {
        let mut command = tokio::process::Command::from(command(&servers, arguments));
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        command.stdout(writer).stderr(std::process::Stdio::piped()).kill_on_drop(true);
        let output = soon("it ends", command.spawn().unwrap().wait_with_output()).await.unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{arguments:?}: {output:?}");
    }
}

#[tokio::test]
async fn problems_come_first_a_terminal_gets_few_rows_and_filters_find_the_rest() {
    let servers = [Redis::start().await];
    let client = client("a", &servers);
    servers[0].age().await;
    let names = Vec::from_iter((0..60).map(|it| client.election(&format!("job-{it:02}")).unwrap()));
    let _held = join_all(names.iter().map(lead)).await;
    servers[0].run(&["HSET", "redleader:state", "election:zebra", "junk"]);

    let (flags, mut shown) =
        (OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC, Vec::new());
    let terminal = openpt(flags).unwrap();
    unlockpt(&terminal).unwrap();
    let peer = ioctl_tiocgptpeer(&terminal, flags).unwrap();
    let mut child = command(&servers, &["status"]).stdout(peer).spawn().unwrap();
    let read = move || {
        // A terminal ends with an error.
        let _ = File::from(terminal).read_to_end(&mut shown);
        assert!(child.wait().unwrap().success());
        String::from_utf8(shown).unwrap()
    };
    let shown = tokio::task::spawn_blocking(read).await.unwrap();
    assert!(shown.starts_with("Elections: 61. With a problem: 1."), "{shown}");
    assert!(
        shown.rfind("\nzebra").unwrap() < shown.find("\njob-00").unwrap()
            && shown.contains("and 41 more"),
        "{shown}"
    );

    for (flag, jobs, zebras) in [
        ("--all", 60, 2),
        ("--problems", 0, 2),
        ("--filter=JOB-1", 10, 0),
        ("--filter=no_quorum", 0, 2),
    ] {
        let table = table(&servers, &[flag]).await.success();
        assert_eq!(
            [table.matches("\njob-").count(), table.matches("\nzebra").count()],
            [jobs, zebras],
            "{flag}"
        );
    }
}

#[tokio::test]
async fn the_check_fails_when_nobody_stands_but_not_for_a_lock_that_was_abandoned() {
    let (servers, leadership) = with_a_leader().await;
    let check = async |election: &[&str]| table(&servers, &[&["--check"], election].concat()).await;
    client("b", &servers).lock("lock").unwrap().lock().await.unwrap().abandon();
    until("it has lapsed", async || status(&servers, "lock").await["state"] != "led").await;
    check(&[]).await.success();
    assert_eq!(check(&["mistyped"]).await.code, Some(1));

    leadership.release().await.unwrap();
    let Outcome { code, stderr, .. } = check(&[]).await;
    assert_eq!((code, &*stderr), (Some(1), "error: nobody stands\n"));
    table(&servers, &[]).await.success();
}

#[tokio::test]
async fn a_watch_prints_each_change_as_a_line_or_as_json() {
    let (mut servers, leadership) = with_a_leader().await;
    let watch = |format| {
        Process::spawn("status", &mut command(&servers, &["status", "--watch", "-o", format]))
    };
    let (lines, json) = (watch("table"), watch("json"));
    lines.until_logged("ACTIVE").await;
    json.until_logged(r#""active":["a"]"#).await;

    leadership.release().await.unwrap();
    let _next = lead(&candidate("b", &servers)).await;
    lines.until_logged("job: active b; leader b").await;
    json.until_logged(r#""active":["b"]"#).await;
    servers[2].kill();
    lines.until_logged(&format!("server {}: Connection refused", servers[2].address())).await;
    assert!(
        serde_json::from_str::<Value>(json.log().lines().nth(1).unwrap()).unwrap()["servers"]
            .is_array()
    );
}

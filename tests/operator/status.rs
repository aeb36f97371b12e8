//! `redleader status`.

use std::time::Duration;

use redleader::Failover;
use serde_json::{Value, json};

use super::{candidate, lead, with_a_leader};
use testkit::operator::{command, status, until_state};
use testkit::process::Outcome;
use testkit::redis_server::Redis;
use testkit::wait::until;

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
    let table = table(servers, &["job"]).await.stdout;
    assert!(row(&table, "job")[5].starts_with(words), "{table}");
}

#[tokio::test]
async fn it_shows_each_server_and_the_leader_as_a_table_and_as_json() {
    let (mut servers, leadership) = with_a_leader().await;
    until("all agree", async || status(&servers, "job").await["agreeing"] == 3).await;
    servers[2].kill();

    let table = table(&servers, &[]).await.success();
    let up = row(&table, &servers[0].address());
    assert!(up[1..3] == ["yes", "yes (1day)"] && up[3].ends_with(" ms"), "{table}");
    let down = row(&table, &servers[2].address());
    assert!(down[1] == "no" && down[4].contains("refused"), "{table}");
    let token = leadership.token().to_string();
    assert_eq!(row(&table, "job"), ["job", "a", "-", &token, "2/3", "leads"]);

    let json = Outcome::of(command(&servers, &["status", "--output", "json"])).await.success();
    let json: Value = serde_json::from_str(&json).unwrap();
    let expected = json!({
        "election": "job", "state": "led", "holder": "a", "token": leadership.token(),
        "agreeing": 2, "site": null, "failover": null, "delay_ms": null, "transfer": null,
    });
    assert_eq!((&json["has_quorum"], &json["elections"]), (&json!(true), &json!([expected])));
    let [up, _, down] = &json["servers"].as_array().unwrap()[..] else { panic!("{json}") };
    assert!(up["latency_ms"].is_f64() && up["settled"] == true && down["reachable"] == false);
    let manual = include_str!("../../docs/operating.md");
    for key in [&json, &expected, up].iter().flat_map(|it| it.as_object().unwrap().keys()) {
        assert!(manual.contains(&format!("`{key}`")), "docs/operating.md lacks {key}");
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
    assert_says(&servers, "free", "free").await;

    lead(&east).await.abandon();
    assert_says(&servers, "waiting_out_lease", "waiting out a lease").await;

    let east = east.with_failover(Failover::After(Duration::from_secs(90)));
    drop(lead(&east).await);
    assert_says(&servers, "reserved", "reserved for site east; others wait the lease and 1m 30s")
        .await;
    drop(lead(&east.with_failover(Failover::Manual)).await);
    assert_says(&servers, "reserved", "reserved for site east; others need transfer --force").await;

    servers[0].kill();
    servers[1].freeze();
    assert_says(&servers, "no_quorum", "no quorum").await;
    assert_eq!(table(&servers, &[]).await.code, Some(1));
}

#[tokio::test]
async fn it_never_writes_even_to_a_new_or_restarted_server() {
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
        for write in ["hset", "hdel", "set", "del", "publish"] {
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
    let _held = futures_util::future::join_all(names.iter().map(lead)).await;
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
    assert!(is_plain(&table) && table.matches(r"\u{1b}]0;owned").count() == 3, "{table:?}");

    let json = Outcome::of(command(&servers, &["status", "--output=json"])).await.success();
    assert!(is_plain(&json), "{json:?}");
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["elections"][0]["holder"], HOSTILE);
}

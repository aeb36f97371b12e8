//! Junk in the fields of one election.

use redleader::{Error, State};

use super::{builder, client, lead};
use testkit::operator::{check, command, status};
use testkit::process::Outcome;
use testkit::redis_server::Redis;
use testkit::wait::soon;

const STATE: &str = "redleader:state";

#[tokio::test]
async fn junk_costs_only_its_own_election_is_named_and_is_never_overwritten() {
    let servers = Redis::start_many(3).await;
    let client = client("a", &servers);
    let leadership = lead(&client).await;
    let bad = client.lock("bad").unwrap();
    let _observer = client.election("bad").unwrap().observe();

    for (field, junk) in [
        ("queue:bad", "junk"),
        ("queue:bad", " 99999999999999999999999:20"),
        ("election:bad", "1\n2"),
        ("transfer:bad", ""),
    ] {
        servers.iter().for_each(|server| server.run(&["HSET", STATE, field, junk]));
        assert_eq!(soon("it tries", bad.try_lock()).await.unwrap_err(), Error::NoQuorum);
        leadership.next_token().await.unwrap();
        assert!(client.status().await.unwrap().servers.iter().all(|server| server.up));

        let report = check(&servers, &[]).await;
        assert_eq!(report.code, Some(1));
        assert!(report.stdout.contains(&format!("{field:?} of {STATE}")), "{}", report.stdout);
        assert!(report.stdout.contains("remove that one field"), "{}", report.stdout);
        assert!(Outcome::of(command(&servers, &["status"])).await.success().contains(field));
        assert_eq!(status(&servers, "bad").await["state"], "no_quorum");

        for server in &servers[1..] {
            server.run(&["HDEL", STATE, field]);
        }
        soon("it locks", bad.lock()).await.unwrap().release().await.unwrap();
        assert_eq!(servers[0].query::<String>(&["HGET", STATE, field]), junk);
        assert_eq!(check(&servers, &[]).await.code, Some(0));
        assert_eq!(check(&servers, &["--require-all"]).await.code, Some(1));
        servers[0].run(&["HDEL", STATE, field]);
    }
}

#[tokio::test]
async fn the_runbook_s_repair_of_a_server_s_own_fields_keeps_its_records() {
    let servers = [Redis::start().await];
    let client = client("a", &servers);
    lead(&client).await.abandon();
    servers[0].run(&[
        "HSET",
        STATE,
        "version",
        "junk",
        "a field\nof nobody's",
        "",
        "queue:a\nb",
        "",
    ]);
    let record = servers[0].record("job");
    let report = check(&servers, &[]).await.stdout;
    assert!(
        report.contains("version is missing or unreadable") && !report.contains("delete"),
        "{report}"
    );
    client.shutdown().await;

    let mut lines = include_str!("../../docs/runbook.md").lines();
    let repair = lines.find_map(|line| line.strip_prefix("redis-cli HSET ")).unwrap();
    let repair = repair.replace("\"$(date +%s%3N)\"", "1800000000000");
    servers[0].run(&["HSET"].into_iter().chain(repair.split(' ')).collect::<Vec<_>>());
    assert_eq!(servers[0].record("job"), record);
    check(&servers, &[]).await.success();
    lead(&super::client("b", &servers)).await.release().await.unwrap();
}

#[tokio::test]
async fn a_survey_of_all_reads_each_election_as_a_survey_of_that_one_does() {
    let servers = [Redis::start().await];
    let good = "1\tvalue\t5\t2000\t0\tlist\tsite\tsomeone";
    let spoilt = [
        ("1\t", "+1\t"),
        ("1\t", "01\t"),
        ("1\t", "1000000000000000\t"),
        ("value", ""),
        ("\t5", "\t9000000000000000"),
        ("site", "a\tb"),
        ("site", "a\nb"),
        ("\tsomeone", ""),
        (good, ""),
    ];
    let queues =
        [" 1:20 2:20", "1:20", " 1:20 ", " 1:+2", " 1:2:3", "\t1:20", " 1000000000000000:20"];
    let cases = spoilt.map(|(from, to)| (good.replacen(from, to, 1), " 1:20")).into_iter();
    let client = client("a", &servers);
    lead(&client).await.release().await.unwrap();
    for (number, (record, queue)) in cases.chain(queues.map(|it| (good.to_owned(), it))).enumerate()
    {
        servers[0].run(&[
            "HSET",
            STATE,
            &format!("election:{number}"),
            &record,
            &format!("queue:{number}"),
            queue,
        ]);
        servers[0].run(&["SET", &format!("redleader:lock:{number}"), "value", "EX", "600"]);
    }
    client.shutdown().await;

    let builder = builder("a", [servers[0].url().parse().unwrap()]);
    let all = builder.survey(None).await.unwrap().elections;
    assert_eq!((all.len(), all.iter().filter(|it| it.state == State::Led).count()), (16, 2));
    for election in all {
        assert_eq!(builder.survey(Some(&election.name)).await.unwrap().elections, [election]);
    }
}

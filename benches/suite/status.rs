//! How long `status` and `history` take with ten thousand elections, and what they cost while idle.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use redleader_election::internal::history::{self, Entry, Subject};

use crate::controller::start_two;
use crate::elections::Pair;
use crate::locker::{client, urls};
use crate::population::add_cron_jobs;
use crate::report::{Spread, Table, megabytes, time};
use crate::roles::election_name;
use crate::sizes::Sizes;
use crate::usage::now;
use testkit::cluster::{ADMIN, Cluster};
use testkit::process::Outcome;
use testkit::redis_server::{Redis, url_list};
use testkit::wait::until;

/// With these, ten thousand elections are past the history's cap.
const OLD_TERMS: u64 = 10;

pub async fn of_many(program: &Path, sizes: &Sizes) -> Table {
    let header = [
        "Elections",
        "History",
        "status",
        "status -o json",
        "status ELECTION",
        "history",
        "Other writes while idle",
    ];
    let mut table = Table::new("Status of many elections: median / slowest", &header);
    let count = sizes.elections;

    let servers = Redis::start_many(3).await;
    let addresses = urls(&servers, Duration::ZERO);
    let pair = Pair::start(count, &addresses, sizes.lease).await;
    let (what, one) = (format!("{count} of the library"), election_name(0));
    add_row(&mut table, [&what, &one], program, &servers, sizes).await;
    let writer = client(&addresses, sizes.lease);
    for token in 1..=OLD_TERMS {
        for election in (0..count).map(|index| writer.election(&election_name(index)).unwrap()) {
            let entry = Entry::nobody(
                Subject::Leader,
                token,
                history::now(),
                "the leader stopped renewing",
            );
            history::record(&election, vec![Entry { to: format!("worker-{token}"), ..entry }]);
        }
        until_quiet(&servers[0]).await;
    }
    add_row(&mut table, [&what, &one], program, &servers, sizes).await;
    drop((pair, writer, servers));

    let (mut cluster, servers) = (Cluster::start().await, Redis::start_many(3).await);
    // It has nothing to do here, and would spend a core on it.
    cluster.stop_manager();
    add_cron_jobs(&cluster.client(ADMIN).await, count).await;
    let _controllers = start_two(&cluster, &urls(&servers, Duration::ZERO), sizes, &[]).await;
    add_row(&mut table, [&format!("{count} CronJobs"), "default/job-0"], program, &servers, sizes)
        .await;
    table
}

async fn add_row(
    table: &mut Table,
    [what, one]: [&str; 2],
    program: &Path,
    servers: &[Redis],
    sizes: &Sizes,
) {
    let run = async |arguments: &[&str]| {
        let (mut command, started) = (Command::new(program), now());
        command.args(arguments).args(["--redis", &url_list(servers)]);
        (Outcome::of(command).await.success(), now() - started)
    };
    let summary = format!("Elections: {}. With a problem: none.\n\n", sizes.elections);
    until("all are led, and everyone answers", async || {
        run(&["status"]).await.0.starts_with(&summary)
    })
    .await;
    until_quiet(&servers[0]).await;
    let writes = other_writes(&servers[0], sizes.short_run).await;
    let mut times = Vec::new();
    for arguments in [&["status"][..], &["status", "-o=json"], &["status", one], &["history"]] {
        let mut samples = Vec::new();
        for _ in 0..sizes.slow_rounds {
            samples.push(run(arguments).await.1);
        }
        let Spread { median, p99, .. } = Spread::of(samples);
        times.push(format!("{} / {}", time(median), time(p99)));
    }
    let size = megabytes(history_bytes(&servers[0]));
    table.add(&[&what, &size, &times[0], &times[1], &times[2], &times[3], &writes]);
}

fn history_bytes(server: &Redis) -> u64 {
    server.query::<Option<u64>>(&["HGET", "redleader:history", "\tbytes"]).unwrap_or_default()
}

async fn until_quiet(server: &Redis) {
    until("the history is written", async || {
        let before = history_bytes(server);
        tokio::time::sleep(Duration::from_millis(500)).await;
        before > 0 && history_bytes(server) == before
    })
    .await;
}

/// Those to any key but the ones that a renewal has always written.
async fn other_writes(server: &Redis, period: Duration) -> usize {
    let (mut monitor, ends_at) = (server.connect(), now() + period);
    let count = move || {
        redis::cmd("MONITOR").exec(&mut monitor).unwrap();
        let mut count = 0;
        while now() < ends_at {
            let line: String = redis::from_redis_value(monitor.recv_response().unwrap()).unwrap();
            let words: Vec<_> = line.split('"').skip(1).step_by(2).take(2).collect();
            if let ["SET" | "DEL" | "HSET" | "HDEL", key] = words[..] {
                count +=
                    usize::from(key != "redleader:state" && !key.starts_with("redleader:lock:"));
            }
        }
        count
    };
    tokio::task::spawn_blocking(count).await.unwrap()
}

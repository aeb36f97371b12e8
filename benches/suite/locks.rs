//! The library's lock, beside rslock's.

use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::getpid;
use tokio::task::JoinSet;

use crate::locker::{Library, Locker, urls};
use crate::report::{Spread, Table, megabytes, network, time};
use crate::roles;
use crate::sizes::Sizes;
use crate::usage::{cpu_time, now};
use testkit::process::Outcome;
use testkit::redis_server::Redis;
use testkit::wait::until;

const LIBRARIES: [Library; 2] = [Library::Redleader, Library::Rslock];
const TASKS: usize = 64;
const CONTENDERS: usize = 8;

pub async fn one_task(sizes: &Sizes) -> Table {
    let mut table = Table::of_times("Lock and unlock, one task", &["What", "Network"]);
    let servers = Redis::start_many(3).await;
    for &delay in sizes.delays {
        let urls = urls(&servers, delay);
        let [ours, theirs] = connect_both(&urls, sizes).await;
        let mut ping = redis::Client::open(&*urls[1]).unwrap().get_connection().unwrap();
        let mut samples = [const { Vec::new() }; 4];
        for _ in 0..sizes.turns {
            let turn = sizes.turn;
            let round_trip = async || redis::cmd("PING").exec(&mut ping).unwrap();
            samples[0].extend(repeat(turn / 4, round_trip).await);
            samples[1].extend(repeat(turn, async || theirs.lock("a").await.unlock().await).await);
            samples[2].extend(repeat(turn, async || ours.lock("a").await.unlock().await).await);
        }
        // For a lease, so that it covers the time both before and after the silence is noticed.
        servers[0].freeze();
        samples[3] = repeat(sizes.lease, async || ours.lock("b").await.unlock().await).await;
        servers[0].thaw();
        let names = ["one round trip", "rslock", "redleader", "redleader, a silent server"];
        for (name, samples) in names.iter().zip(samples) {
            table.add_times(&[name, &network(delay)], Spread::of(samples));
        }
    }
    table
}

pub async fn many_tasks(sizes: &Sizes) -> Table {
    let title = format!("Lock and unlock, {TASKS} tasks on their own names");
    let mut table =
        Table::of_times(&title, &["Library", "A second", "CPU for one: client, servers"]);
    let servers = Redis::start_many(3).await;
    let lockers = connect_both(&urls(&servers, Duration::ZERO), sizes).await;
    // The time, and the CPU time of this process and of the servers.
    let clocks = || [now(), cpu_time(getpid()), servers.iter().map(|it| cpu_time(it.pid())).sum()];
    let mut results = [const { (Vec::new(), [Duration::ZERO; 3]) }; 2];
    for _ in 0..sizes.turns {
        for (locker, (samples, spent)) in lockers.iter().zip(&mut results) {
            let (before, turn) = (clocks(), sizes.turn);
            let tasks =
                (0..TASKS).map(|task| {
                    let (locker, name) = (locker.clone(), format!("task-{task}"));
                    async move {
                        repeat(turn, async move || locker.lock(&name).await.unlock().await).await
                    }
                });
            samples.extend(JoinSet::from_iter(tasks).join_all().await.concat());
            let after = clocks();
            *spent = std::array::from_fn(|it| spent[it] + after[it].saturating_sub(before[it]));
        }
    }
    for (library, (samples, [elapsed, cpu @ ..])) in LIBRARIES.iter().zip(results) {
        let cpu = cpu.map(|it| format!("{} µs", (it / samples.len() as u32).as_micros()));
        let rate = per_second(samples.len(), elapsed);
        table.add_times(&[library, &rate, &cpu.join(", ")], Spread::of(samples));
    }
    table
}

pub async fn contention(sizes: &Sizes) -> Table {
    let header =
        ["Library", "Handovers a second", "Locks a second", "Smallest share", "Longest wait"];
    let mut table = Table::new(&format!("One lock, {CONTENDERS} processes"), &header);
    let servers = Redis::start_many(3).await;
    let urls = urls(&servers, Duration::ZERO);
    connect_both(&urls, sizes).await;
    for library in [Library::Redleader, Library::Rslock, Library::EagerRslock] {
        let (from, length) = (now() + sizes.turn, sizes.turn * sizes.turns as u32);
        let command = || roles::contender(library, [from, from + length], &urls, sizes.lease);
        let outcomes = join_all((0..CONTENDERS).map(|_| Outcome::of(command()))).await;
        let (mut holders, mut longest_wait) = (Vec::new(), Duration::ZERO);
        for (process, outcome) in outcomes.into_iter().enumerate() {
            for line in outcome.success().lines() {
                let parse = |micros: &str| Duration::from_micros(micros.parse().unwrap());
                let (asked_at, locked_at) = line.split_once(' ').unwrap();
                longest_wait = longest_wait.max(parse(locked_at) - parse(asked_at));
                holders.push((parse(locked_at), process));
            }
        }
        holders.sort_unstable();
        let handovers = holders.windows(2).filter(|pair| pair[0].1 != pair[1].1).count();
        let locks_of = |process| holders.iter().filter(|(_, holder)| *holder == process).count();
        let fewest = (0..CONTENDERS).map(locks_of).min().unwrap();
        table.add(&[
            &library,
            &per_second(handovers, length),
            &per_second(holders.len(), length),
            &format!("{:.1}%", fewest as f64 * 100.0 / holders.len() as f64),
            &time(longest_wait),
        ]);
    }
    table
}

pub async fn short_lived_names(sizes: &Sizes) -> Table {
    let header = ["Names", "Took", "Redis before", "Redis after", "Keys left", "Fields left"];
    let mut table = Table::new("Short-lived lock names", &header);
    for names in [sizes.names / 10, sizes.names] {
        let servers = Redis::start_many(3).await;
        let urls = urls(&servers, Duration::ZERO);
        let locker = Locker::connect(Library::Redleader, &urls, sizes.lease).await;
        let size = |field| megabytes(servers[0].info(field).parse().unwrap());
        let memory = || format!("{} (Lua: {})", size("used_memory"), size("used_memory_vm_total"));
        let (before, started) = (memory(), now());
        let tasks = (0..TASKS).map(|task| {
            let locker = locker.clone();
            async move {
                for name in (task..names).step_by(TASKS) {
                    locker.lock(&format!("order-{name}")).await.unlock().await;
                }
            }
        });
        JoinSet::from_iter(tasks).join_all().await;
        let took = time(now() - started);
        // A release returns at a majority, and this server may be the last.
        let keys = || servers[0].query::<u64>(&["DBSIZE"]);
        until("the last lock is gone", async || keys() == 1).await;
        tokio::time::sleep(sizes.lease).await;
        let fields: u64 = servers[0].query(&["HLEN", "redleader:state"]);
        table.add(&[&names, &took, &before, &memory(), &keys(), &fields]);
    }
    table
}

async fn connect_both(urls: &[String], sizes: &Sizes) -> [Locker; 2] {
    let [ours, theirs] = LIBRARIES.map(|library| Locker::connect(library, urls, sizes.lease));
    [ours.await, theirs.await]
}

/// Runs `work` again and again for `period`, and times each run.
async fn repeat(period: Duration, mut work: impl AsyncFnMut()) -> Vec<Duration> {
    let (ends_at, mut samples) = (now() + period, Vec::new());
    while samples.is_empty() || now() < ends_at {
        let started = now();
        work().await;
        samples.push(now() - started);
    }
    samples
}

fn per_second(count: usize, elapsed: Duration) -> String {
    format!("{:.0}", count as f64 / elapsed.as_secs_f64())
}

//! `make demo`: starts real servers and two controllers, breaks one thing at a time, and prints
//! who is active and how long each recovery took.

mod environment;
mod faults;
mod lost_node;
mod singleton;
mod sites;

use std::collections::BTreeMap;
use std::time::Duration;

use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use environment::Environment;
use faults::Fault;

#[derive(Parser)]
struct Options {
    /// Go through the faults this many times, and print each one's median and slowest recovery
    #[arg(long, default_value_t = 1)]
    rounds: usize,
    /// Show two clusters that share a workload instead
    #[arg(long, conflicts_with = "rounds")]
    sites: bool,
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let options = Options::parse();
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Redis ignores SIGHUP, so it would outlive a closed terminal.
    let mut hangup = signal(SignalKind::hangup())?;
    // Dropping the demo's future stops every process that it started.
    tokio::select! {
        biased;
        _ = interrupt.recv() => println!("\nInterrupted."),
        _ = terminate.recv() => println!("\nTerminated."),
        _ = hangup.recv() => return Ok(()),
        () = demo(options.rounds), if !options.sites => {}
        () = sites::demo(), if options.sites => {}
    }
    println!("Everything that the demo started has stopped.");
    Ok(())
}

async fn demo(rounds: usize) {
    let mut environment = Environment::start().await;
    println!("\n{}", environment.describe().await);
    singleton::demo(&environment.singletons).await;

    let mut recoveries: BTreeMap<Fault, Vec<Duration>> = BTreeMap::new();
    for fault in Fault::ALL.repeat(rounds) {
        println!("\n* {}", fault.title());
        match fault.inflict(&mut environment).await {
            Some(took) => {
                println!("  {} after {}", fault.recovery(), milliseconds(took));
                recoveries.entry(fault).or_default().push(took);
            }
            None => println!("  {}", fault.recovery()),
        }
        println!("  {}", environment.describe().await);
    }
    environment.watcher.assert_never_two_active().await;
    println!("\nA watch on the pods found no moment with two active.");
    lost_node::demo(&environment.singletons).await;

    if rounds > 1 {
        for (fault, mut times) in recoveries {
            times.sort_unstable();
            let [median, slowest] = [times[rounds / 2], times[rounds - 1]].map(milliseconds);
            println!("median {median:>10}  slowest {slowest:>10}  {}", fault.title());
        }
    }
}

fn milliseconds(duration: Duration) -> String {
    format!("{:.1} ms", duration.as_secs_f64() * 1000.0)
}

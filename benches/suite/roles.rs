//! What this program does when a benchmark runs it as another process.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use crate::locker::{Library, Locker, client};
use crate::usage::now;

pub const HAS_STARTED: &str = "has started";
pub const LEADS_ALL: &str = "leads all at ";
pub const LOST_A_TERM: &str = "lost a term";

#[derive(Subcommand)]
pub enum Role {
    /// Holds one lock with rslock, until SIGTERM
    #[command(hide = true)]
    RslockCandidate {
        name: String,
        #[command(flatten)]
        servers: Servers,
    },
    /// Takes one lock over and over. Prints when it asked for it and got it, in microseconds
    #[command(hide = true)]
    Contender {
        library: Library,
        from_us: u64,
        until_us: u64,
        #[command(flatten)]
        servers: Servers,
    },
    /// Stands in many elections
    #[command(hide = true)]
    Holder {
        elections: usize,
        #[command(flatten)]
        servers: Servers,
    },
}

#[derive(Args)]
pub struct Servers {
    lease_ms: u64,
    urls: Vec<String>,
}

impl Servers {
    fn lease(&self) -> Duration {
        Duration::from_millis(self.lease_ms)
    }
}

pub fn rslock_candidate(name: &str, urls: &[String], lease: Duration) -> Command {
    command(&["rslock-candidate", name], urls, lease)
}

pub fn contender(
    library: Library,
    period: [Duration; 2],
    urls: &[String],
    lease: Duration,
) -> Command {
    let library = library.to_possible_value().unwrap();
    let [from, until] = period.map(|time| time.as_micros().to_string());
    command(&["contender", library.get_name(), &from, &until], urls, lease)
}

pub fn holder(elections: usize, urls: &[String], lease: Duration) -> Command {
    command(&["holder", &elections.to_string()], urls, lease)
}

fn command(role: &[&str], urls: &[String], lease: Duration) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(role).arg(lease.as_millis().to_string()).args(urls);
    command
}

impl Role {
    pub async fn play(self) {
        match self {
            Self::RslockCandidate { name, servers } => hold_with_rslock(&name, &servers).await,
            Self::Contender { library, from_us, until_us, servers } => {
                contend(library, [from_us, until_us].map(Duration::from_micros), &servers).await;
            }
            Self::Holder { elections, servers } => hold_many(elections, &servers).await,
        }
    }
}

async fn hold_with_rslock(name: &str, servers: &Servers) {
    let mut stop = signal(SignalKind::terminate()).unwrap();
    let (manager, lease) = (rslock::LockManager::new(servers.urls.clone()), servers.lease());
    let lock = manager.acquire_no_guard(name, lease).await.unwrap();
    println!("elected");
    while tokio::time::timeout(lease / 4, stop.recv()).await.is_err() {
        let _ = manager.extend(&lock, lease).await;
    }
    lock.release().await;
}

async fn contend(library: Library, [from, until]: [Duration; 2], servers: &Servers) {
    let locker = Locker::connect(library, &servers.urls, servers.lease()).await;
    tokio::time::sleep(from.saturating_sub(now())).await;
    let mut lines = Vec::new();
    while lines.is_empty() || now() < until {
        let asked_at = now();
        let guard = locker.lock("contended").await;
        lines.push(format!("{} {}", asked_at.as_micros(), now().as_micros()));
        guard.unlock().await;
    }
    println!("{}", lines.join("\n"));
}

pub fn election_name(index: usize) -> String {
    format!("team-{}/job-{index}", index % 100)
}

async fn hold_many(elections: usize, servers: &Servers) {
    let client = client(&servers.urls, servers.lease());
    let (held, mut tasks) = (Arc::new(AtomicUsize::new(0)), JoinSet::new());
    for index in 0..elections {
        let election = client.election(&election_name(index)).unwrap();
        let held = held.clone();
        tasks.spawn(async move {
            loop {
                let leadership = election.campaign().await.unwrap();
                if held.fetch_add(1, Relaxed) + 1 == elections {
                    println!("{LEADS_ALL}{}", now().as_micros());
                }
                leadership.ending().await;
                held.fetch_sub(1, Relaxed);
                println!("{LOST_A_TERM}");
            }
        });
    }
    println!("{HAS_STARTED}");
    tasks.join_all().await;
}

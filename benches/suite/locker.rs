//! redleader's lock and rslock's, behind one interface.

use std::fmt;
use std::time::Duration;

use clap::ValueEnum;
use redleader::{Client, Leadership};

use crate::delay::delayed;
use testkit::redis_server::Redis;

#[derive(Clone, Copy, ValueEnum)]
pub enum Library {
    Redleader,
    Rslock,
    /// Tuned for contention. By default it pauses for up to 200 ms.
    EagerRslock,
}

impl fmt::Display for Library {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Redleader => "redleader",
            Self::Rslock => "rslock",
            Self::EagerRslock => "rslock, retrying within 2 ms",
        })
    }
}

#[derive(Clone)]
pub enum Locker {
    Redleader(Client),
    Rslock(rslock::LockManager, Duration),
}

pub enum Guard {
    Redleader(Leadership),
    Rslock(rslock::Lock),
}

pub fn urls(servers: &[Redis], delay: Duration) -> Vec<String> {
    servers.iter().map(|server| delayed(&server.url(), delay)).collect()
}

pub fn client(urls: &[String], lease: Duration) -> Client {
    let builder = Client::builder().servers(urls.iter().map(|url| url.parse().unwrap())).unwrap();
    let identity = format!("candidate-{}", std::process::id());
    builder.lease(lease).unwrap().identity(&identity).unwrap().build().unwrap()
}

impl Locker {
    /// Returns once it has connected, and the servers have settled.
    pub async fn connect(library: Library, urls: &[String], lease: Duration) -> Self {
        let mut manager = rslock::LockManager::new(urls.to_vec());
        let locker = match library {
            Library::Redleader => Self::Redleader(client(urls, lease)),
            Library::Rslock => Self::Rslock(manager, lease),
            Library::EagerRslock => {
                manager.set_retry(u32::MAX, Duration::from_millis(2));
                Self::Rslock(manager, lease)
            }
        };
        locker.lock(&format!("first-of-{}", std::process::id())).await.unlock().await;
        locker
    }

    pub async fn lock(&self, name: &str) -> Guard {
        match self {
            Self::Redleader(client) => {
                Guard::Redleader(client.lock(name).unwrap().lock().await.unwrap())
            }
            Self::Rslock(manager, lease) => {
                Guard::Rslock(manager.acquire_no_guard(name, *lease).await.unwrap())
            }
        }
    }
}

impl Guard {
    pub async fn unlock(self) {
        match self {
            // On a stalled machine it may have lapsed, which is no fault of the benchmark.
            Self::Redleader(leadership) => _ = leadership.release().await,
            Self::Rslock(lock) => lock.release().await,
        }
    }
}

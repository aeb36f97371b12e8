//! Hears each run of the test's programs, on a network that no fault touches.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::machines::RECORDER;

const PORT: u16 = 7000;

/// One start of one container.
#[derive(Clone, Debug)]
pub struct Run {
    /// Its pod's name, and then anything that tells it from other containers and pods of that name.
    pub name: String,
    pub began: Instant,
    pub last_heard: Instant,
}

impl Run {
    /// Whether it has written since then.
    pub fn outlasts(&self, moment: Instant, time: Duration) -> bool {
        self.last_heard > moment + time
    }
}

pub struct Recorder {
    runs: Arc<Mutex<Vec<Run>>>,
    _task: JoinSet<()>,
}

/// A shell command that writes this name until it is killed.
pub fn writer(name: &str) -> String {
    format!("while echo {name}; do usleep 500000; done | nc {RECORDER} {PORT}")
}

impl Recorder {
    pub async fn start() -> Self {
        let listener = TcpListener::bind((RECORDER, PORT)).await.unwrap();
        let (runs, mut task) = (Arc::<Mutex<Vec<Run>>>::default(), JoinSet::new());
        let all = runs.clone();
        task.spawn(async move {
            let mut readers = JoinSet::new();
            loop {
                let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
                let (runs, mut index) = (all.clone(), None);
                readers.spawn(async move {
                    while let Ok(Some(name)) = lines.next_line().await {
                        let (mut runs, now) = (runs.lock().unwrap(), Instant::now());
                        let index = *index.get_or_insert_with(|| {
                            runs.push(Run { name, began: now, last_heard: now });
                            runs.len() - 1
                        });
                        runs[index].last_heard = now;
                    }
                });
            }
        });
        Self { runs, _task: task }
    }

    /// In the order in which they began.
    pub fn of(&self, app: &str) -> Vec<Run> {
        self.runs.lock().unwrap().iter().filter(|it| it.name.starts_with(app)).cloned().collect()
    }
}

//! A client of a Service. It makes a new connection for each request, and keeps every outcome.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::lab::until;

const PAUSE: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_secs(2);
const STEADY_ANSWERS: usize = 20;

pub struct Client {
    /// The name of the pod that answered.
    answers: Arc<Mutex<Vec<Result<String, ErrorKind>>>>,
    _task: JoinSet<()>,
}

impl Client {
    pub fn start(cluster_ip: String) -> Self {
        let (answers, mut task) = (Arc::<Mutex<Vec<_>>>::default(), JoinSet::new());
        let kept = answers.clone();
        task.spawn(async move {
            loop {
                let answer = timeout(TIMEOUT, ask(&cluster_ip)).await;
                let answer = answer.unwrap_or_else(|late| Err(late.into()));
                kept.lock().unwrap().push(answer.map_err(|error| error.kind()));
                sleep(PAUSE).await;
            }
        });
        Self { answers, _task: task }
    }

    /// Waits until a pod that is not `old` has answered many requests in a row, and names it.
    pub async fn until_steady(&self, old: &str) -> String {
        let start = self.answers.lock().unwrap().len();
        until("one pod answers every request", async || {
            let answers = self.answers.lock().unwrap();
            let last = answers[start..].last_chunk::<STEADY_ANSWERS>()?;
            last[0].clone().ok().filter(|pod| pod != old && last.iter().all(|it| *it == last[0]))
        })
        .await
    }

    /// Says how the requests since the last call went. No time is asserted.
    pub fn report(&self, what: &str) {
        let answers = std::mem::take(&mut *self.answers.lock().unwrap());
        let mut failures = BTreeMap::<_, usize>::new();
        for kind in answers.iter().filter_map(|answer| answer.as_ref().err()) {
            *failures.entry(kind).or_default() += 1;
        }
        println!("{what}: {} requests, with the failures {failures:?}", answers.len());
    }
}

async fn ask(ip: &str) -> io::Result<String> {
    let (mut stream, mut reply) = (TcpStream::connect((ip, 80)).await?, String::new());
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
    stream.read_to_string(&mut reply).await?;
    Ok(reply.split_once("\r\n\r\n").ok_or(ErrorKind::UnexpectedEof)?.1.to_owned())
}

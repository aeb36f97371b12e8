//! Keeps a connection to each witness, and asks it whenever a newer answer is wanted.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};

use super::tally::{Heard, Tally, Witness};
use super::witness_answer::ask;
use crate::clock;
use crate::protocol::Instant;
use crate::redis::dial::{Socket, Target};
use crate::redis::endpoint::{Endpoint, Kind, Login};

/// Between two dials of a witness that is down.
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(super) struct WitnessPoller {
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) reply_timeout: Duration,
    /// A witness that was last asked before this is asked again.
    pub(super) wanted: watch::Receiver<Instant>,
}

impl WitnessPoller {
    pub(super) async fn run(self, tally: watch::Sender<Tally>) {
        let (sender, mut news) = mpsc::unbounded_channel();
        let (mut tasks, mut running) = (JoinSet::new(), BTreeMap::<Witness, AbortHandle>::new());
        loop {
            let is_gone = |it: &Witness, _: &mut _| !tally.borrow().witnesses.contains_key(it);
            running.extract_if(.., is_gone).for_each(|(_, task)| task.abort());
            for witness in tally.borrow().witnesses.keys() {
                if !running.contains_key(witness) {
                    let task = self.clone().follow(witness.clone(), sender.clone());
                    running.insert(witness.clone(), tasks.spawn(task));
                }
            }
            tokio::select! {
                Some((witness, heard)) = news.recv() => {
                    tally.send_modify(|tally| tally.record(&witness, heard));
                }
                Some(Err(error)) = tasks.join_next() => assert!(error.is_cancelled(), "{error}"),
            }
        }
    }

    async fn follow(mut self, witness: Witness, news: mpsc::UnboundedSender<(Witness, Heard)>) {
        let (mut connection, mut asked_at) = (None::<(Socket, _)>, Instant::default());
        // An address in the URL may lead to several, and the first may be a stray.
        let mut redial = JoinSet::new();
        while self.wanted.wait_for(|wanted| *wanted > asked_at).await.is_ok() {
            if let Some(Ok(Ok(socket))) = redial.try_join_next() {
                connection = Some((socket, None));
            }
            let answer = async {
                let (socket, uses_hostnames) = match &mut connection {
                    Some(connection) => connection,
                    None => connection.insert((self.dial(&witness, Target::dial).await?, None)),
                };
                asked_at = clock::instant();
                let group = (&*self.endpoint, &self.endpoint.kind);
                ask(socket, group, &witness.address, uses_hostnames).await
            };
            let answer = answer.await;
            let is_doubtful = answer.as_ref().ok().is_none_or(|it| it.others.is_empty());
            if let (None, Some((socket, _)), true) = (&witness.id, &connection, redial.is_empty())
                && (is_doubtful || socket.dialled_at + self.reply_timeout < asked_at)
            {
                let (poller, witness) = (self.clone(), witness.clone());
                redial.spawn(async move { poller.dial(&witness, Target::dial_at_random).await });
            }
            match answer {
                Ok(answer) => {
                    let _ = news.send((witness.clone(), Heard::Answer(asked_at, answer)));
                }
                Err(reason) => {
                    let _ = news.send((witness.clone(), Heard::Failure(reason)));
                    (connection, asked_at) = (None, clock::instant());
                    tokio::time::sleep(PAUSE).await;
                }
            }
        }
    }

    async fn dial<'a, F: Future<Output = Result<Socket, String>>>(
        &'a self,
        witness: &'a Witness,
        dial: impl Fn(Target<'a>, Duration) -> F,
    ) -> Result<Socket, String> {
        let target = Target { database: 0, ..Target::of(&self.endpoint, &witness.address) };
        let dial = |login| dial(Target { login, ..target }, self.reply_timeout);
        let Kind::Sentinel { login: own, .. } = &self.endpoint.kind else {
            return dial(target.login).await;
        };
        let is_refusal =
            |reason: &str| ["NOAUTH", "WRONGPASS"].iter().any(|it| reason.starts_with(it));
        let dialled = match dial(own).await {
            // Sentinels often share the servers' password.
            Err(reason) if *own == Login::default() && is_refusal(&reason) => {
                dial(target.login).await
            }
            dialled => dialled,
        };
        dialled.map_err(|reason| match reason.split_once(':') {
            Some((code, _)) if is_refusal(code) => format!(
                "{code}: it refused the login; set sentinel_password in the URL, or \
                 sentinel_password_file"
            ),
            _ => reason,
        })
    }
}

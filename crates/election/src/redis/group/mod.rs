//! A group whose primary can change (rule 12). Its witnesses are its Sentinels, or all the nodes of
//! its Cluster: a failover changes neither set.

mod tally;
mod witness_answer;
mod witness_poller;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::endpoint::{Address, Endpoint, Kind};
use super::failure;
use crate::protocol::{Instant, Named};
use crate::{Witnesses, clock};
pub(crate) use tally::Tally;
#[cfg(test)]
pub(crate) use tally::{Heard, Witness};
#[cfg(test)]
pub(crate) use witness_answer::OfSentinel;
pub(crate) use witness_answer::{CLUSTER_VOTERS, Primary, WitnessAnswer, ask};
use witness_poller::WitnessPoller;

/// Between two questions, while the witnesses disagree or their primary does not answer.
const ASK_AGAIN: Duration = Duration::from_millis(200);

/// Its tasks end with its last clone.
#[derive(Clone)]
pub(crate) struct Group {
    tally: watch::Receiver<Tally>,
    wanted: watch::Sender<Instant>,
    reply_timeout: Duration,
    /// What its witnesses are called.
    pub(crate) noun: &'static str,
    endpoint: Arc<Endpoint>,
    _task: Arc<JoinSet<()>>,
}

impl Group {
    pub(super) fn start(endpoint: Arc<Endpoint>, reply_timeout: Duration) -> Self {
        let noun = if endpoint.kind == Kind::Cluster { "nodes" } else { "Sentinels" };
        let (publisher, tally) = watch::channel(Tally::new(endpoint.addresses().cloned()));
        let wanted = watch::Sender::default();
        let poller =
            WitnessPoller { endpoint: endpoint.clone(), reply_timeout, wanted: wanted.subscribe() };
        let _task = Arc::new(JoinSet::from_iter([poller.run(publisher)]));
        Self { tally, wanted, reply_timeout, noun, endpoint, _task }
    }

    /// The present primary of one of its voters.
    pub(super) async fn find(&self, part: usize) -> Result<Primary, String> {
        Ok(self.named_after(part, clock::instant()).await?.0)
    }

    /// Gives a time, not before `since`, after which a majority still named this primary.
    pub(super) async fn confirm(
        &self,
        part: usize,
        primary: &Primary,
        since: Instant,
    ) -> Result<Named, String> {
        let (named, when) = self.named_after(part, since).await?;
        if named.is(primary) { Ok(when) } else { Err(self.moved_to(&named)) }
    }

    /// Returns once a majority names another. It asks nothing itself.
    pub(super) async fn replaced(&self, part: usize, primary: &Primary) -> String {
        let mut tally = self.tally.clone();
        loop {
            if let Some((named, _)) = tally.borrow_and_update().named(part)
                && !named.is(primary)
            {
                return self.moved_to(named);
            }
            if tally.changed().await.is_err() {
                return self.no_majority(clock::instant());
            }
        }
    }

    pub(super) async fn poll_until_replaced(&self, part: usize, primary: &Primary) -> String {
        tokio::select! {
            reason = self.replaced(part, primary) => reason,
            never = self.keep_asking() => never,
        }
    }

    /// Asks every witness, and waits for the slow ones too.
    pub(crate) async fn hear_all(&self) -> Vec<String> {
        let (since, mut tally) = (clock::instant(), self.tally.clone());
        self.ask();
        let _ = timeout(self.reply_timeout, tally.wait_for(|tally| !tally.awaits(since))).await;
        let tally = self.tally.borrow();
        tally.failures().map(|(witness, reason)| self.describe(&tally, witness, reason)).collect()
    }

    /// Logs each witness that goes down or comes back. It never returns.
    pub(super) async fn log_changes(&self, server: &Endpoint) {
        let (mut tally, mut down) = (self.tally.clone(), BTreeSet::new());
        while tally.changed().await.is_ok() {
            let tally = tally.borrow_and_update();
            let was_down = std::mem::take(&mut down);
            for (witness, reason) in tally.failures() {
                if down.insert(witness.clone()) && !was_down.contains(witness) {
                    warn!(%server, %witness, reason, "a witness of the Redis server is down");
                }
            }
            for witness in was_down.difference(&down) {
                info!(%server, %witness, "a witness of the Redis server is back, or has left its group");
            }
        }
        panic!("the witnesses of {server} can no longer be asked");
    }

    pub(crate) fn witnesses(&self) -> Witnesses {
        let tally = self.tally.borrow();
        Witnesses { up: tally.answering(), total: tally.size() }
    }

    /// How many witnesses must name a primary.
    pub(crate) fn needed(&self) -> usize {
        self.tally.borrow().needed()
    }

    async fn named_after(&self, part: usize, since: Instant) -> Result<(Primary, Named), String> {
        let named = |tally: &Tally| tally.named(part).filter(|(_, it)| it.at >= since).cloned();
        if let Some(named) = named(&self.tally.borrow()) {
            return Ok(named);
        }
        // Calls that are sent together share one question.
        if *self.wanted.borrow() < since {
            self.ask();
        }
        let mut tally = self.tally.clone();
        let decided = async {
            let decided = tally.wait_for(|tally| named(tally).is_some() || !tally.awaits(since));
            named(&*decided.await.ok()?)
        };
        let named = tokio::select! {
            named = timeout(self.reply_timeout, decided) => named.ok().flatten(),
            never = self.keep_asking() => never,
        };
        named.ok_or_else(|| self.no_majority(since))
    }

    fn ask(&self) {
        self.wanted.send_replace(clock::instant());
    }

    /// However many wait, the witnesses get one question in each pause.
    async fn keep_asking<T>(&self) -> T {
        loop {
            sleep(ASK_AGAIN).await;
            if *self.wanted.borrow() + ASK_AGAIN / 2 < clock::instant() {
                self.ask();
            }
        }
    }

    fn moved_to(&self, primary: &Primary) -> String {
        format!("its {} now name {} as primary, in a new epoch", self.noun, primary.address)
    }

    /// Once some witness answers, the URL is right, and one that is silent may be gone for good.
    fn describe(&self, tally: &Tally, witness: &Address, reason: &str) -> String {
        match tally.answering() {
            0 => format!("{witness}: {reason}"),
            _ => {
                let reason = failure::without_advice_on_address(reason);
                format!("{witness}: {reason}; {}", self.cure())
            }
        }
    }

    fn cure(&self) -> String {
        match &self.endpoint.kind {
            Kind::Sentinel { name, .. } => format!(
                "if it is gone for good, run SENTINEL RESET {name} on each Sentinel that is left, \
                 and list only those"
            ),
            _ => "if it is gone for good, run CLUSTER FORGET with its id on each node that is left"
                .to_owned(),
        }
    }

    fn no_majority(&self, since: Instant) -> String {
        let tally = self.tally.borrow();
        let (size, needed) = (tally.size(), tally.needed());
        let cause = match tally.failures().next() {
            _ if needed > size && tally.answering() > 0 => {
                return format!(
                    "{needed} Sentinels must name its primary, and those that answer know of only \
                     {size}, as after a reset; if the group has shrunk for good, lower its quorum, \
                     list only those, and restart this process"
                );
            }
            Some((witness, reason)) => self.describe(&tally, witness, reason),
            None if tally.awaits(since) => "some do not answer in time".to_owned(),
            None if tally.answering() < size => {
                format!("one is listed that cannot be reached; {}", self.cure())
            }
            None => "they disagree, as during a failover".to_owned(),
        };
        format!("no majority of its {size} {} names one primary; {cause}", self.noun)
    }
}

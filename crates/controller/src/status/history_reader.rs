//! Reads the history for the elections' tasks, which may not have seen when and why a change came.

use std::time::Duration;

use redleader_election::Client;
use redleader_election::internal::history::{Change, read_quickly};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::sleep;

use super::election::ElectionHandle;

/// The leader has usually written its entry by then. The questions of this time share one reading.
const PAUSE: Duration = Duration::from_millis(400);

type Question = (String, oneshot::Sender<Vec<Change>>, watch::Sender<()>);

#[derive(Clone)]
pub struct HistoryReader(mpsc::UnboundedSender<Question>);

impl HistoryReader {
    /// The future does the reading, and reads nothing while nobody asks.
    pub fn new(client: Client) -> (Self, impl Future<Output = ()>) {
        let (sender, mut waiting) = mpsc::unbounded_channel::<Question>();
        let read = async move {
            while let Some(first) = waiting.recv().await {
                sleep(PAUSE).await;
                let questions =
                    [first].into_iter().chain(std::iter::from_fn(|| waiting.try_recv().ok()));
                let questions =
                    Vec::from_iter(questions.filter(|(_, reply, _)| !reply.is_closed()));
                let names = Vec::from_iter(questions.iter().map(|(name, ..)| &**name));
                let mut histories = read_quickly(&client, &names).await;
                for (name, reply, wake) in questions {
                    let _ = reply.send(histories.remove(&name).unwrap_or_default());
                    wake.send_replace(());
                }
            }
        };
        (Self(sender), read)
    }

    /// The answer wakes the election's task.
    pub fn ask(&self, election: &ElectionHandle) -> oneshot::Receiver<Vec<Change>> {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send((election.name(), reply, election.wake.clone()));
        answer
    }
}

//! A candidate takes the election back from a leader of a lower priority.

use std::convert::Infallible;
use std::time::Duration;

use tracing::info;

use crate::driver::{Command, Handle};
use crate::protocol::{Name, Precedence};
use crate::{Observer, Transfer, clock};

const LOOKS_PER_LEASE: u32 = 16;

pub(crate) async fn run(
    driver: &Handle,
    slots: Vec<(Name, Observer)>,
    priority: u8,
    after: Duration,
) -> Infallible {
    let mut stands_since = clock::instant();
    loop {
        tokio::time::sleep(driver.lease() / LOOKS_PER_LEASE).await;
        // So that a machine which keeps losing its servers takes nothing back.
        if !driver.ask(Command::Status).await.is_some_and(|status| status.has_quorum) {
            stands_since = clock::instant();
            continue;
        }
        let leaders = slots.iter().filter_map(|(name, observer)| Some((name, observer.rival()?)));
        let lowest = leaders.min_by_key(|(_, claim)| claim.declared().priority);
        if let Some((election, leader)) = lowest
            && leader.declared().priority < priority
            && clock::instant().since(stands_since) >= after
        {
            let (identity, leader) = (driver.identity(), &*leader.identity);
            info!(
                election = &**election,
                leader, "asking a leader of a lower priority to step down"
            );
            let to = if leader == identity { driver.process() } else { identity };
            let transfer = Transfer::start(driver, election, Some(to), Precedence::FailsBack);
            if let Err(reason) = async { transfer?.finish().await }.await {
                info!(election = &**election, %reason, "the failback will be tried again");
            }
            stands_since = clock::instant();
        }
    }
}

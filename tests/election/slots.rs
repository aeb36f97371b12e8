//! Slots and priorities among tasks, in one process and in several.

use std::cell::Cell;

use futures_util::future::join_all;
use tokio::sync::Barrier;

use super::{client, lead};
use testkit::redis_server::Redis;
use testkit::wait::soon;

#[tokio::test]
async fn tasks_fill_every_slot_and_never_share_one() {
    let servers = Redis::start_many(3).await;
    let clients = ["a", "b", "c"].map(|identity| client(identity, &servers));
    // For each slot, its last token and whether it is held.
    let seen = [(); 3].map(|()| Cell::new((0, false)));
    let all_held = Barrier::new(seen.len());
    let work = async |task: usize| {
        let slots =
            clients[task % clients.len()].election("job").unwrap().slots(seen.len()).unwrap();
        let leadership = slots.campaign().await.unwrap();
        let (token, was_held) = seen[leadership.slot()].replace((leadership.token(), true));
        assert!(token < leadership.token() && !was_held);
        all_held.wait().await;
        seen[leadership.slot()].set((leadership.token(), false));
        leadership.release().await.unwrap();
    };
    soon("every task has had a slot", join_all((0..90).map(work))).await;
}

#[tokio::test]
async fn tasks_of_one_client_go_by_priority_and_then_in_turn() {
    let servers = Redis::start_many(1).await;
    let client = client("a", &servers);
    let first = lead(&client).await;
    let campaign = async |priority| {
        let election = client.election("job").unwrap().with_priority(priority);
        election.campaign().await.unwrap().token()
    };
    let campaigns = soon("each has led", join_all([0, 7, 200, 7].map(campaign)));
    let (tokens, released) = tokio::join!(biased; campaigns, first.release());
    released.unwrap();
    assert!([2, 1, 3, 0].map(|task| tokens[task]).is_sorted(), "{tokens:?}");
}

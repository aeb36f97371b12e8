//! How the requests of many elections share calls and messages.

use std::collections::BTreeSet;
use std::time::Duration;

use super::fixture::*;
use crate::protocol::{
    Candidacy, Instant, MAX_REQUESTS_PER_CALL, Name, Node, Now, Output, Step, Timing,
};
use crate::redis::script::decode_notice;

const FULL_CALLS: usize = 3;
const ELECTIONS: usize = FULL_CALLS * MAX_REQUESTS_PER_CALL;

fn stand_in_all(node: &mut Node, now: Now) {
    for index in 0..ELECTIONS {
        node.follow(&format!("e{index}").into(), Some(Candidacy::default()), now);
    }
}

fn calls_to_each_server(fixture: &Fixture, who: usize, step: Step) -> usize {
    fixture.processes[who].sent.iter().filter(|sent| **sent == step).count() / 3
}

#[tokio::test]
async fn votes_commits_and_renewals_fill_their_calls() {
    let mut fixture = Fixture::settled().await;
    fixture.act(X, stand_in_all);
    assert_eq!(fixture.processes[X].times_elected(), ELECTIONS);
    fixture.pass(LEASE / 4);

    for step in [Step::Vote, Step::Commit, Step::Renew] {
        assert_eq!(calls_to_each_server(&fixture, X, step), FULL_CALLS, "{step:?}");
    }
}

#[tokio::test]
async fn a_standby_follows_every_election_from_the_messages_alone() {
    let mut fixture = Fixture::settled().await;
    fixture.act(X, stand_in_all);
    fixture.act(Y, |node, now| {
        (0..ELECTIONS).for_each(|index| node.follow(&format!("e{index}").into(), None, now));
    });
    fixture.processes[Y].sent.clear();
    fixture.processes[Y].outputs.clear();
    fixture.pass(LEASE * 2);

    assert_eq!(calls_to_each_server(&fixture, Y, Step::Observe), 0);
    let renewed = fixture.processes[Y].outputs.iter().filter_map(|output| match output {
        Output::RivalChanged { election, rival } => {
            Some((election, rival.as_ref().expect("the leader never seems gone").until))
        }
        _ => None,
    });
    let still_led = renewed.filter(|(_, until)| *until > fixture.now).map(|(election, _)| election);
    assert_eq!(still_led.collect::<BTreeSet<_>>().len(), ELECTIONS);
}

#[tokio::test]
async fn steps_share_calls_across_elections_and_keep_their_order_within_one() {
    let mut fixture = Fixture::settled().await;
    let [a, b, c]: [Name; 3] = ["a", "b", "c"].map(Name::from);
    fixture.intercept(X, &[A, B, C]);
    fixture.act(X, |node, now| {
        let stand = |node: &mut Node, name| node.follow(name, Some(Candidacy::default()), now);
        stand(node, &a);
        node.forget(&a, now);
        stand(node, &b);
        node.forget(&b, now);
        stand(node, &a);
        stand(node, &c);
    });

    let calls = fixture.cut(X, &[A]);
    let shape = calls.iter().map(|call| {
        (call.step, call.requests.iter().map(|request| &*request.election).collect::<String>())
    });
    let expected = [(Step::Vote, "ab"), (Step::Release, "ab"), (Step::Vote, "ac")];
    assert_eq!(shape.collect::<Vec<_>>(), expected.map(|(step, names)| (step, names.to_owned())));
}

#[test]
fn a_batch_renews_once_in_each_quarter_lease_and_batches_spread_over_it() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let timing = Timing { lease: Duration::from_millis(random.u64(500..=300_000)) };
        let (started, interval) = (Instant(Duration::from_nanos(random.u64(..))), timing.lease / 4);
        let batches: BTreeSet<_> = (0..100).map(|batch| timing.renews_at(started, batch)).collect();
        assert!(batches.iter().all(|at| started < *at && *at <= started + interval));
        let gaps = batches.iter().zip(batches.iter().skip(1)).map(|(at, next)| next.since(*at));
        assert!(batches.len() == 32 && gaps.min().unwrap() >= interval / 33);

        let batch = random.u64(..);
        let first = timing.renews_at(started, batch);
        assert_eq!(timing.renews_at(first, batch), first + interval);
    }
}

/// Processes of two releases share a channel during an upgrade.
#[test]
fn a_message_is_read_as_documented_by_all_but_its_sender() {
    let message = b"0a-1\nepoch\nrun\n5000\n17\n9\n\
        job\n1\n5000\n9\t0a-2\t17\t5000\t0\tabc\t\tX\n 7:20\n\n\
        free\n1\n-2\n\n\n";
    assert!(decode_notice("0a", message).is_none());

    let notice = decode_notice("0b", message).unwrap();
    assert_eq!((&*notice.epoch, notice.highest_token, notice.as_of), ("epoch", 17, 9));
    let [job, free] = &notice.sightings[..] else { panic!("{notice:?}") };
    let claim = &job.record.as_ref().unwrap().claim;
    assert_eq!((&*job.election, &*claim.identity, job.queue[0].ticket), ("job", "X", 7));
    assert_eq!((&*free.election, &free.record), ("free", &None));
}

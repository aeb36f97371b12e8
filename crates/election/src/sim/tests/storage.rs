//! What is stored on a server, and what it publishes.

use std::collections::BTreeMap;

use super::scenario::*;
use crate::protocol::Step;
use crate::redis::script::decode_notice;
use crate::sim::world::fingerprint;

/// Later releases must read this, so a change here needs a new format and a migration.
#[test]
fn format_1_is_stored_as_documented() {
    let mut world = Setup::sites().begin();
    world.elect(X);
    let value = world.processes[X].guard.clone().unwrap();
    let token = world.processes[X].state.as_ref().unwrap().token;
    let all = ["HRANDFIELD", "redleader:state", "99", "WITHVALUES"];
    let mut state: BTreeMap<String, String> =
        redis::from_redis_value(world.servers[A].command(world.now, &all)).unwrap();
    for field in ["epoch", "run_id", "master_replid"] {
        assert!(state.remove(field).unwrap().len() > 32);
    }
    let details = format!("{token}\t10000\t40000\t{}\teast\tX", fingerprint(3).0);
    let expected = [
        ("format", "1"),
        ("settled_ms", "3600000"),
        ("token", &token.to_string()),
        ("version", "2"),
        ("election:job", &format!("2\t{value}\t{details}")),
    ];
    assert_eq!(state, expected.map(|(field, text)| (field.to_owned(), text.to_owned())).into());
    assert_eq!(world.key(A, "job").as_deref(), Some(&*value));

    world.processes[Y].program.candidacy = Default::default();
    world.challenge(Y);
    let queue = world.field(A, "queue:job").unwrap();
    let ticket = queue.strip_prefix(' ').and_then(|place| place.strip_suffix(":20"));
    assert!(ticket.is_some_and(|ticket| ticket.parse::<u64>().is_ok()), "{queue:?}");

    world.transfer(Y, "west", false);
    world.pass(MOMENT);
    let transfer = world.field(A, "transfer:job").unwrap();
    let (id, rest) = transfer.split_once('\t').unwrap();
    assert!(id.parse::<u64>().is_ok() && rest == "20000\teast\twest\t", "{transfer:?}");

    world.freeze(Y, LONG);
    world.shut_down(X);
    world.pass(MOMENT);
    assert_eq!(world.field(A, "election:job"), Some(format!("5\t-\t{details}")));
    assert_eq!(world.key(A, "job"), None);
}

#[test]
fn an_abandoned_record_is_swept_and_a_live_one_is_not() {
    let mut world = Setup::plain().begin();
    world.stand_in(Y, &["abandoned".to_owned()]);
    world.elect(X);
    world.crash(Y, LONG);
    assert!(!world.is_free("abandoned"));
    assert!(!world.sent_within(X, LEASE * 4).contains(&Step::Reseed));
    assert!(
        world.is_free("abandoned") && [A, B, C].iter().all(|it| world.holder_on(*it).is_some())
    );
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
    let [job, free] = &notice.elections[..] else { panic!("{notice:?}") };
    let claim = &job.record.as_ref().unwrap().claim;
    assert_eq!((&*job.election, &*claim.identity, job.queue[0].ticket), ("job", "X", 7));
    assert_eq!((&*free.election, &free.record), ("free", &None));
}

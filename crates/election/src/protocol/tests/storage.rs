//! What is stored on a server.

use std::collections::BTreeMap;

use super::fixture::*;
use crate::protocol::{Candidacy, Name, Step};

/// Later releases must read this, so a change here needs a new format and a migration.
#[tokio::test]
async fn format_1_is_stored_as_documented() {
    let mut fixture = Fixture::settled().await;
    let east = Candidacy { site: "east".into(), delay: LEASE / 4, ..Candidacy::default() };
    fixture.act(X, |node, now| node.follow(&ELECTION.into(), Some(east), now));

    let value = fixture.term(X).name;
    let mut state: BTreeMap<String, String> =
        fixture.servers[A].query(&["HGETALL", "redleader:state"]);
    for field in ["epoch", "run_id", "master_replid"] {
        assert!(state.remove(field).unwrap().len() > 32);
    }
    let record = format!("2\t{value}\t1700000000000000\t240000\t60000\tabc\teast\tX");
    let expected = [
        ("format", "1"),
        ("settled_ms", "360000"),
        ("token", "1700000000000000"),
        ("version", "2"),
        ("election:job", &record),
    ];
    assert_eq!(state, expected.map(|(field, value)| (field.to_owned(), value.to_owned())).into());
    assert_eq!(fixture.servers[A].lock_key(ELECTION).as_deref(), Some(&*value));
    assert_eq!(fixture.servers[A].query::<i64>(&["PTTL", "redleader:state"]), -1);

    fixture.stand(Y);
    let queue: String = fixture.servers[A].query(&["HGET", "redleader:state", "queue:job"]);
    let ticket = queue.strip_prefix(' ').and_then(|place| place.strip_suffix(":20"));
    assert!(ticket.is_some_and(|ticket| ticket.parse::<u64>().is_ok()), "{queue:?}");

    fixture.act(Y, |node, now| {
        node.transfer(&ELECTION.into(), "west".into(), crate::protocol::Precedence::Usual, now)
    });
    let transfer: String = fixture.servers[A].query(&["HGET", "redleader:state", "transfer:job"]);
    assert_eq!(transfer, "1700000000000000\t480000\teast\twest\t");

    fixture.act(X, |node, now| node.release(&ELECTION.into(), &value, true, now));
    let reservation = "5\t-\t1700000000000000\t240000\t60000\tabc\teast\tX";
    assert_eq!(fixture.servers[A].record(ELECTION).as_deref(), Some(reservation));
    assert_eq!(fixture.servers[A].lock_key(ELECTION), None);
}

#[tokio::test]
async fn an_abandoned_record_is_swept_and_a_live_one_is_not() {
    let mut fixture = Fixture::settled().await;
    let abandoned: Name = "abandoned".into();
    fixture.act(Y, |node, now| node.follow(&abandoned, Some(Candidacy::default()), now));
    fixture.act(Y, |node, now| node.forget(&abandoned, now));

    fixture.stand(X);
    assert!(fixture.servers[A].record("abandoned").is_some());

    fixture.pass(LEASE * 4);
    assert!(!fixture.processes[X].sent.contains(&Step::Reseed));
    for server in &fixture.servers {
        assert_eq!((server.record("abandoned"), server.lock_key("abandoned")), (None, None));
        assert!(server.record(ELECTION).is_some());
    }
}

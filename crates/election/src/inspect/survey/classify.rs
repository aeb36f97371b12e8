//! Says from the servers' readings how one election stands.

use std::time::Duration;

use super::read::ServerReading;
use super::report::{ElectionSurvey, State};
use crate::TransferRequest;
use crate::base::names::unless_empty;
use crate::protocol::{Claim, LockKey};

pub(super) fn classify(
    name: &str,
    up: &[&ServerReading],
    quorum: usize,
    lease: Duration,
) -> ElectionSurvey {
    let up = up.iter().map(|reading| (reading.settled, reading.elections.get(name)));
    let up: Vec<_> = up.filter(|(_, it)| it.is_none_or(|it| it.unreadable.is_none())).collect();
    let replies = || up.iter().filter_map(|(_, shown)| *shown);
    let records = || replies().filter_map(|it| Some((&it.record.as_ref()?.claim, it.key)));
    let is_same = |one: &Claim, other: &Claim| one.value == other.value && one.site == other.site;
    let agreeing = |claim: &Claim| records().filter(|(other, _)| is_same(claim, other)).count();
    let claim =
        records().map(|(claim, _)| claim).max_by_key(|claim| (agreeing(claim), claim.token));

    let on_a_majority = |holds: &dyn Fn(&Claim, &Claim, LockKey) -> bool| {
        claim.is_some_and(|claim| {
            records().filter(|(it, key)| holds(claim, it, *key)).count() >= quorum
        })
    };
    // A live holder renews every quarter lease.
    let is_led = on_a_majority(&|claim, other, key| {
        let is_fresh = matches!(key, LockKey::ExpiresIn(ttl) if ttl > other.lease / 2);
        is_same(claim, other) && other.token > 0 && is_fresh
    });
    let is_reserved = on_a_majority(&|claim, other, key| {
        other.is_for_site() && other.site == claim.site && key == LockKey::Absent
    });
    let taken = replies().filter(|it| it.record.is_some() || it.key != LockKey::Absent).count();
    let settling = claim.map_or(lease, Claim::settling);
    let state = match () {
        () if up.len() < quorum => State::NoQuorum,
        () if is_led => State::Led,
        () if up.iter().filter(|(settled, _)| *settled >= settling).count() < quorum => {
            State::Settling
        }
        () if is_reserved => State::Reserved,
        () if up.len() - taken < quorum => State::WaitingOutLease,
        () => State::Free,
    };

    // What a minority has kept is nobody's hold.
    let claim = claim.filter(|_| state != State::Free);
    let transfers = || replies().filter_map(|shown| shown.transfer.as_ref());
    let transfer =
        transfers().find(|one| transfers().filter(|it| it.id == one.id).count() >= quorum);
    ElectionSurvey {
        name: name.to_owned(),
        state,
        holder: claim.map(|claim| claim.identity.to_string()),
        site: claim.and_then(|claim| unless_empty(&claim.site)),
        failover: claim.and_then(|claim| claim.failover),
        token: claim.map(|claim| claim.token).filter(|token| *token > 0),
        agreeing: claim.map_or(0, agreeing),
        transfer: transfer.map(TransferRequest::of),
    }
}

//! A controller's watch on one pod's renewals, in Redis and on the pod (rule 6).

use std::time::Duration;

use super::record::Record;
use super::rule::Rule;
use super::timing::Moment;

/// One Redis server's version of a pod's key.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub list: u32,
    pub server: usize,
    pub version: u64,
    pub asked_at: Moment,
    pub answered_at: Moment,
}

/// A period in which one server is known to have had one version.
#[derive(Clone, Copy, Debug)]
struct Span {
    version: u64,
    since: Moment,
    until: Moment,
}

#[derive(Clone, Debug)]
pub struct Stillness {
    permit: Duration,
    list: u32,
    record: Record,
    record_since: Moment,
    servers: Vec<Option<Span>>,
}

impl Stillness {
    pub fn new(permit: Duration, record: &Record, list: u32, servers: usize, now: Moment) -> Self {
        Self {
            permit,
            list,
            record: record.clone(),
            record_since: now,
            servers: vec![None; servers],
        }
    }

    /// Whether this watch goes on, if the pod now has this record and the controller this list.
    pub fn is_of(&self, record: &Record, list: u32) -> bool {
        list == self.list && (*record == self.record || !Rule::WatchPod.holds())
    }

    pub fn note(&mut self, reading: Reading) {
        let Reading { list, server, version, asked_at, answered_at } = reading;
        let Some(span) = self.servers.get_mut(server).filter(|_| list == self.list) else { return };
        match span {
            // After an outage the guard gets a whole permit in which to start its app again.
            Some(span) if span.version == version && asked_at < span.until + self.permit / 2 => {
                span.until = span.until.max(asked_at);
            }
            _ => *span = Some(Span { version, since: answered_at, until: answered_at }),
        }
    }

    /// Whether the pod and a majority of the servers have all been still for one and the same
    /// permit. Only a write that is conditional on this record shows that the pod still is.
    pub fn has_lapsed(&self, record: &Record, now: Moment) -> bool {
        let spans = || self.servers.iter().flatten();
        let is_still_from = |start: Moment| {
            let covers = |it: &&Span| match Rule::OnePeriod.holds() {
                true => it.since <= start && start + self.permit <= it.until,
                false => it.since + self.permit <= it.until,
            };
            spans().filter(covers).count() * 2 > self.servers.len()
        };
        let is_redis_still = spans().any(|it| is_still_from(it.since.max(self.record_since)));
        self.is_of(record, self.list)
            && record.is_revocable(self.list)
            && self.record_since + self.permit <= now
            && (is_redis_still || !Rule::WatchRedis.holds())
    }
}

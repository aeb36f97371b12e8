//! Reads what the scripts answer and publish, which is the same text.

use std::collections::HashMap;
use std::time::Duration;

use redis::Value;

use crate::base::failover::Failover;
use crate::base::names::{ElectionName, Identity, Site};
use crate::protocol::{
    Call, Claim, ElectionReply, Fingerprint, LockKey, Mark, Place, Record, Reply, ServerKind, Step,
    TransferRecord,
};

/// `None` when the value is not what a script answers to `call`.
pub(crate) fn decode_reply(call: &Call, value: Value) -> Option<Reply> {
    let Value::BulkString(bytes) = value else { return None };
    let reply = decode(&bytes, call.requests.len())?;
    (call.step == Step::Sample || reply.elections.len() == call.requests.len()).then_some(reply)
}

/// `None` for a message that no script published, and for `process`'s own: it gets those as replies.
pub(crate) fn decode_notice(process: &str, message: &[u8]) -> Option<Reply> {
    if message.starts_with(process.as_bytes()) { None } else { decode(message, 0) }
}

/// From the state hash's fields: the elections that have a well-formed record, perhaps with a queue,
/// and the names of all others. Their keys are yet to be read.
pub(crate) fn decode_listing(
    fields: &[(Vec<u8>, Vec<u8>)],
) -> (Vec<ElectionReply>, Vec<ElectionName>) {
    let mut by_election = HashMap::<&str, [Option<&[u8]>; 3]>::with_capacity(fields.len());
    for (field, text) in fields {
        let Some((kind, name)) = str::from_utf8(field).ok().and_then(|it| it.split_once(':'))
        else {
            continue;
        };
        if let Some(index) = ["election", "queue", "transfer"].iter().position(|it| *it == kind) {
            by_election.entry(name).or_default()[index] = Some(text);
        }
    }
    let (mut records, mut held, mut rest) = (Records::new(), Vec::new(), Vec::new());
    for (name, [record, queue, transfer]) in by_election {
        let mut read = || {
            let (record, queue) =
                (str::from_utf8(record?).ok()?, str::from_utf8(queue.unwrap_or_default()).ok()?);
            (transfer.is_none() && is_plain(record, queue)).then_some(ElectionReply {
                election: name.into(),
                done: true,
                unreadable: None,
                record: records.decode(record)?,
                key: LockKey::Absent,
                queue: decode_queue(queue)?,
                transfer: None,
                mark: None,
                kept_for: Duration::ZERO,
            })
        };
        match read() {
            Some(shown) => held.push(shown),
            None => rest.push(name.into()),
        }
    }
    (held, rest)
}

/// True only of what the scripts would read too.
fn is_plain(record: &str, queue: &str) -> bool {
    let is_below = |limit, text: &str| {
        !text.starts_with(['+', '0']) && text.parse::<u64>().is_ok_and(|it| it < limit)
            || text == "0"
    };
    let is_short = |text: &str| is_below(10_u64.pow(15), text);
    let is_fit = |(index, text): (_, &str)| match index {
        1 => !text.is_empty(),
        2 => is_below(8 * 10_u64.pow(15), text),
        _ => is_short(text),
    };
    let is_place = |text: &str| {
        text.split_once(':').is_some_and(|(one, other)| is_short(one) && is_short(other))
    };
    let mut places = queue.split(' ');
    !record.contains('\n')
        && record.split('\t').take(5).enumerate().all(is_fit)
        && places.next() == Some("")
        && places.all(is_place)
}

fn decode(bytes: &[u8], expected_elections: usize) -> Option<Reply> {
    let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
    let mut lines = text.split('\n');
    let mut reply = Reply {
        kind: match lines.next()?.split_once('\t') {
            Some((_, "group")) => ServerKind::InGroup,
            Some((_, "promoted")) => ServerKind::Promoted,
            _ => ServerKind::Plain,
        },
        epoch: lines.next()?.into(),
        run_id: lines.next()?.into(),
        settled: Duration::from_millis(lines.next()?.parse().ok()?),
        highest_token: lines.next()?.parse().ok()?,
        as_of: lines.next()?.parse().ok()?,
        named: None,
        elections: Vec::with_capacity(expected_elections),
    };
    let mut records = Records::new();
    while let Some(election) = lines.next() {
        let outcome = lines.next()?;
        let (outcome, of_mark) = outcome.split_once('\t').unwrap_or((outcome, "0\t"));
        let (kept_ms, mark) = of_mark.split_once('\t')?;
        reply.elections.push(ElectionReply {
            election: election.into(),
            done: outcome == "1",
            unreadable: outcome.ends_with(':').then(|| [outcome, election].concat().into()),
            key: match lines.next()?.parse::<i64>().ok()? {
                ttl_ms @ 0.. => LockKey::ExpiresIn(Duration::from_millis(ttl_ms.unsigned_abs())),
                -1 => LockKey::NeverExpires,
                _ => LockKey::Absent,
            },
            record: records.decode(lines.next()?)?,
            queue: decode_queue(lines.next()?)?,
            transfer: decode_transfer(lines.next()?)?,
            mark: if mark.is_empty() { None } else { Some(decode_mark(mark)?) },
            kept_for: Duration::from_millis(kept_ms.parse().ok()?),
        });
    }
    Some(reply)
}

struct Records<'a> {
    /// The last record's fingerprint, site and identity. The next one mostly has the same.
    labels: (&'a str, Fingerprint, Site, Identity),
}

impl<'a> Records<'a> {
    fn new() -> Self {
        Self { labels: ("\t\t", Fingerprint::default(), Site::default(), Identity::default()) }
    }

    /// The empty text is an absent record, `Some(None)`.
    fn decode(&mut self, text: &'a str) -> Option<Option<Record>> {
        if text.is_empty() {
            return Some(None);
        }
        let mut fields = text.splitn(6, '\t');
        let mut next = || fields.next();
        let (version, value) = (next()?.parse().ok()?, next()?.into());
        let token = next()?.parse().ok()?;
        let lease = Duration::from_millis(next()?.parse().ok()?);
        let failover = Failover::from_stored(next()?.parse().ok()?);
        let labels = next()?;
        if labels != self.labels.0 {
            let [fingerprint, site, identity] =
                Vec::from_iter(labels.split('\t')).try_into().ok()?;
            self.labels = (labels, Fingerprint(fingerprint.into()), site.into(), identity.into());
        }
        let (_, fingerprint, site, identity) = self.labels.clone();
        let claim = Claim { value, token, lease, failover, fingerprint, site, identity };
        Some(Some(Record { version, claim }))
    }
}

/// The empty text is no transfer, `Some(None)`.
fn decode_transfer(text: &str) -> Option<Option<TransferRecord>> {
    if text.is_empty() {
        return Some(None);
    }
    let mut fields = text.split('\t');
    Some(Some(TransferRecord {
        id: fields.next()?.parse().ok()?,
        target_window: Duration::from_millis(fields.next()?.parse().ok()?),
        from: fields.next()?.into(),
        to: fields.next()?.into(),
        accepted_by: fields.next()?.into(),
    }))
}

fn decode_mark(text: &str) -> Option<Mark> {
    let mut fields = text.split('\t');
    Some(Mark {
        until_ms: fields.next()?.parse().ok()?,
        written_ms: fields.next()?.parse().ok()?,
        identity: fields.next()?.into(),
    })
}

fn decode_queue(text: &str) -> Option<Vec<Place>> {
    let places = text.split_ascii_whitespace().map(|place| {
        let (ticket, patience_ms) = place.split_once(':')?;
        let patience = Duration::from_millis(patience_ms.parse().ok()?);
        Some(Place { ticket: ticket.parse().ok()?, patience })
    });
    places.collect()
}

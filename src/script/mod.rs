//! The Lua scripts, and how calls and their replies are written on the wire.
//!
//! `docs/election.md` describes what they store.

use std::sync::LazyLock;
use std::time::Duration;

use redis::{Cmd, Value};

use crate::protocol::{
    Action, Call, Change, Claim, LockKey, Name, Notice, Place, QUEUE_LIMIT, Record, Reply,
    Sighting, Step, Transfer, Version,
};

struct Script {
    source: &'static str,
    sha: String,
}

macro_rules! script_of {
    ($($file:literal),+) => {{
        static SCRIPT: LazyLock<Script> = LazyLock::new(|| {
            let source = concat!($(include_str!($file)),+);
            let sha = sha1_smol::Sha1::from(source).hexdigest();
            Script { source, sha }
        });
        &SCRIPT
    }};
}

macro_rules! step_script {
    ($file:literal) => {
        script_of!("prelude.lua", $file)
    };
}

fn script(step: Step) -> &'static Script {
    match step {
        Step::Probe | Step::Observe => step_script!("observe.lua"),
        Step::Vote => step_script!("vote.lua"),
        Step::Commit => step_script!("commit.lua"),
        Step::Renew => step_script!("renew.lua"),
        Step::Reseed => step_script!("reseed.lua"),
        Step::Release => step_script!("release.lua"),
        Step::Join => step_script!("join.lua"),
        Step::Leave => step_script!("leave.lua"),
        Step::Transfer => step_script!("transfer.lua"),
        Step::Sample => step_script!("sample.lua"),
        Step::Sweep => step_script!("sweep.lua"),
    }
}

/// The text of every script that a call may name.
pub(crate) fn sources() -> [&'static str; 11] {
    use Step::*;
    [Observe, Vote, Commit, Renew, Reseed, Release, Join, Leave, Transfer, Sample, Sweep]
        .map(|step| script(step).source)
}

/// The names that one prefix uses on a server.
#[derive(Clone, Debug)]
pub(crate) struct Keyspace {
    prefix: Name,
}

impl Keyspace {
    pub(crate) fn new(prefix: &str) -> Self {
        Self { prefix: prefix.into() }
    }

    pub(crate) fn channel(&self) -> String {
        format!("{}:events", self.prefix)
    }

    fn state_key(&self) -> String {
        format!("{}:state", self.prefix)
    }

    fn lock_key(&self, election: &str) -> String {
        format!("{}:lock:{election}", self.prefix)
    }

    /// Loads every script and checks the user's rights. A new connection sends this first, so
    /// that calls can be bare `EVALSHA`s, which nothing reorders.
    pub(crate) fn setup(&self) -> redis::Pipeline {
        let mut pipeline = redis::pipe();
        for source in sources() {
            pipeline.cmd("SCRIPT").arg("LOAD").arg(source);
        }
        let rights: &Script = script_of!("rights.lua");
        pipeline.cmd("SCRIPT").arg("LOAD").arg(rights.source);
        pipeline.cmd("EVALSHA").arg(&rights.sha).arg(2);
        pipeline.arg(self.state_key()).arg(self.lock_key("any"));
        pipeline
    }

    /// Makes every check that a step makes, and writes nothing. It answers as `check.lua` does.
    pub(crate) fn check(&self) -> redis::Pipeline {
        let check: &Script = step_script!("check.lua");
        let mut pipeline = redis::pipe();
        pipeline.cmd("SCRIPT").arg("LOAD").arg(check.source).ignore();
        pipeline.cmd("EVALSHA").arg(&check.sha).arg(1).arg(self.state_key());
        pipeline.arg(self.channel()).arg("").arg("").arg(0);
        pipeline
    }

    /// Every field of the state hash. `HKEYS` would need one more right.
    pub(crate) fn fields(&self) -> Cmd {
        let mut command = redis::cmd("HRANDFIELD");
        command.arg(self.state_key()).arg(i32::MAX);
        command
    }

    /// Answers as `call`, which only observes, would. It writes nothing.
    pub(crate) fn inspect(&self, call: &Call) -> redis::Pipeline {
        let inspect: &Script = step_script!("inspect.lua");
        let mut pipeline = redis::pipe();
        pipeline.cmd("SCRIPT").arg("LOAD").arg(inspect.source).ignore();
        pipeline.add_command(self.encode_for(inspect, call));
        pipeline
    }

    pub(crate) fn encode(&self, call: &Call) -> Cmd {
        self.encode_for(script(call.step), call)
    }

    fn encode_for(&self, script: &Script, call: &Call) -> Cmd {
        let mut command = redis::cmd("EVALSHA");
        command.arg(&script.sha);
        command.arg(call.requests.len() + 1).arg(self.state_key());
        for request in &call.requests {
            command.arg(self.lock_key(&request.election));
        }
        command.arg(self.channel()).arg(&*call.fresh_epoch);
        command.arg(&*call.watched_epoch).arg(millis(call.epoch_watched_for));
        for request in &call.requests {
            command.arg(&*request.election);
            encode_action(&mut command, &request.action);
        }
        command
    }
}

fn encode_action(command: &mut Cmd, action: &Action) {
    match action {
        Action::Observe => {}
        Action::Vote { claim, settling, over, watched_for, transfer, ticket, passed_ticket } => {
            let text = |number: &Option<u64>| number.map(|it| it.to_string()).unwrap_or_default();
            encode_claim(command, claim);
            command.arg(millis(*settling));
            encode_version(command, over);
            command.arg(millis(*watched_for)).arg(text(transfer));
            command.arg(text(ticket)).arg(passed_ticket);
        }
        Action::Commit { value, token, epoch, ticket } => {
            command.arg(&**value).arg(token).arg(&**epoch).arg(ticket);
        }
        Action::Renew { value, token, delay } => {
            command.arg(&**value).arg(token).arg(millis(*delay));
        }
        Action::Reseed { claim, over } => {
            encode_claim(command, claim);
            encode_version(command, over);
        }
        Action::Release { value, reserves } => {
            command.arg(&**value).arg(u8::from(*reserves));
        }
        Action::Join { place } => {
            command.arg(place.ticket).arg(millis(place.patience)).arg(QUEUE_LIMIT);
        }
        Action::Leave { ticket } => {
            command.arg(ticket);
        }
        Action::Transfer { over, new } => {
            command.arg(over).arg(new.as_ref().map(encode_transfer).unwrap_or_default());
        }
        Action::Sweep { version } => encode_version(command, version),
    }
}

fn encode_claim(command: &mut Cmd, claim: &Claim) {
    command.arg(&*claim.value).arg(claim.token);
    command.arg(millis(claim.lease)).arg(millis(claim.delay));
    command.arg([&*claim.fingerprint, &*claim.site, &*claim.identity].join("\t"));
}

fn encode_transfer(Transfer { id, patience, from, to, accepted_by }: &Transfer) -> String {
    format!("{id}\t{}\t{from}\t{to}\t{accepted_by}", millis(*patience))
}

fn encode_version(command: &mut Cmd, version: &Version) {
    command.arg(&*version.epoch).arg(version.number);
}

/// Rounds down: a watch must never claim more time than has passed.
fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// `None` when the value is not what a script answers to `call`.
pub(crate) fn decode_reply(call: &Call, value: Value) -> Option<Reply> {
    type RawSighting = (Vec<u8>, bool, Vec<u8>, i64, String, Vec<u8>);
    let (epoch, run_id, settled_ms, highest_token, as_of, raw_sightings) =
        redis::from_redis_value::<(String, String, u64, u64, u64, Vec<Value>)>(value).ok()?;
    let sightings = raw_sightings.into_iter().map(|raw| {
        let (election, done, record, ttl_ms, queue, transfer): RawSighting =
            redis::from_redis_value(raw).ok()?;
        Some(Sighting {
            election: String::from_utf8_lossy(&election).into(),
            done,
            record: decode_record(&String::from_utf8_lossy(&record))?,
            key: match ttl_ms {
                0.. => LockKey::ExpiresIn(Duration::from_millis(ttl_ms.unsigned_abs())),
                -1 => LockKey::NeverExpires,
                _ => LockKey::Absent,
            },
            queue: decode_queue(&queue)?,
            transfer: decode_transfer(&String::from_utf8_lossy(&transfer))?,
        })
    });
    let sightings: Vec<_> = sightings.collect::<Option<_>>()?;
    (call.step == Step::Sample || sightings.len() == call.requests.len()).then(|| Reply {
        epoch: epoch.into(),
        run_id: run_id.into(),
        settled: Duration::from_millis(settled_ms),
        highest_token,
        as_of,
        sightings,
    })
}

/// `None` when the message is not one that a script published.
pub(crate) fn decode_notice(message: &str) -> Option<Notice> {
    let mut lines = message.split('\n');
    let epoch = lines.next()?.into();
    let as_of = lines.next()?.parse().ok()?;
    let mut changes = Vec::new();
    while let Some(line) = lines.next() {
        let mut fields = line.splitn(3, '\t');
        changes.push(Change {
            election: fields.next()?.into(),
            queue: decode_queue(fields.next()?)?,
            record: decode_record(fields.next()?)?,
            transfer: decode_transfer(lines.next()?)?,
        });
    }
    Some(Notice { epoch, as_of, changes })
}

/// The election that a field of the state hash is about.
pub(crate) fn election_of_field(field: &str) -> Option<&str> {
    ["election:", "queue:", "transfer:"].into_iter().find_map(|kind| field.strip_prefix(kind))
}

/// The empty text is no transfer, `Some(None)`.
fn decode_transfer(text: &str) -> Option<Option<Transfer>> {
    if text.is_empty() {
        return Some(None);
    }
    let mut fields = text.split('\t');
    Some(Some(Transfer {
        id: fields.next()?.parse().ok()?,
        patience: Duration::from_millis(fields.next()?.parse().ok()?),
        from: fields.next()?.into(),
        to: fields.next()?.into(),
        accepted_by: fields.next()?.into(),
    }))
}

fn decode_queue(text: &str) -> Option<Vec<Place>> {
    let places = text.split_whitespace().map(|place| {
        let (ticket, patience_ms) = place.split_once(':')?;
        let patience = Duration::from_millis(patience_ms.parse().ok()?);
        Some(Place { ticket: ticket.parse().ok()?, patience })
    });
    places.collect()
}

/// The empty text is an absent record, `Some(None)`.
fn decode_record(text: &str) -> Option<Option<Record>> {
    if text.is_empty() {
        return Some(None);
    }
    let mut fields = text.split('\t');
    let mut next = || fields.next();
    Some(Some(Record {
        version: next()?.parse().ok()?,
        claim: Claim {
            value: next()?.into(),
            token: next()?.parse().ok()?,
            lease: Duration::from_millis(next()?.parse().ok()?),
            delay: Duration::from_millis(next()?.parse().ok()?),
            fingerprint: next()?.into(),
            site: next()?.into(),
            identity: next()?.into(),
        },
    }))
}

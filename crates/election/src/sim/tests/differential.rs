//! The simulated server and a real one get the same random steps, and must say the same.

use std::collections::HashSet;
use std::time::Duration;

use fastrand::Rng;
use redis::{Connection, Value};

use crate::base::failover::Failover;
use crate::base::names::{Party, TermId};
use crate::protocol::{
    Action, Call, Claim, Fingerprint, Mark, Place, Reply, Request, Step, TransferRecord, Version,
};
use crate::redis::script::{self, Keyspace};
use crate::sim::mix::pick;
use crate::sim::server::Server;
use crate::sim::{NEVER, PREFIX, Time};
use testkit::redis_server::Redis;

const STEPS: [Step; 13] = {
    use Step::*;
    [
        Probe, Observe, Vote, Commit, Renew, Reseed, Release, Join, Leave, Transfer, Sample, Sweep,
        Mark,
    ]
};
const ELECTIONS: [&str; 2] = ["job", "ns/étape 2"];
const STATE_KEY: &str = "redleader:state";

struct Twins {
    real: Redis,
    caller: Connection,
    subscriber: Connection,
    simulated: Server,
    /// The real server's clock stands still at a whole second, so lifetimes match exactly.
    seconds: u64,
}

impl Twins {
    async fn start() -> Self {
        let real = Redis::start_with_fake_clock().await;
        let (caller, subscriber) = (real.connect(), real.connect());
        let simulated = Server::new(None, "", "");
        let mut twins = Self { real, caller, subscriber, simulated, seconds: 0 };
        twins.simulated.clock_offset_ms -= twins.simulated.clock_offset_ms % 1000;
        twins.set_clock(1800);
        twins.connect();
        twins
    }

    fn now(&self) -> Time {
        Duration::from_secs(self.seconds)
    }

    fn connect(&mut self) {
        (self.caller, self.subscriber) = (self.real.connect(), self.real.connect());
        Keyspace::new(PREFIX).setup().exec(&mut self.caller).unwrap();
        let subscribe = redis::cmd("SUBSCRIBE").arg("redleader:events").get_packed_command();
        self.subscriber.send_packed_command(&subscribe).unwrap();
        self.subscriber.recv_response().unwrap();
        self.copy_ids();
    }

    /// Redis draws these itself. That they change when they should is up to it.
    fn copy_ids(&mut self) {
        let info: redis::InfoDict = self.real.query(&["INFO"]);
        self.simulated.set_run_id(&info.get::<String>("run_id").unwrap());
        self.simulated.set_replid(&info.get::<String>("master_replid").unwrap());
        self.simulated.set_replid2(&info.get::<String>("master_replid2").unwrap());
    }

    fn set_clock(&mut self, seconds: u64) {
        self.seconds = seconds;
        self.real.set_clock(&format!("2030-01-01 00:{:02}:{:02}", seconds / 60, seconds % 60));
        // Valkey reads the wall clock only now and then.
        let shows_it = |_| self.real.query::<(u64, u64)>(&["TIME"]).0 % 3600 == seconds;
        assert!((0..10_000).any(shows_it), "libfaketime has no effect");
    }

    fn command(&mut self, words: &[&str]) {
        self.real.run(words);
        self.simulated.command(self.now(), words);
    }

    async fn fault(&mut self, rng: &mut Rng) {
        let lock_key = format!("redleader:lock:{}", pick(rng, &ELECTIONS));
        match rng.u8(..40) {
            0 => self.command(&["FLUSHALL"]),
            1 | 2 => self.command(&["DEL", STATE_KEY]),
            3 | 4 => self.command(&["SAVE"]),
            5 => {
                self.real.restart().await;
                self.simulated.command(self.now(), &["LOAD"]);
                self.connect();
            }
            6 => {
                self.real.run(&["REPLICAOF", "127.0.0.1", "0"]);
                self.simulated.replica_until = NEVER;
                assert!(self.call(&random_call(rng, None)).is_none());
                self.real.run(&["REPLICAOF", "NO", "ONE"]);
                self.simulated.replica_until = Time::ZERO;
                self.copy_ids();
            }
            7..12 => self.command(&["DEL", &lock_key]),
            12 | 13 => self.command(&["SET", &lock_key, "theirs", "PX", "2500"]),
            14 => self.command(&["SET", &lock_key, "theirs"]),
            _ => self.set_clock(self.seconds + rng.u64(..6) - 2),
        }
    }

    /// `None` when both refuse it.
    fn call(&mut self, call: &Call) -> Option<Reply> {
        if call.step == Step::Mark {
            let info: String = self.real.query(&["INFO", "server", "stats", "commandstats"]);
            self.simulated.set_statistics(&info);
        }
        let command = Keyspace::new(PREFIX).encode(call);
        let simulated = self.simulated.evalsha(self.now(), &command);
        let real = command.query::<Value>(&mut self.caller);
        assert_eq!(self.published(), Vec::from_iter(simulated.published), "{call:?}");
        let in_order = |mut value: Value| {
            if let (Step::Sample, Value::BulkString(text)) = (call.step, &mut value) {
                let lines: Vec<_> = text.split(|byte| *byte == b'\n').collect();
                let mut elections: Vec<_> = lines.chunks(6).collect();
                elections[1..].sort_unstable();
                *text = elections.concat().join(&b'\n');
            }
            value
        };
        let real = real.map(in_order).map_err(|error| error.code().map(str::to_owned));
        let code = |error: String| error.split(' ').next().map(str::to_owned);
        assert_eq!(real, simulated.reply.map(in_order).map_err(code), "{call:?}");
        Some(script::decode_reply(call, real.ok()?).unwrap())
    }

    fn published(&mut self) -> Vec<String> {
        redis::cmd("PUBLISH").arg("redleader:events").arg("end").exec(&mut self.caller).unwrap();
        let next = || redis::Msg::from_owned_value(self.subscriber.recv_response().unwrap());
        let messages = std::iter::from_fn(next).map(|message| message.get_payload().unwrap());
        messages.take_while(|message| message != "end").collect()
    }

    /// Also makes both drop what has expired, which a real server does at moments of its own.
    fn compare_data(&mut self) {
        for election in ELECTIONS {
            let key = format!("redleader:lock:{election}");
            let [record, queue, transfer] =
                ["election", "queue", "transfer"].map(|kind| format!("{kind}:{election}"));
            let hash = [
                "HMGET",
                STATE_KEY,
                &record,
                &queue,
                &transfer,
                "epoch",
                "token",
                "version",
                "settled_ms",
            ];
            for words in [&["GET", &key][..], &["PTTL", &key], &hash] {
                let real: Value =
                    redis::cmd(words[0]).arg(&words[1..]).query(&mut self.caller).unwrap();
                assert_eq!(real, self.simulated.command(self.now(), words), "{words:?}");
            }
        }
    }
}

/// Mostly what the last look would justify, so that a compare-and-set often succeeds.
fn random_call(rng: &mut Rng, seen: Option<&Reply>) -> Call {
    let step = pick(rng, &STEPS);
    let seen = seen.filter(|_| rng.u8(..8) > 0);
    let count = if matches!(step, Step::Probe | Step::Sample) { 0 } else { rng.usize(1..=2) };
    let first = rng.usize(..2);
    let requests = (0..count).map(|index| {
        let election = first ^ index;
        let action = random_action(rng, step, seen, election);
        Request { election: ELECTIONS[election].into(), action, round: None }
    });
    let requests = requests.collect();
    Call {
        fresh_epoch: (*format!("{:x}", rng.u64(..))).into(),
        watched_epoch: seen.map(|seen| seen.epoch.clone()).unwrap_or_default(),
        epoch_watched_for: Duration::from_secs(rng.u64(..4)),
        ..Call::alone(step, requests)
    }
}

fn random_action(rng: &mut Rng, step: Step, seen: Option<&Reply>, election: usize) -> Action {
    let epoch = seen.map(|seen| seen.epoch.clone()).unwrap_or_default();
    let record = seen.and_then(|seen| seen.elections[election].record.as_ref());
    let over = Version::of(&epoch, record);
    let value: TermId = (*format!("{:032x}-{:x}", u128::MAX, rng.u8(..3))).into();
    // Past 14 digits, where Lua would print a number wrongly.
    let token = 8_000_000_000_000_000 + rng.u64(..1000);
    let claim = Claim {
        value: value.clone(),
        token: if step == Step::Vote { 0 } else { token },
        // In a key's very last millisecond, a real server may have dropped it or not.
        lease: Duration::from_millis(500 + rng.u64(..3) * 1000),
        failover: Failover::from_stored(rng.u64(..2) * 1000),
        fingerprint: Fingerprint("abc".into()),
        site: pick(rng, &["", "east"]).into(),
        identity: "pod %d \u{1f980}".into(),
    };
    let ticket = rng.u64(..4);
    let transfer = seen.and_then(|seen| seen.elections[election].transfer.as_ref());
    let transfer = transfer.map_or(0, |transfer| transfer.id);
    match step {
        Step::Vote => Action::Vote {
            settling: claim.lease,
            claim,
            over,
            watched_for: Duration::from_secs(rng.u64(..8)),
            transfer: Some(transfer).filter(|_| rng.u8(..8) > 0),
            ticket: Some(ticket).filter(|_| rng.bool()),
            passed_ticket: rng.u64(..4),
        },
        Step::Transfer if rng.u8(..3) == 0 => {
            Action::KeepTransfer { id: transfer, lasts: claim.lease }
        }
        Step::Transfer => {
            let Claim { lease: target_window, site, identity, .. } = claim;
            let (from, to): (Party, _) = ((*site).into(), (*identity).into());
            let new =
                TransferRecord { id: token, target_window, accepted_by: from.clone(), from, to };
            Action::Transfer { over: transfer, new: Some(new).filter(|_| rng.bool()) }
        }
        Step::Commit => Action::Commit { value, token, epoch, ticket },
        Step::Renew => Action::Renew { value, token, failover: claim.failover, mints: false },
        Step::Reseed => Action::Reseed { claim, over },
        Step::Release => Action::Release { value, reserves: rng.bool() },
        Step::Join => Action::Join { place: Place { ticket, patience: claim.lease } },
        Step::Leave => Action::Leave { ticket },
        Step::Sweep => Action::Sweep { version: over },
        Step::Mark => {
            let now_ms = 1_900_000_000_000 + rng.u64(..8000);
            let new =
                Mark { until_ms: now_ms + 1000, written_ms: now_ms, identity: claim.identity };
            Action::Mark {
                named_for: Duration::ZERO,
                now_ms,
                new: Some(new).filter(|_| rng.bool()),
            }
        }
        Step::Probe | Step::Observe | Step::Sample => Action::Observe,
    }
}

fn look() -> Call {
    let request =
        |name: &str| Request { election: name.into(), action: Action::Observe, round: None };
    Call {
        fresh_epoch: "first".into(),
        ..Call::alone(Step::Observe, ELECTIONS.map(request).into())
    }
}

#[tokio::test]
async fn the_simulated_server_answers_as_a_real_one_does() {
    let mut outcomes = HashSet::new();
    for seed in 0..4 {
        println!("seed {seed}");
        let (mut rng, mut twins, mut seen) = (Rng::with_seed(seed), Twins::start().await, None);
        for _ in 0..1000 {
            if rng.u8(..5) == 0 {
                twins.fault(&mut rng).await;
            } else {
                let call = random_call(&mut rng, seen.as_ref());
                let elections = twins.call(&call).unwrap().elections;
                outcomes.extend(elections.iter().map(|it| format!("{:?} {}", call.step, it.done)));
                seen = twins.call(&look());
            }
            twins.compare_data();
        }
    }
    for step in ["Vote", "Commit", "Renew", "Reseed", "Release", "Transfer", "Sweep"] {
        for done in [true, false] {
            assert!(outcomes.contains(&format!("{step} {done}")), "no {step} gave {done}");
        }
    }
}

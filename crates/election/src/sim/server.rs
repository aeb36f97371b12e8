//! A simulated Redis server, which runs the real scripts in Lua 5.1 as Redis does.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use mlua::{Function, Lua, Table};
use redis::{Arg, Cmd, Value};

use super::{NEVER, Time};
use crate::protocol::{Call, Rule, Step};
use crate::redis::script::{self, Keyspace};

/// The scripts, compiled once for each thread.
struct Scripts {
    lua: Lua,
    run: Function,
    by_sha: HashMap<Vec<u8>, Function>,
    one_command: Function,
}

impl Scripts {
    fn get(without: Option<Rule>) -> Rc<Self> {
        thread_local! {
            static LAST: RefCell<Option<(Option<Rule>, Rc<Scripts>)>> = const { RefCell::new(None) };
        }
        LAST.with_borrow_mut(|last| {
            last.take_if(|(compiled_without, _)| *compiled_without != without);
            last.get_or_insert_with(|| (without, Rc::new(Self::compile(without)))).1.clone()
        })
    }

    fn compile(without: Option<Rule>) -> Self {
        let lua = Lua::new();
        let run = lua.load(include_str!("server.lua")).eval().unwrap();
        let compile = |source: &str| lua.load(source).into_function().unwrap();
        let edit = without.and_then(edit_that_removes);
        let edited = script::sources().map(|it| edit.map_or(0, |(old, _)| it.matches(old).count()));
        assert!(edit.is_none() || edited.iter().max() == Some(&1), "{edit:?} must match once");
        let by_sha = script::sources().map(|source| {
            let sha = sha1_smol::Sha1::from(source).hexdigest().into_bytes();
            let source = source.replacen("#!", "--", 1);
            (sha, compile(&edit.map_or(source.clone(), |(old, new)| source.replace(old, new))))
        });
        let one_command = compile("return redis.call(unpack(ARGV))");
        Self { by_sha: by_sha.into(), run, one_command, lua }
    }
}

/// For the rules that the scripts keep: the text to replace, and what with.
fn edit_that_removes(rule: Rule) -> Option<(&'static str, &'static str)> {
    match rule {
        Rule::Settling => Some(("= fresh_epoch, '0'", "= fresh_epoch, '3600000'")),
        Rule::Watch => {
            Some(("true\n  if holder then", "true\n  if holder and key_ttl_ms() ~= NO_KEY then"))
        }
        Rule::Delay => Some(("details.held_for and details.held_for == ours.held_for", "true")),
        Rule::ReseedCompares => Some((
            "if not is_unchanged(epoch, record_version) then\n    return REFUSED\n  end\n  details =",
            "details =",
        )),
        _ => None,
    }
}

/// A run id, as Redis makes them.
pub(super) fn random_id(rng: &mut Rng) -> String {
    format!("{:040x}", rng.u64(1..))
}

pub(super) struct Outcome {
    pub(super) reply: Result<Value, String>,
    pub(super) published: Option<String>,
}

pub(super) struct Server {
    scripts: Rc<Scripts>,
    state: Table,
    /// What its wall clock read when true time was zero.
    pub(super) clock_offset_ms: i64,
    pub(super) down_until: Time,
    pub(super) replica_until: Time,
    pub(super) demoted_at: Time,
}

impl Server {
    pub(super) fn new(without: Option<Rule>, run_id: &str, replid: &str) -> Self {
        let scripts = Scripts::get(without);
        let state = scripts.lua.create_table().unwrap();
        let (down_until, replica_until) = (Time::ZERO, Time::ZERO);
        let server = Self {
            scripts,
            state,
            clock_offset_ms: 1 << 40,
            down_until,
            replica_until,
            demoted_at: NEVER,
        };
        server.start(Time::ZERO, run_id);
        server.set_replid(replid);
        server.set_promoted(false);
        server.command(Time::ZERO, &["FLUSHALL"]);
        server
    }

    /// It then shows no flush and no eviction, and its uptime counts from `now`.
    pub(super) fn start(&self, now: Time, run_id: &str) {
        self.set_run_id(run_id);
        self.state.raw_set("started_ms", self.clock_offset_ms + now.as_millis() as i64).unwrap();
        self.state.raw_set("counters", "").unwrap();
    }

    /// Adds a line to its `INFO`, until it starts again.
    pub(super) fn count(&self, line: &str) {
        let counters: String = self.state.raw_get("counters").unwrap();
        self.state
            .raw_set("counters", format!("{line}\r\n{}", counters.replace(line, "")))
            .unwrap();
    }

    pub(super) fn set_run_id(&self, run_id: &str) {
        self.state.raw_set("run_id", run_id).unwrap();
    }

    pub(super) fn set_replid(&self, replid: &str) {
        self.state.raw_set("replid", replid).unwrap();
    }

    pub(super) fn set_promoted(&self, is_promoted: bool) {
        self.set_replid2(&if is_promoted { "f" } else { "0" }.repeat(40));
    }

    pub(super) fn set_replid2(&self, replid: &str) {
        self.state.raw_set("replid2", replid).unwrap();
    }

    /// Replaces the uptime and the counters with a real server's.
    pub(super) fn set_statistics(&self, text: &str) {
        self.state.raw_set("statistics", text).unwrap();
    }

    pub(super) fn load_snapshot_of(&self, primary: &Self) {
        self.state
            .raw_set("saved", primary.state.raw_get::<mlua::Value>("saved").unwrap())
            .unwrap();
        self.command(Time::ZERO, &["LOAD"]);
    }

    /// Makes the server look as if someone had been watching it for an hour.
    pub(super) fn settle(&self, keyspace: &Keyspace, epoch: &str) {
        let probe = keyspace.encode(&Call {
            fresh_epoch: epoch.into(),
            watched_epoch: epoch.into(),
            epoch_watched_for: Duration::from_secs(3600),
            ..Call::alone(Step::Probe, Vec::new())
        });
        for _ in 0..2 {
            self.evalsha(Time::ZERO, &probe).reply.unwrap();
        }
    }

    pub(super) fn command(&self, now: Time, words: &[&str]) -> Value {
        let words = words.iter().map(|word| word.as_bytes()).collect::<Vec<_>>();
        self.run(now, &self.scripts.one_command, &[], &words).reply.unwrap()
    }

    pub(super) fn evalsha(&self, now: Time, command: &Cmd) -> Outcome {
        let words = command.args_iter().map(|arg| match arg {
            Arg::Simple(word) => word,
            _ => unreachable!("a script takes no cursor"),
        });
        let [b"EVALSHA", sha, key_count, rest @ ..] = &words.collect::<Vec<_>>()[..] else {
            panic!("every call is an EVALSHA");
        };
        let (keys, args) = rest.split_at(str::from_utf8(key_count).unwrap().parse().unwrap());
        self.run(now, &self.scripts.by_sha[*sha], keys, args)
    }

    fn run(&self, now: Time, script: &Function, keys: &[&[u8]], args: &[&[u8]]) -> Outcome {
        let Scripts { lua, run, .. } = &*self.scripts;
        let list = |words: &[&[u8]]| {
            lua.create_sequence_from(words.iter().map(|word| lua.create_string(word).unwrap()))
        };
        let role =
            if (self.replica_until..self.demoted_at).contains(&now) { "master" } else { "slave" };
        self.state.raw_set("role", role).unwrap();
        let clock_ms = self.clock_offset_ms + now.as_millis() as i64;
        let arguments = (script, &self.state, clock_ms, list(keys).unwrap(), list(args).unwrap());
        let (result, published): (mlua::Value, _) = run.call(arguments).unwrap();
        let error = result.as_table().and_then(|table| table.raw_get("err").unwrap());
        Outcome { reply: error.map_or_else(|| Ok(to_redis(result)), Err), published }
    }
}

fn to_redis(value: mlua::Value) -> Value {
    match value {
        mlua::Value::Nil | mlua::Value::Boolean(false) => Value::Nil,
        mlua::Value::Integer(number) => Value::Int(number),
        mlua::Value::String(text) => Value::BulkString(text.as_bytes().to_vec()),
        mlua::Value::Table(table) => {
            Value::Array(table.sequence_values().map(|item| to_redis(item.unwrap())).collect())
        }
        other => panic!("no script returns {other:?}"),
    }
}

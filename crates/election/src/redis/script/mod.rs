//! The Lua scripts, and how calls and their replies are written on the wire.
//!
//! `docs/storage.md` lists what they store. Inside those fields:
//!
//! - A fingerprint is 12 hex digits of a hash of the list's sorted addresses, and then four of each
//!   voter's address. One that has only the first 12 counts as a list of our own length.
//! - A random value is 32 hex digits for the process, a hyphen, and a count in hex. With a priority
//!   or slots, `0` and two hex digits for each of those come before the count.
//! - The tickets of priority `p` start at (256 − `p`) × 10¹². A lower one counts as priority 0.
//! - A mark's times are in ms since 1970, by its writer's clock. A named tick's mark counts as
//!   written at that tick's time, and as ending an hour later. A transfer with no `expiry:` stays.
//! - The followers' election has the name of the controllers', the byte 0x1F, and `copies`.
//! - A controller with no site writes no delay, and gives its site as `workload:<uid>`. A second
//!   cluster's workload has another uid, so each cluster notices the other.
//!
//! A reply starts with six lines: a random value of the caller's, `epoch`, `run_id`, `settled_ms`,
//! `token` and `version`. The first ends with a tab and `group` or `promoted`, if the server is
//! such a one. On a Cluster, the `run_id` ends with the hash tag.
//!
//! Six follow for each election: its name, `1` if the step was done, the lock key's `PTTL`, and its
//! record, queue and transfer, each empty if absent. If one of its fields is unreadable, the second
//! line is the start of that field's name, such as `queue:`. In the step for marks, the data's age
//! in ms and the mark follow the `1`, each after a tab.

mod decode;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use redis::Cmd;

use crate::base::failover::Failover;
use crate::base::names::ElectionName;
use crate::protocol::{Action, Call, Claim, Mark, QUEUE_LIMIT, Step, TransferRecord, Version};
pub(crate) use decode::{decode_listing, decode_notice, decode_reply};

/// A message that asks every process how it stands. It is one line, so no release takes it for a notice.
#[derive(Clone, Debug)]
pub(crate) struct RollCall {
    pub(crate) id: u64,
    pub(crate) only: Option<ElectionName>,
}

impl RollCall {
    pub(crate) fn message(&self) -> String {
        format!("roll\t{:x}\t{}", self.id, self.only.as_deref().unwrap_or_default())
    }

    pub(crate) fn read(message: &[u8]) -> Option<Self> {
        let mut fields = str::from_utf8(message.strip_prefix(b"roll\t")?).ok()?.split('\t');
        let id = u64::from_str_radix(fields.next()?, 16).ok()?;
        Some(Self { id, only: fields.next().filter(|it| !it.is_empty()).map(ElectionName::from) })
    }
}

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
        script_of!("state.lua", "prelude.lua", $file)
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
        Step::Mark => step_script!("mark.lua"),
    }
}

fn reports_script() -> &'static Script {
    script_of!("reports.lua")
}

fn permits_script() -> &'static Script {
    script_of!("permits.lua")
}

fn history_script() -> &'static Script {
    script_of!("room.lua", "history.lua")
}

fn answer_script() -> &'static Script {
    script_of!("room.lua", "answer.lua")
}

/// The text of every script that a call may name.
pub(crate) fn sources() -> [&'static str; 12] {
    use Step::*;
    [Observe, Vote, Commit, Renew, Reseed, Release, Join, Leave, Transfer, Sample, Sweep, Mark]
        .map(|step| script(step).source)
}

/// The names that one voter has on a server.
#[derive(Clone, Debug)]
pub(crate) struct Keyspace {
    prefix: Arc<str>,
    is_in_cluster: bool,
    /// Rule 12. `None` on a plain server.
    config_epoch: Option<u64>,
}

impl Keyspace {
    pub(crate) fn new(prefix: &str) -> Self {
        Self { prefix: prefix.into(), is_in_cluster: false, config_epoch: None }
    }

    pub(crate) fn in_cluster(prefix: &str, hash_tag: &str) -> Self {
        Self { is_in_cluster: true, ..Self::new(&format!("{prefix}:{hash_tag}")) }
    }

    pub(crate) fn at_config_epoch(&self, config_epoch: u64) -> Self {
        Self { config_epoch: Some(config_epoch), ..self.clone() }
    }

    pub(crate) fn channel(&self) -> String {
        format!("{}:events", self.prefix)
    }

    /// The commands that subscribe and publish. A Cluster would copy each plain message to every node.
    pub(crate) fn channel_commands(&self) -> [&'static str; 2] {
        if self.is_in_cluster { ["ssubscribe", "spublish"] } else { ["subscribe", "publish"] }
    }

    pub(crate) fn state_key(&self) -> String {
        format!("{}:state", self.prefix)
    }

    fn lock_key(&self, election: &str) -> String {
        [&self.prefix, ":lock:", election].concat()
    }

    fn config_epoch(&self) -> String {
        self.config_epoch.map(|number| number.to_string()).unwrap_or_default()
    }

    /// Loads every script and checks the user's rights. A new connection sends this first, so
    /// that calls can be bare `EVALSHA`s, which nothing reorders.
    pub(crate) fn setup(&self) -> redis::Pipeline {
        let mut pipeline = redis::pipe();
        for source in sources() {
            pipeline.cmd("SCRIPT").arg("LOAD").arg(source);
        }
        for script in [reports_script(), permits_script(), history_script(), answer_script()] {
            pipeline.cmd("SCRIPT").arg("LOAD").arg(script.source);
        }
        let rights: &Script = script_of!("rights.lua");
        pipeline.cmd("SCRIPT").arg("LOAD").arg(rights.source);
        pipeline.cmd("EVALSHA").arg(&rights.sha).arg(2);
        pipeline.arg(self.state_key()).arg(self.lock_key("any")).arg(self.is_in_cluster);
        pipeline
    }

    /// Makes every check that a step makes, and writes nothing. It answers as `check.lua` does.
    pub(crate) fn check(&self) -> redis::Pipeline {
        let check: &Script = step_script!("check.lua");
        let mut pipeline = redis::pipe();
        pipeline.cmd("SCRIPT").arg("LOAD").arg(check.source).ignore();
        pipeline.cmd("EVALSHA").arg(&check.sha).arg(1).arg(self.state_key());
        pipeline.arg(self.channel()).arg("").arg("").arg(0).arg(self.config_epoch());
        pipeline
    }

    /// With no more arguments it reads the sites' reports, as `reports.lua` says.
    pub(crate) fn reports(&self) -> Cmd {
        let mut command = redis::cmd("EVALSHA");
        command.arg(&reports_script().sha).arg(1).arg(self.reports_key());
        command
    }

    /// `permits.lua` says what the step and the fresh value are.
    pub(crate) fn permits(&self, step: &str, pods: &[Arc<str>], fresh: u64) -> Cmd {
        let mut command = redis::cmd("EVALSHA");
        command.arg(&permits_script().sha).arg(pods.len());
        pods.iter().for_each(|pod| _ = command.arg([&self.prefix, ":permit:", pod].concat()));
        command.arg(step).arg(format!("{fresh:x}"));
        command
    }

    pub(crate) fn reports_key(&self) -> String {
        format!("{}:sites", self.prefix)
    }

    pub(crate) fn history_key(&self) -> String {
        format!("{}:history", self.prefix)
    }

    /// Each election comes with its lines.
    pub(crate) fn add_history(&self, lines: &[(ElectionName, String)]) -> Cmd {
        let mut command = redis::cmd("EVALSHA");
        command.arg(&history_script().sha).arg(1).arg(self.history_key());
        lines.iter().for_each(|(election, lines)| _ = command.arg(&**election).arg(lines));
        command
    }

    /// It lists the processes that have answered.
    pub(crate) fn roll_key(&self, call: &RollCall) -> String {
        format!("{}:roll:{:016x}", self.prefix, call.id)
    }

    pub(crate) fn answer_key(&self, call: &RollCall, process: &str) -> String {
        format!("{}:answer:{process}:{}", self.prefix, call.only.as_deref().unwrap_or_default())
    }

    pub(crate) fn answer(&self, call: &RollCall, process: &str, text: &str) -> Cmd {
        let mut command = redis::cmd("EVALSHA");
        command.arg(&answer_script().sha).arg(2);
        command.arg(self.roll_key(call)).arg(self.answer_key(call, process));
        command.arg(process).arg(text);
        command
    }

    /// For each election, the `PTTL` of its lock key.
    pub(crate) fn lifetimes<'a>(
        &self,
        elections: impl Iterator<Item = &'a str>,
    ) -> redis::Pipeline {
        let mut pipeline = redis::pipe();
        elections.for_each(|election| _ = pipeline.cmd("PTTL").arg(self.lock_key(election)));
        pipeline
    }

    /// Every field of the state hash, with its value. `HGETALL` would need one more right.
    pub(crate) fn fields(&self) -> Cmd {
        let mut command = redis::cmd("HRANDFIELD");
        command.arg(self.state_key()).arg(i32::MAX).arg("WITHVALUES");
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
        let mut command =
            Cmd::with_capacity(8 + call.requests.len() * 8, 256 * (1 + call.requests.len()));
        command.arg("EVALSHA").arg(&script.sha);
        command.arg(call.requests.len() + 1).arg(self.state_key());
        for request in &call.requests {
            command.arg(self.lock_key(&request.election));
        }
        command.arg(self.channel()).arg(&*call.fresh_epoch);
        command.arg(&*call.watched_epoch).arg(millis(call.epoch_watched_for));
        command.arg(self.config_epoch());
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
        Action::Renew { value, token, failover, .. } => {
            command.arg(&**value).arg(token).arg(failover.map_or(0, Failover::stored_ms));
        }
        Action::Reseed { claim, over } => {
            encode_claim(command, claim);
            command.arg(claim.token);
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
            command.arg(over).arg(new.as_ref().map(encode_transfer).unwrap_or_default()).arg("");
        }
        Action::KeepTransfer { id, lasts } => {
            command.arg(id).arg("").arg(millis(*lasts));
        }
        Action::Sweep { version } => encode_version(command, version),
        Action::Mark { named_for, now_ms, new } => {
            let text = |it: &Mark| format!("{}\t{}\t{}", it.until_ms, it.written_ms, it.identity);
            command
                .arg(millis(*named_for))
                .arg(now_ms)
                .arg(new.as_ref().map(text).unwrap_or_default());
        }
    }
}

/// Its value, and then what `prelude.lua` calls its details.
fn encode_claim(command: &mut Cmd, claim: &Claim) {
    let Claim { value, fingerprint, site, identity, .. } = claim;
    let times =
        format!("{}\t{}", millis(claim.lease), claim.failover.map_or(0, Failover::stored_ms));
    command.arg(&**value).arg([&*times, &*fingerprint.0, site, identity].join("\t"));
}

fn encode_transfer(
    TransferRecord { id, target_window, from, to, accepted_by }: &TransferRecord,
) -> String {
    format!("{id}\t{}\t{from}\t{to}\t{accepted_by}", millis(*target_window))
}

fn encode_version(command: &mut Cmd, version: &Version) {
    command.arg(&*version.epoch).arg(version.number);
}

/// Rounds down: a watch must never claim more time than has passed.
fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

//! Candidates X, Y and Z, and servers A, B and C.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crate::protocol::{
    Call, Candidacy, Config, Fingerprint, Instant, Name, Node, Now, Output, Reply, Step, Timing,
};
use crate::redis::script::{self, Keyspace};
use testkit::redis_server::Redis;

pub const X: usize = 0;
pub const Y: usize = 1;
pub const Z: usize = 2;
pub const A: usize = 0;
pub const B: usize = 1;
pub const C: usize = 2;

pub const ELECTION: &str = "job";
/// So long that no key expires in real time. `pass` expires them.
pub const LEASE: Duration = Duration::from_secs(240);
pub const MS: Duration = Duration::from_millis(1);
const LOCK_KEY: &str = "redleader:lock:job";

#[derive(Clone, Debug)]
pub struct Term {
    pub name: Name,
    pub token: u64,
    pub deadline: Instant,
}

#[derive(Default)]
struct Wire {
    connected: bool,
    /// Calls wait here, unrun, while the wire is held.
    held: bool,
    calls: VecDeque<Arc<Call>>,
}

pub struct Process {
    pub node: Node,
    /// Its latest term, until it releases.
    pub term: Option<Term>,
    pub outputs: Vec<Output>,
    pub sent: Vec<Step>,
    /// A frozen process gets no timeout.
    pub frozen: bool,
    pub wall_us: u64,
    wires: [Wire; 3],
}

impl Process {
    /// In any election.
    pub fn times_elected(&self) -> usize {
        self.outputs.iter().filter(|output| matches!(output, Output::Elected { .. })).count()
    }
}

pub struct Fixture {
    pub servers: Vec<Redis>,
    pub processes: Vec<Process>,
    pub now: Instant,
    /// Whether published messages reach the nodes.
    pub notices: bool,
    connections: Vec<redis::Connection>,
    subscriptions: Vec<std::sync::mpsc::Receiver<redis::PushInfo>>,
    keyspace: Keyspace,
}

impl Fixture {
    /// New servers, which have not settled.
    pub async fn with_leases(leases: [Duration; 3]) -> Self {
        let process = |(index, lease): (usize, Duration)| Process {
            node: Node::new(Config {
                servers: 3,
                timing: Timing { lease },
                identity: ["X", "Y", "Z"][index].into(),
                fingerprint: Fingerprint("abc".into()),
                seed: index as u128 + 1,
                without: None,
            }),
            term: None,
            outputs: Vec::new(),
            sent: Vec::new(),
            frozen: false,
            wall_us: 1_700_000_000_000_000,
            wires: Default::default(),
        };
        let mut fixture = Self {
            servers: Redis::start_many(3).await,
            processes: leases.into_iter().enumerate().map(process).collect(),
            // In the first batch, so that a term's first renewal is a whole quarter away.
            now: Instant(LEASE / 4),
            notices: true,
            connections: Vec::new(),
            subscriptions: Vec::new(),
            keyspace: Keyspace::new("redleader"),
        };
        (fixture.connections, fixture.subscriptions) =
            (0..3).map(|server| fixture.open(server)).unzip();
        for who in [X, Y, Z] {
            fixture.processes[who].node.pretend_to_have_seen_a_term();
            fixture.connect(who, &[A, B, C]);
        }
        fixture
    }

    pub async fn settled() -> Self {
        let mut fixture = Self::with_leases([LEASE; 3]).await;
        fixture.pass(LEASE * 3 / 2);
        fixture
    }

    /// X leads on A and B, and cannot reach C.
    pub async fn with_x_leading_on_a_and_b() -> Self {
        let mut fixture = Self::settled().await;
        fixture.cut(X, &[C]);
        fixture.stand(X);
        assert_eq!(fixture.leader(), Some(X));
        fixture
    }

    pub fn stand(&mut self, who: usize) {
        self.act(who, |node, now| node.follow(&ELECTION.into(), Some(Candidacy::default()), now));
    }

    pub fn release(&mut self, who: usize) {
        let term = self.processes[who].term.take().unwrap().name;
        self.act(who, |node, now| node.release(&ELECTION.into(), &term, false, now));
    }

    /// Gives a node an input, then delivers whatever is not held.
    pub fn act<T>(&mut self, who: usize, input: impl FnOnce(&mut Node, Now) -> T) -> T {
        let result = self.input(who, input);
        while let Some((who, server)) = self.next_to_deliver() {
            self.deliver_one(who, server);
        }
        result
    }

    pub fn leader(&self) -> Option<usize> {
        let leads = |who: &usize| {
            self.processes[*who].term.as_ref().is_some_and(|term| self.now < term.deadline)
        };
        let leaders: Vec<_> = [X, Y, Z].into_iter().filter(leads).collect();
        assert!(leaders.len() < 2, "two leaders: {leaders:?}");
        leaders.first().copied()
    }

    pub fn term(&self, who: usize) -> Term {
        self.processes[who].term.clone().unwrap()
    }

    /// The identity in a server's record.
    pub fn holder_on(&self, server: usize) -> Option<String> {
        Some(self.servers[server].record(ELECTION)?.rsplit('\t').next()?.to_owned())
    }

    /// Moves every clock on, the servers' too, and fires each timer on the way.
    pub fn pass(&mut self, duration: Duration) {
        let end = self.now + duration;
        loop {
            let awake = self.processes.iter().filter(|process| !process.frozen);
            let next = awake.filter_map(|process| process.node.poll_timeout()).min();
            let next = next.map_or(end, |next| next.clamp(self.now, end));
            for server in [A, B, C] {
                self.step_clock(server, next.since(self.now));
            }
            self.now = next;
            for who in [X, Y, Z] {
                if !self.processes[who].frozen {
                    self.act(who, Node::handle_timeout);
                }
            }
            if self.now == end {
                return;
            }
        }
    }

    /// It has no term 1 ms before a lease has passed, and leads `within` that moment.
    #[track_caller]
    pub fn assert_waits_out_a_lease_then_leads(&mut self, who: usize, within: Duration) {
        self.pass(LEASE - MS);
        assert!(self.processes[who].term.is_none());
        self.pass(within);
        assert_eq!(self.leader(), Some(who));
    }

    /// Moves one server's clock forward, as far as the lock key can tell.
    pub fn step_clock(&mut self, server: usize, by: Duration) {
        let expire = "local at = redis.call('PEXPIRETIME', KEYS[1]) \
                      if at > 0 then redis.call('PEXPIREAT', KEYS[1], at - ARGV[1]) end";
        let by_ms = by.as_micros().div_ceil(1000) as u64;
        redis::cmd("EVAL")
            .arg(expire)
            .arg(1)
            .arg(LOCK_KEY)
            .arg(by_ms)
            .exec(&mut self.connections[server])
            .unwrap();
    }

    pub fn wipe(&mut self, server: usize) {
        self.servers[server].run(&["FLUSHALL"]);
    }

    /// Nodes that were connected to it redial at once.
    pub async fn restart(&mut self, server: usize) {
        let connected: Vec<_> = [X, Y, Z]
            .into_iter()
            .filter(|who| self.processes[*who].wires[server].connected)
            .collect();
        connected.iter().for_each(|who| _ = self.cut(*who, &[server]));
        self.servers[server].restart().await;
        (self.connections[server], self.subscriptions[server]) = self.open(server);
        connected.iter().for_each(|who| self.connect(*who, &[server]));
    }

    pub fn connect(&mut self, who: usize, servers: &[usize]) {
        for &server in servers {
            self.processes[who].wires[server] = Wire { connected: true, ..Wire::default() };
            self.act(who, |node, _| node.handle_connected(server));
        }
    }

    /// Returns the calls that were on their way. `run` lands one late.
    pub fn cut(&mut self, who: usize, servers: &[usize]) -> Vec<Arc<Call>> {
        let mut lost = Vec::new();
        for &server in servers {
            lost.extend(std::mem::take(&mut self.processes[who].wires[server]).calls);
            self.act(who, |node, now| node.handle_disconnected(server, "cut".into(), now));
        }
        lost
    }

    pub fn intercept(&mut self, who: usize, servers: &[usize]) {
        servers.iter().for_each(|server| self.processes[who].wires[*server].held = true);
    }

    pub fn resume(&mut self, who: usize, servers: &[usize]) {
        servers.iter().for_each(|server| self.processes[who].wires[*server].held = false);
        self.act(who, |_, _| ());
    }

    /// Delivers a held wire's calls up to and including the first of this step.
    pub fn deliver(&mut self, who: usize, server: usize, step: Step) {
        while self.deliver_one(who, server) != step {}
        self.act(who, |_, _| ());
    }

    pub fn is_on_its_way(&self, who: usize, server: usize, step: Step) -> bool {
        self.processes[who].wires[server].calls.iter().any(|call| call.step == step)
    }

    pub fn run(&mut self, server: usize, call: &Call) -> redis::RedisResult<Reply> {
        let value = self.keyspace.encode(call).query(&mut self.connections[server])?;
        Ok(script::decode_reply(call, value).unwrap())
    }

    fn deliver_one(&mut self, who: usize, server: usize) -> Step {
        let call =
            self.processes[who].wires[server].calls.pop_front().expect("a call is on its way");
        let reply = self.run(server, &call).unwrap();
        self.input(who, |node, now| node.handle_reply(server, &reply, now));
        // The server sends a call's messages before it answers the next command.
        redis::cmd("PING").exec(&mut self.connections[server]).unwrap();
        let pushes: Vec<_> = self.subscriptions[server].try_iter().collect();
        for push in pushes.into_iter().filter(|push| push.kind == redis::PushKind::Message) {
            let message: Vec<u8> = redis::from_redis_value_ref(&push.data[1]).unwrap();
            for who in [X, Y, Z] {
                let Wire { connected, held, .. } = self.processes[who].wires[server];
                if self.notices
                    && connected
                    && !held
                    && !self.processes[who].frozen
                    && let Some(notice) =
                        script::decode_notice(self.processes[who].node.process(), &message)
                {
                    self.input(who, |node, now| node.handle_notice(server, &notice, now));
                }
            }
        }
        call.step
    }

    fn next_to_deliver(&self) -> Option<(usize, usize)> {
        let mut wires = [X, Y, Z].into_iter().flat_map(|who| [A, B, C].map(|server| (who, server)));
        wires.find(|(who, server)| {
            let wire = &self.processes[*who].wires[*server];
            !wire.held && !wire.calls.is_empty()
        })
    }

    /// Checks after every input that there are not two leaders.
    fn input<T>(&mut self, who: usize, input: impl FnOnce(&mut Node, Now) -> T) -> T {
        let process = &mut self.processes[who];
        let now = Now { instant: self.now, wall_us: process.wall_us };
        let result = input(&mut process.node, now);
        while let Some(output) = process.node.poll_output() {
            match (output.clone(), &mut process.term) {
                (Output::Elected { election, term, token, deadline }, held)
                    if &*election == ELECTION =>
                {
                    *held = Some(Term { name: term, token, deadline });
                }
                (Output::Renewed { election, token, deadline, .. }, Some(term))
                    if &*election == ELECTION =>
                {
                    (term.token, term.deadline) = (token, deadline);
                }
                _ => {}
            }
            process.outputs.push(output);
        }
        for (server, wire) in process.wires.iter_mut().enumerate() {
            while let Some(call) = process.node.poll_call(server, now) {
                process.sent.push(call.step);
                wire.calls.push_back(call);
            }
        }
        self.leader();
        result
    }

    fn open(
        &self,
        server: usize,
    ) -> (redis::Connection, std::sync::mpsc::Receiver<redis::PushInfo>) {
        let url = format!("{}?protocol=resp3", self.servers[server].url());
        let mut connection = redis::Client::open(url).unwrap().get_connection().unwrap();
        let (sender, pushes) = std::sync::mpsc::channel();
        connection.set_push_sender(sender);
        self.keyspace.setup().exec(&mut connection).unwrap();
        connection.subscribe_resp3(self.keyspace.channel()).unwrap();
        (connection, pushes)
    }
}

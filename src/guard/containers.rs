//! A guard's containers: which processes are theirs, and whether the kubelet can start another.

use std::collections::BTreeMap;
use std::fs;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use anyhow::Context;
use redleader_controller::permit::Claim;
use redleader_controller::permit::layout::MARKERS;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, getpid, pidfd_open, test_kill_process};

use super::files::{is_latch_open, set_latch};
use super::kill_switch::KillSwitch;
use crate::exec::clock::Moment;
use crate::exec::process_tree::signal_trees;

/// A runtime's own process is root until just before it becomes the container's.
const TIME_TO_CHANGE_USER: Duration = Duration::from_secs(5);

pub struct Containers {
    all: Vec<Container>,
    /// Once this container runs, the kubelet is done with the init containers.
    after_init: String,
}

struct Container {
    name: String,
    is_init: bool,
    state: State,
    /// Whether the kubelet may be past its latch, so that a process can appear at any time.
    may_appear: bool,
    main: Option<Main>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Its latch is closed, and it has processes that must not run.
    Stray,
    /// Its latch is closed, and it has no process.
    Held,
    /// Its latch is open.
    Starting,
    /// Its latch was closed while its first process lived, so no other start is on its way.
    Running,
    /// An init container that will not run again.
    Done,
}

/// A container's first process.
struct Main {
    pid: Pid,
    /// Readable once it has exited.
    exit: OwnedFd,
    switch: KillSwitch,
    found_at: Moment,
}

impl Main {
    /// `None` if it has gone already.
    fn tie(pid: Pid, now: Moment) -> anyhow::Result<Option<Self>> {
        let tied = pidfd_open(pid, PidfdFlags::empty())
            .map_err(Into::into)
            .and_then(|exit| Ok(Self { pid, exit, switch: KillSwitch::new(pid)?, found_at: now }));
        match tied {
            Err::<_, std::io::Error>(error)
                if Errno::from_io_error(&error) == Some(Errno::SRCH) =>
            {
                Ok(None)
            }
            tied => tied.map(Some).context("the guard needs Linux 5.3 or later, for pidfd_open"),
        }
    }

    fn has_exited(&self) -> bool {
        poll(&mut [PollFd::new(&self.exit, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
    }
}

impl Containers {
    /// Whatever runs already was started under the permit of a guard that has died.
    pub fn new(containers: Vec<String>, inits: Vec<String>, after_init: String) -> Self {
        let named = containers
            .into_iter()
            .map(|it| (it, false))
            .chain(inits.into_iter().map(|it| (it, true)));
        let all = named.map(|(name, is_init)| Container {
            may_appear: is_latch_open(&name),
            name,
            is_init,
            state: State::Stray,
            main: None,
        });
        Self { all: all.collect(), after_init }
    }

    /// Looks at the processes, kills any stray, and says how they stand.
    pub fn review(&mut self, now: Moment) -> anyhow::Result<Claim> {
        for container in &mut self.all {
            if container.main.take_if(|it| it.has_exited()).is_some()
                && container.state == State::Running
            {
                container.state = State::Stray;
            }
        }
        if self.needs_scans() {
            let roots = roots_by_container();
            for container in &mut self.all {
                let is_done = container.is_init && roots.contains_key(&self.after_init);
                container.review(roots.get(&container.name).map_or(&[], |it| it), is_done, now)?;
            }
        }
        let has = |state| self.all.iter().any(|it| it.state == state);
        Ok(match self.out_of_reach().next() {
            _ if has(State::Held) => Claim::Start,
            _ if !self.is_steady() => Claim::Nothing,
            None => Claim::Covered,
            Some((_, main)) if now > main.found_at + TIME_TO_CHANGE_USER => Claim::Uncovered,
            Some(_) => Claim::Nothing,
        })
    }

    /// Whether it must look at every process, and soon again.
    pub fn needs_scans(&self) -> bool {
        self.all.iter().any(|it| it.may_appear || it.state == State::Stray)
    }

    /// Whether only the exit of a first process, or its change of user, can change anything.
    fn is_steady(&self) -> bool {
        self.all.iter().all(|it| matches!(it.state, State::Running | State::Done))
    }

    pub fn has_processes(&self) -> bool {
        self.all.iter().any(|it| it.main.is_some() || it.state == State::Stray)
    }

    /// The name of one that this guard may not signal.
    pub fn uncovered(&self) -> Option<&str> {
        self.out_of_reach().next().map(|(name, _)| name)
    }

    fn out_of_reach(&self) -> impl Iterator<Item = (&str, &Main)> {
        let mains = self.all.iter().filter_map(|it| Some((&*it.name, it.main.as_ref()?)));
        mains.filter(|(_, main)| test_kill_process(main.pid).is_err_and(|it| it != Errno::SRCH))
    }

    pub fn exits(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.all.iter().filter_map(|it| Some(it.main.as_ref()?.exit.as_fd()))
    }

    pub fn open(&mut self) -> anyhow::Result<()> {
        for container in self.all.iter_mut().filter(|it| it.state == State::Held) {
            set_latch(&container.name, true)?;
            (container.state, container.may_appear) = (State::Starting, true);
        }
        Ok(())
    }

    /// A start that was on its way then makes a stray.
    pub fn close(&mut self) -> anyhow::Result<()> {
        for container in self.all.iter_mut().filter(|it| it.state == State::Starting) {
            set_latch(&container.name, false)?;
            container.state = if container.main.is_some() { State::Running } else { State::Stray };
        }
        Ok(())
    }

    /// For a new guard. The last may have left a latch open.
    pub fn close_all(&self) -> anyhow::Result<()> {
        self.all.iter().try_for_each(|it| set_latch(&it.name, false))
    }

    pub fn signal(&self, signals: &[Signal]) {
        let mut found = roots_by_container();
        for Container { name, main, .. } in &self.all {
            // A first process that has changed its root directory no longer shows its marker.
            let mut roots = found.remove(name).unwrap_or_default();
            roots.extend(main.as_ref().map(|it| it.pid).filter(|pid| !roots.contains(pid)));
            signal_trees(roots, signals);
        }
    }

    /// Leaves them to the kubelet for good.
    pub fn release(self) -> anyhow::Result<()> {
        let (names, mains): (Vec<_>, Vec<_>) =
            self.all.into_iter().map(|it| (it.name, it.main)).unzip();
        mains.into_iter().flatten().try_for_each(|it| it.switch.disarm())?;
        names.iter().try_for_each(|name| set_latch(name, true))
    }
}

impl Container {
    fn review(&mut self, roots: &[Pid], is_done: bool, now: Moment) -> anyhow::Result<()> {
        match self.state {
            State::Running | State::Done => {}
            _ if is_done => {
                set_latch(&self.name, false)?;
                (self.state, self.may_appear) = (State::Done, false);
            }
            State::Stray | State::Held => {
                signal_trees(roots.to_vec(), &[Signal::KILL]);
                self.state = if roots.is_empty() { State::Held } else { State::Stray };
            }
            State::Starting => {
                if let (None, Some(first)) = (&self.main, roots.first()) {
                    self.main = Main::tie(*first, now)?;
                }
                // An init container that fails is started again.
                if let Some(main) = self.main.as_ref().filter(|_| !self.is_init) {
                    set_latch(&self.name, false)?;
                    match main.has_exited() {
                        true => set_latch(&self.name, true)?,
                        false => (self.state, self.may_appear) = (State::Running, false),
                    }
                }
            }
        }
        Ok(())
    }
}

/// By container, the processes that have no parent in it, the oldest first. The runtime starts some
/// from outside the namespace, and process 1 adopts the rest.
fn roots_by_container() -> BTreeMap<String, Vec<Pid>> {
    let root = |pid: Pid| {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The process's name comes before these fields, and may have any byte.
        let fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let mut fields = fields.split_whitespace();
        fields.nth(1).filter(|parent| matches!(*parent, "0" | "1"))?;
        let started: u64 = fields.nth(17)?.parse().ok()?;
        let mounts = fs::read(format!("/proc/{pid}/mountinfo")).ok()?;
        let mounts = String::from_utf8_lossy(&mounts);
        let name = mounts.lines().find_map(|line| line.split(' ').nth(4)?.strip_prefix(MARKERS))?;
        Some((started, pid.as_raw_pid(), name.to_owned()))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|it| Pid::from_raw(it.file_name().to_str()?.parse().ok()?));
    let mut found =
        Vec::from_iter(pids.filter(|it| *it != getpid() && !it.is_init()).filter_map(root));
    found.sort_unstable();
    let mut roots = BTreeMap::<_, Vec<_>>::new();
    found
        .into_iter()
        .for_each(|(_, pid, name)| roots.entry(name).or_default().extend(Pid::from_raw(pid)));
    roots
}

//! This process's descendants. As a subreaper it inherits their orphans, so neither `setsid` nor a
//! double fork takes one out of the tree, and all are gone once it has no child.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitOptions, WaitStatus, getpid, kill_process, set_child_subreaper, wait,
};

/// Fails where the tree cannot be seen, because then it could not be stopped.
pub fn adopt_orphans() -> anyhow::Result<()> {
    let pid = getpid();
    set_child_subreaper(Some(pid)).context("cannot adopt the command's orphans")?;
    ensure!(
        fs::read_link("/proc/self").is_ok_and(|link| link == Path::new(&pid.to_string())),
        "exec needs /proc, mounted for its own PID namespace, to find the command's descendants"
    );
    fs::metadata(format!("/proc/{pid}/task/{pid}/children")).context(
        "exec needs a kernel with CONFIG_PROC_CHILDREN to find the command's descendants",
    )?;
    Ok(())
}

pub fn signal_all(signals: &[Signal]) {
    signal_trees(children(getpid()), signals);
}

/// Signals these processes and their descendants. One pass can miss a process that is just being
/// forked or orphaned, so a KILL must be repeated.
pub fn signal_trees(mut found: Vec<Pid>, signals: &[Signal]) {
    while let Some(pid) = found.pop() {
        // First, because they move to another parent when this one dies.
        found.extend(children(pid));
        for signal in signals {
            // One that is another user's cannot be signalled. It is waited for all the same.
            let _ = kill_process(pid, *signal);
        }
    }
}

/// The pause before the next KILL. It grows, in case one is stuck in the kernel.
pub fn pause_between_kills(killing_for: Duration) -> Duration {
    (killing_for / 4).clamp(Duration::from_millis(1), Duration::from_millis(250))
}

/// Collects each child that has news. Returns whether any is left.
pub fn reap(options: WaitOptions, mut note: impl FnMut(Pid, WaitStatus)) -> bool {
    loop {
        match wait(options | WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => note(pid, status),
            Err(Errno::CHILD) => return false,
            Ok(None) | Err(_) => return true,
        }
    }
}

/// Each thread has its own list.
fn children(pid: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    let parse = |word: &str| Pid::from_raw(word.parse().ok()?);
    lists.flat_map(|list| list.split(' ').filter_map(parse).collect::<Vec<_>>()).collect()
}

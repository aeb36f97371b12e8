//! The process that becomes the command.

use std::env;
use std::ffi::{CString, OsStr, OsString};
use std::io::{self, ErrorKind, stdin};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::Context;
use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::net::RecvFlags;
use rustix::process::{Signal, set_parent_process_death_signal};

use super::exit_status::{CANNOT_RUN, FAILED, NOT_FOUND};
use super::{ipc, shebang, signals};

pub const NAME: &str = "leader-launcher";

/// Where `execvp` looks when there is no `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";
const WORD_COUNT: &str = "REDLEADER_WORDS";

/// Puts the command in a helper's environment. In its arguments, `pkill -f my-app` would match it.
pub fn pass_command(helper: &mut Command, words: &[OsString]) {
    helper.env(WORD_COUNT, words.len().to_string());
    helper.envs(words.iter().enumerate().map(|(index, word)| (word_variable(index), word)));
}

pub fn run() -> anyhow::Result<u8> {
    rustix::thread::set_name(&CString::new(NAME)?)?;
    // For when the watchdog and the supervisor are killed together.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let mut command = passed_command().context("it was given no command")?;
    let Some((run, Some(input))) = ipc::receive::<ipc::Run>(stdin(), RecvFlags::empty())? else {
        return Ok(FAILED);
    };
    signals::unblock()?;
    command
        .env("REDLEADER_TOKEN", run.token.to_string())
        .env("REDLEADER_SLOT", run.slot.to_string());
    let error = command.envs(run.tick.map(|tick| ("REDLEADER_TICK", tick))).stdin(input).exec();
    Ok(report(command.get_program(), &error))
}

/// Looks for the program as `run` will, so that a standby does not hide a typo until a failover.
/// The error is the status to exit with.
pub fn check_program(program: &OsStr) -> Result<(), u8> {
    let is_path = program.as_bytes().contains(&b'/') || program.is_empty();
    let path = if is_path { Some(OsString::new()) } else { env::var_os("PATH") };
    let mut error = Errno::NOENT;
    for directory in env::split_paths(&path.unwrap_or_else(|| DEFAULT_PATH.into())) {
        let file = directory.join(program);
        match check_file(&file) {
            Ok(()) => {
                let Some(problem) = shebang::problem(&file) else { return Ok(()) };
                eprintln!("error: cannot run {program:?}: {problem}");
                return Err(NOT_FOUND);
            }
            Err(Errno::NOENT | Errno::NOTDIR) => {}
            Err(other) => error = other,
        }
    }
    Err(report(program, &error.into()))
}

fn check_file(path: &Path) -> Result<(), Errno> {
    access(path, Access::EXEC_OK)?;
    if path.is_dir() { Err(Errno::ISDIR) } else { Ok(()) }
}

fn report(program: &OsStr, error: &io::Error) -> u8 {
    eprintln!("error: cannot run {program:?}: {error}");
    if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }
}

fn passed_command() -> Option<Command> {
    let count: usize = env::var(WORD_COUNT).ok()?.parse().ok()?;
    let mut command = Command::new(env::var_os(word_variable(0))?);
    command.env_remove(WORD_COUNT).env_remove(word_variable(0));
    for variable in (1..count).map(word_variable) {
        command.arg(env::var_os(&variable)?).env_remove(variable);
    }
    Some(command)
}

fn word_variable(index: usize) -> String {
    format!("REDLEADER_WORD_{index}")
}

//! A wall clock that a test moves while the program runs.

use std::path::Path;
use std::process::Command;

use crate::process::{Process, program};

/// The file holds a reading such as `+31d`.
pub fn follow_file(command: &mut Command, file: &Path) {
    command.env("LD_PRELOAD", libfaketime()).env("FAKETIME_TIMESTAMP_FILE", file);
    command.env("TZ", "UTC").env("FAKETIME_NO_CACHE", "1").env("DONT_FAKE_MONOTONIC", "1");
}

/// Call it once the process runs. A kill would leave these, and `faketime` fails when it later gets
/// the same id.
pub fn tidy_after(process: &Process) {
    for name in ["faketime_shm", "sem.faketime_sem"] {
        let _ = std::fs::remove_file(format!("/dev/shm/{name}_{}", process.pid()));
    }
}

/// The `faketime` program would stand between us and the process, so only its library is used.
fn libfaketime() -> String {
    let output = program("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

//! What runs before the app: the installer, and the startup probe that waits for the guards.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;
use std::{fs, thread};

use anyhow::Context;
use redleader_controller::permit::SecretKey;
use redleader_controller::permit::layout::{PUBLIC_KEY_FILE, SHARED};

use super::files;
use crate::exec::clock;
use crate::support::install::copy_self;

/// What a guard reports while the kubelet may start its containers, and while it waits its turn.
pub const MAY_START: &str = "the app may run";
pub const WAITS: &str = "waiting for a permit, which comes once no other pod runs";

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Each failure of the probe is an Event, so an ordinary wait seldom fails it. Its timeout is longer.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const LONGEST_TROUBLE: Duration = Duration::from_secs(5);

/// Only this pod's kubelet can put the key in its status, which is why a controller trusts it.
pub fn install() -> anyhow::Result<ExitCode> {
    let key = SecretKey::generate();
    copy_self(Path::new(SHARED))?;
    files::prepare(&key).with_context(|| format!("cannot write in {SHARED}"))?;
    fs::write(PUBLIC_KEY_FILE, String::from(key.public()))
        .with_context(|| format!("cannot write {PUBLIC_KEY_FILE}"))?;
    Ok(ExitCode::SUCCESS)
}

/// The kubelet repeats what a failed probe has printed in an Event on the pod.
pub fn wait(guards: u8) -> anyhow::Result<ExitCode> {
    let started = clock::now();
    loop {
        let reports =
            (0..guards).map(|it| files::report_of(it).unwrap_or_else(|| WAITS.to_owned()));
        let worst = reports.filter(|it| it != MAY_START).min_by_key(|it| it == WAITS);
        let Some(report) = worst else { return Ok(ExitCode::SUCCESS) };
        if clock::now() - started > if report == WAITS { LONGEST_WAIT } else { LONGEST_TROUBLE } {
            println!("redleader: {report}");
            return Ok(ExitCode::FAILURE);
        }
        thread::sleep(POLL_INTERVAL);
    }
}

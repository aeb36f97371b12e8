//! Signals, a terminal, and PID 1.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use rustix::process::{Signal, kill_process, kill_process_group};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};

use super::fixture::{Fixture, only_child};
use testkit::process::{Outcome, Process, children, program, wrapped};
use testkit::wait::until;

const NOTES_SIGNALS: &str =
    r#"for name in HUP INT QUIT USR1 USR2 WINCH; do trap "note $name" $name; done; "#;

/// Starts a candidate as the leader of a session on a new terminal. Returns the keyboard too.
fn spawn_on_terminal(fixture: &Fixture, identity: &str, script: &str) -> (Process, File) {
    let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    unlockpt(&keyboard).unwrap();
    let path = ptsname(&keyboard, Vec::new()).unwrap().into_string().unwrap();
    let mut options = OpenOptions::new();
    let terminal = options.read(true).write(true).custom_flags(nix::libc::O_NOCTTY).open(path);
    let mut setsid = program("setsid");
    setsid.arg("--ctty");
    let mut command =
        wrapped(setsid, &with_default_signals(&fixture.script(identity, &[], script)));
    (Process::spawn_reading(identity, &mut command, terminal.unwrap()), keyboard.into())
}

/// A shell that runs tests in the background leaves INT and QUIT ignored, and `sh` cannot trap those.
fn with_default_signals(command: &std::process::Command) -> std::process::Command {
    let mut env = program("env");
    env.arg("--default-signal");
    wrapped(env, command)
}

#[tokio::test]
async fn signals_are_forwarded_and_the_command_decides_what_they_mean() {
    let fixture = Fixture::new().await;
    let command = fixture.script("a", &[], &format!("{NOTES_SIGNALS} tick"));
    let mut a = Process::spawn("a", &mut with_default_signals(&command));
    fixture.until_ticks("a").await;
    for (signal, name) in [
        (Signal::HUP, "HUP"),
        (Signal::INT, "INT"),
        (Signal::QUIT, "QUIT"),
        (Signal::USR1, "USR1"),
        (Signal::USR2, "USR2"),
        (Signal::WINCH, "WINCH"),
    ] {
        a.signal(signal);
        fixture.until_noted(name).await;
    }
    a.signal(Signal::TERM);
    assert_eq!(a.exit().await.code(), Some(143));
    assert!(fixture.is_released());
}

#[tokio::test]
async fn a_standby_exits_on_a_stop_signal_with_its_status_and_leaves_the_queue() {
    let fixture = Fixture::new().await;
    let _a = fixture.leader(&[], "tick").await;
    for (signal, status) in [(Signal::TERM, 143), (Signal::INT, 130), (Signal::QUIT, 131)] {
        let mut b = fixture.standby("b").await;
        b.signal(signal);
        assert_eq!(b.exit().await.code(), Some(status));
        until("the queue is empty", async || {
            !fixture.redis[0].query::<bool>(&["HEXISTS", "redleader:state", "queue:job"])
        })
        .await;
    }
    assert_eq!(fixture.runs(), ["a"]);
}

#[tokio::test]
async fn a_reload_ends_no_standby_and_is_not_kept_for_its_command() {
    let fixture = Fixture::new().await;
    let a = fixture.leader(&[], "tick").await;
    let b = fixture.standby("b").await;
    only_child(only_child(b.pid()).await).await;
    for signal in [Signal::HUP, Signal::USR1, Signal::USR2] {
        kill_process_group(b.pid(), signal).unwrap();
    }
    fixture.until_ticks("a").await;
    a.signal(Signal::TERM);
    fixture.until_ticks("b").await;
    assert_eq!(fixture.runs(), ["a", "b"]);
}

#[tokio::test]
async fn the_command_starts_with_no_signal_blocked_and_ignores_what_nohup_did() {
    let fixture = Fixture::new().await;
    let mut command = fixture.candidate("a", &[]);
    command.args(["grep", "^Sig[BI]", "/proc/self/status"]);
    let mut env = program("env");
    env.args(["--default-signal", "--ignore-signal=HUP,CHLD"]);
    let masks = Outcome::of(wrapped(env, &command)).await.success();
    // The C library keeps signals 32 and 33 to itself.
    let masks: Vec<_> = masks.lines().map(|line| &line[line.len() - 7..]).collect();
    assert_eq!(masks, ["0000000", "0000001"]);
}

#[tokio::test]
async fn the_command_reads_the_terminal_and_gets_each_ctrl_c_once() {
    let fixture = Fixture::new().await;
    let script =
        format!(r#"{NOTES_SIGNALS} [ -t 0 ] && read -r line < /dev/tty; note "$line"; tick"#);
    let (mut a, mut keyboard) = spawn_on_terminal(&fixture, "a", &script);
    keyboard.write_all(b"typed\n").unwrap();
    fixture.until_noted("typed").await;

    // Frozen, so that a forwarded copy could not merge with the terminal's own.
    a.freeze().await;
    keyboard.write_all(b"\x03").unwrap();
    fixture.until_noted("INT").await;
    a.signal(Signal::CONT);
    a.signal(Signal::USR1);
    fixture.until_noted("USR1").await;
    assert_eq!(fixture.count("INT"), 1);

    drop(keyboard);
    fixture.until_noted("HUP").await;
    a.assert_running();
}

#[tokio::test]
async fn ctrl_c_reaches_a_command_that_has_left_the_process_group() {
    let fixture = Fixture::new().await;
    let script = r#"exec setsid sh -c 'echo "$REDLEADER_TOKEN a moved" >> trace; exec sleep 300'"#;
    let (mut a, mut keyboard) = spawn_on_terminal(&fixture, "a", script);
    fixture.until_noted("moved").await;
    keyboard.write_all(b"\x03").unwrap();
    assert_eq!(a.exit().await.code(), Some(130));
}

#[tokio::test]
async fn a_standby_ends_with_its_terminal() {
    let fixture = Fixture::new().await;
    let _a = fixture.leader(&[], "tick").await;
    let (mut b, keyboard) = spawn_on_terminal(&fixture, "b", "tick");
    b.until_logged("started").await;
    drop(keyboard);
    assert_eq!(b.exit().await.code(), Some(129));
}

#[tokio::test]
async fn as_pid_1_it_reaps_orphans_and_forwards_sigterm() {
    let fixture = Fixture::new().await;
    let mut sandbox = program("bwrap");
    sandbox.args(["--die-with-parent", "--unshare-pid", "--as-pid-1", "--dev-bind", "/", "/"]);
    // This leaves it a child that it did not start, as `kubectl exec` can.
    let stray = r#"until [ -e done ]; do sleep 0.02; done & exec "$@""#;
    sandbox.args(["--proc", "/proc", "sh", "-c", stray, "sh"]);
    let script = "(true &); (true &); trap 'exit 5' TERM; tick";
    let mut a = Process::spawn("a", &mut wrapped(sandbox, &fixture.script("a", &[], script)));
    fixture.until_ticks("a").await;
    let init = only_child(a.pid()).await;
    assert_eq!(children(init).len(), 2);

    fixture.touch("done");
    // A zombie would still be listed.
    only_child(only_child(init).await).await;
    kill_process(init, Signal::TERM).unwrap();
    assert_eq!(a.exit().await.code(), Some(5));
    assert!(fixture.is_released());
}

#[tokio::test]
async fn as_pid_1_a_standby_ends_on_its_images_own_stop_signal_and_not_on_a_reload() {
    let fixture = Fixture::new().await;
    let _a = fixture.leader(&[], "tick").await;
    for stop in [Signal::USR1, Signal::WINCH] {
        let mut sandbox = program("bwrap");
        sandbox.args(["--die-with-parent", "--unshare-pid", "--as-pid-1", "--dev-bind", "/", "/"]);
        sandbox.args(["--proc", "/proc"]);
        let mut b = Process::spawn("b", &mut wrapped(sandbox, &fixture.script("b", &[], "tick")));
        b.until_logged("up and settled").await;
        let init = only_child(b.pid()).await;
        // The lower number is read first.
        [Signal::HUP, stop].into_iter().for_each(|signal| kill_process(init, signal).unwrap());
        assert_eq!(b.exit().await.code(), Some(128 + stop.as_raw()));
    }
    assert_eq!(fixture.runs(), ["a"]);
}

#[tokio::test]
async fn it_refuses_to_stand_where_it_could_not_find_the_commands_descendants() {
    let fixture = Fixture::new().await;
    let mut sandbox = program("bwrap");
    sandbox.args(["--die-with-parent", "--unshare-pid", "--dev-bind", "/", "/"]);
    let outcome = Outcome::of(wrapped(sandbox, &fixture.script("a", &[], "note ran"))).await;
    assert_eq!(outcome.code, Some(125));
    assert!(outcome.stderr.contains("exec needs /proc"), "{outcome:?}");
}

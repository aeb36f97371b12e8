//! The settings that only `exec` has, and `redleader install`.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

use super::fixture::Fixture;
use testkit::controller::redleader;
use testkit::process::{Outcome, Process, wrapped};

#[tokio::test]
async fn bad_settings_exit_2_and_name_the_place_but_no_password() {
    let fixture = Fixture::new().await;
    for (flag, expected) in [
        (
            "--stop-grace=1501ms",
            "--stop-grace: it must be from 100ms to half the lease, which is 1.5s",
        ),
        ("--stop-grace=99ms", "--stop-grace: it must be from 100ms"),
        ("--stop-grace=1", "--stop-grace: expected a duration with its unit"),
        ("--timeout=-1s", "--timeout: expected a duration"),
        ("--on-loss=hunter2", "--on-loss: expected exit or restart"),
        ("--health-url=https://127.0.0.1", "--health-url: expected an http:// URL"),
        ("--health-url=http://me:hunter2@127.0.0.1", "with no user or password"),
        ("--health-url=localhost:8080", "--health-url: expected an http:// URL"),
        ("--health-timeout=0s", "--health-timeout: it must be at least 500ms"),
        ("--slots=0", "--slots: the number of slots must be from 1 to 64"),
        ("--slots=65", "--slots: the number of slots must be from 1 to 64"),
        ("--slots=hunter2", "--slots: the number of slots must be from 1 to 64"),
        (
            &format!("--slots=2 --election={}", "e".repeat(252)),
            "--slots: the last slot's name has 254",
        ),
        ("--priority=-1", "--priority: expected a whole number from 0 to 255"),
        ("--priority=256", "--priority: expected a whole number from 0 to 255"),
        ("--failback=2", "--failback: expected a duration with its unit"),
        ("--once-per=99ms", "--once-per: the period must be from 100ms to 366d"),
        ("--assume-not-run", "--assume-not-run: it needs --once-per"),
        ("--once-per=2y", "--once-per: the period must be from 100ms to 366d"),
        ("--once-per=1m --slots=2", "--once-per: it cannot go with --slots"),
        ("--once-per=1m --failback=1m", "--once-per: it cannot go with --failback"),
        ("--once-per=1m --on-loss=restart", "--once-per: it cannot go with --on-loss restart"),
        ("--once-per=1m --site=east", "--once-per: it cannot go with --site"),
        ("--priority=1 --site=east", "--priority: it cannot go with --site"),
        ("--election=", "--election: the election's name is empty"),
        ("--election=a\tb", "--election: the election's name holds a control character"),
        ("--site=", "--site: the name is empty"),
        ("--site=redis://:hunter2@a", "--site: expected a name, not a URL"),
        ("--namespace=a", "--namespace"),
        ("hunter2", "Usage: redleader exec [OPTIONS] -- <CMD>..."),
    ] {
        let outcome =
            Outcome::of(fixture.script("a", &Vec::from_iter(flag.split(' ')), "true")).await;
        assert_eq!(outcome.code, Some(2), "{flag}");
        assert!(
            outcome.stderr.contains(expected) && !outcome.stderr.contains("hunter2"),
            "{outcome:?}"
        );
    }
    let outcome = Outcome::of(fixture.candidate("a", &[])).await;
    assert!(
        outcome.code == Some(2) && outcome.stderr.contains("provided:\n  <CMD>"),
        "{outcome:?}"
    );

    for arguments in [&["exec", "--", "true"][..], &["sidecar"]] {
        let mut command = redleader();
        command.args(arguments).env("REDLEADER_REDIS", fixture.redis[0].url());
        let outcome = Outcome::of(command).await;
        assert!(
            outcome.code == Some(2) && outcome.stderr.contains("set --election"),
            "{outcome:?}"
        );
    }
}

#[tokio::test]
async fn the_longest_durations_mean_for_ever() {
    let fixture = Fixture::new().await;
    let url = format!("--health-url=http://{}", fixture.redis[0].address());
    let flags = ["--timeout=500000000000years", "--health-timeout=500000000000years", &url];
    fixture.leader(&flags, "tick").await.assert_running();
}

#[tokio::test]
async fn its_flags_are_also_variables_and_keys() {
    let fixture = Fixture::new().await;
    let _a = fixture.leader(&[], "tick").await;
    let urls: Vec<_> = fixture.redis.iter().map(|server| server.url()).collect();
    let file = fixture.directory.path().join("settings.yaml");
    let content = format!(
        "redis: {urls:?}\nlease: 3s\nelection: job\ntimeout: 0\nstop_grace: 1.5s\non-loss: Restart\n\
         namespace: [for, the, controller]"
    );
    std::fs::write(&file, content).unwrap();
    let run = async |variables: &[(&str, &str)]| {
        let mut command = redleader();
        command.args(["exec", "--", "true"]).env("REDLEADER_CONFIG", &file);
        command.envs(variables.iter().copied());
        Outcome::of(command).await
    };
    assert_eq!(run(&[]).await.code, Some(124));
    assert_eq!(run(&[("REDLEADER_ELECTION", "another")]).await.code, Some(0));
    assert!(
        run(&[("REDLEADER_STOP_GRACE", "2s")]).await.stderr.contains("REDLEADER_STOP_GRACE: it")
    );
    assert!(
        run(&[("REDLEADER_LEASE", "2s")]).await.stderr.contains("settings.yaml: stop_grace: it")
    );
}

async fn install(directory: &std::path::Path) -> Outcome {
    let (mut shell, mut command) = (Command::new("sh"), redleader());
    shell.args(["-c", r#"umask 077; exec "$@""#, "sh"]);
    command.arg("install").arg(directory);
    Outcome::of(wrapped(shell, &command)).await
}

#[tokio::test]
async fn install_makes_a_copy_that_anyone_can_run_and_replaces_one_that_is_running() {
    let (fixture, volume) = (Fixture::new().await, TempDir::new().unwrap());
    let directory = volume.path().join("new/bin");
    install(&directory).await.success();
    let copy = directory.join("redleader");
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o7777, 0o755);

    let usual = fixture.script("a", &[], "tick");
    let mut command = Command::new(&copy);
    command.args(usual.get_args()).current_dir(&fixture.directory);
    command.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut a = Process::spawn("a", &mut command);
    fixture.until_ticks("a").await;
    install(&directory).await.success();
    assert_eq!(std::fs::read_dir(&directory).unwrap().count(), 1);
    a.assert_running();

    let refusal = install(&copy).await;
    assert!(refusal.code == Some(1) && refusal.stderr.contains("cannot install"), "{refusal:?}");
}

#[tokio::test]
async fn a_site_in_a_variable_is_a_controller_s() {
    let fixture = Fixture::new().await;
    let mut command = fixture.script("a", &["--election=apps/web"], "true");
    command.env("REDLEADER_SITE", "east");
    let outcome = Outcome::of(command).await;
    assert!(
        outcome.code == Some(0) && outcome.stderr.contains("to follow a site, give --site"),
        "{outcome:?}"
    );
}

//! The tutorial for three machines, word for word. Each has its own name, processes and directory.
//! They share loopback, so each Redis server is told to listen on an address of its own.

use std::net::Ipv4Addr;
use std::path::Path;

use tempfile::TempDir;

use testkit::controller::redleader;
use testkit::process::{program, random_loopback_ip};
use testkit::redis_server::server_program;
use testkit::tutorial::{Programs, Shell, Step};
use testkit::wait::until;

struct Machine {
    name: &'static str,
    shell: Shell,
    home: TempDir,
    _programs: Programs,
}

impl Machine {
    async fn boot(name: &'static str, ip: Ipv4Addr, etc: &Path) -> Self {
        let (programs, home) = (Programs::new(), TempDir::new().unwrap());
        programs.link("redleader", &redleader());
        let server = program(&server_program());
        programs.add_script(
            "redis-server",
            &format!(r#"exec {:?} "$@" --bind {ip}"#, server.get_program()),
        );

        let mut bwrap = program("bwrap");
        bwrap.args([
            "--dev-bind",
            "/",
            "/",
            "--die-with-parent",
            "--unshare-pid",
            "--proc",
            "/proc",
        ]);
        bwrap.args(["--unshare-uts", "--hostname", name]);
        for file in ["hosts", "nsswitch.conf"] {
            bwrap.arg("--ro-bind").arg(etc.join(file)).arg(format!("/etc/{file}"));
        }
        bwrap.arg("bash").env_clear().env("PATH", programs.search_path()).current_dir(&home);
        let shell = Shell::open(name, bwrap);
        // Job control, as on a terminal.
        assert!(shell.run("set -m").await.0);
        Self { name, shell, home, _programs: programs }
    }

    /// One for each second of work.
    fn tokens(&self) -> Vec<u64> {
        let log = std::fs::read_to_string(self.home.path().join("work.log")).unwrap();
        log.lines().filter_map(|it| it.strip_prefix("working with token ")?.parse().ok()).collect()
    }
}

async fn follow(machines: &[Machine], step: &Step) {
    let place = step.commands.lines().next().and_then(|it| it.strip_prefix("# On ")).unwrap();
    let chosen =
        Vec::from_iter(machines.iter().filter(|it| [it.name, "each machine"].contains(&place)));
    assert!(!chosen.is_empty(), "there is no machine {place}");
    for machine in chosen {
        machine.shell.follow(step).await;
    }
}

#[tokio::test]
async fn it_works_as_written_and_the_frozen_leaders_program_stops() {
    let (etc, hosts) =
        (TempDir::new().unwrap(), ["a", "b", "c"].map(|it| (it, random_loopback_ip())));
    let lines = hosts.map(|(name, ip)| format!("{ip} {name}\n"));
    std::fs::write(etc.path().join("hosts"), lines.concat()).unwrap();
    std::fs::write(etc.path().join("nsswitch.conf"), "hosts: files\n").unwrap();
    let mut machines = Vec::new();
    for (name, ip) in hosts {
        machines.push(Machine::boot(name, ip, etc.path()).await);
    }

    let steps = Step::all("docs/tutorial-machines.md");
    let (clean_up, steps) = steps.split_last().unwrap();
    for step in steps {
        follow(&machines, step).await;
    }
    let on_b = machines[1].tokens();
    let is_later = |token: &&u64| *token > on_b.last().unwrap();
    let later_work = |it: &Machine| it.tokens().iter().filter(is_later).count();
    until("the next leader has worked for a while", async || {
        machines.iter().any(|it| later_work(it) > 2)
    })
    .await;
    assert_eq!(machines[1].tokens(), on_b);
    assert_eq!(machines.iter().filter(|it| later_work(it) > 0).count(), 1);

    follow(&machines, clean_up).await;
    for machine in &machines {
        until("its jobs have ended", async || {
            machine.shell.run(r#"test -z "$(jobs -rp)""#).await.0
        })
        .await;
    }
}

//! `exec --site` and `sidecar --site`. The followers are no pods here, so no controller can stop them.

use std::io::Write;
use std::process::Command;

use futures_util::future::join_all;
use tempfile::{NamedTempFile, TempDir};

use testkit::controller::{Controller, get, http_agent};
use testkit::fixture::{DEPLOYMENT, LEASE};
use testkit::operator::command;
use testkit::process::{Outcome, Port, Process, program};
use testkit::sites::{EAST, Sites, WEST, stopped};
use testkit::tcp_proxy::TcpProxy;
use testkit::wait::until;

/// It ignores TERM. Its site's lock is held for as long as any follower there is alive. Those who look
/// at one take turns, or they would see each other.
const SCRIPT: &str = r#"trap '' TERM; exec 9>> "$0"; flock --shared 9
flock turn flock --nonblock "$1" true || echo overlap >> trace
echo "$0" >> trace; while :; do sleep 0.05; done"#;

struct Followers {
    sites: Sites,
    directory: TempDir,
}

impl Followers {
    async fn start(failover: &'static str) -> Self {
        let sites = Sites::start(failover).await;
        sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
        Self { sites, directory: TempDir::new().unwrap() }
    }

    fn follower(&self, subcommand: &str, site: usize) -> Command {
        let (site, election) = (self.sites[site].name, self.sites.election("web"));
        command(&self.sites.redis, &[subcommand, LEASE, "--site", site, "--election", &election])
    }

    fn spawn(&self, site: usize, flags: &[&str]) -> Process {
        let mut exec = self.follower("exec", site);
        exec.args(flags).args([
            "--",
            "sh",
            "-c",
            SCRIPT,
            self.sites[site].name,
            self.sites[1 - site].name,
        ]);
        Process::spawn("exec", exec.env("PATH", "/usr/bin:/bin").current_dir(&self.directory))
    }

    /// The follower, and its ways to the servers.
    async fn spawn_proxied(&self, site: usize) -> (Process, Vec<TcpProxy>) {
        let routes =
            join_all(self.sites.redis.iter().map(|it| TcpProxy::start(it.address()))).await;
        let flags =
            Vec::from_iter(routes.iter().map(|it| format!("--redis=redis://{}", it.address)));
        (self.spawn(site, &Vec::from_iter(flags.iter().map(String::as_str))), routes)
    }

    async fn until_started(&self, expected: &[&str]) {
        let trace =
            || std::fs::read_to_string(self.directory.path().join("trace")).unwrap_or_default();
        until("the followers have started", async || trace().lines().count() >= expected.len())
            .await;
        assert_eq!(Vec::from_iter(trace().lines()), expected);
    }

    async fn assert_dead_when_the_west_starts(&self) {
        until("the west is scaled up", async || {
            self.sites[WEST].fixture.get(DEPLOYMENT, "web").await["spec"]["replicas"] == 1
        })
        .await;
        let mut look = program("flock");
        look.args(["turn", "flock", "--nonblock", "east", "true"]).current_dir(&self.directory);
        Outcome::of(look).await.success();
    }
}

#[tokio::test]
async fn followers_outlive_one_another_and_a_leader_and_die_in_time_with_every_controller_gone() {
    let mut followers = Followers::start("auto").await;
    let first = followers.spawn(EAST, &[]);
    followers.until_started(&["east"]).await;
    let mut others = [followers.spawn(EAST, &[]), followers.spawn(EAST, &[])];
    let _west = followers.spawn(WEST, &[]);
    followers.until_started(&["east"; 3]).await;

    drop(first);
    let leader = followers.sites[EAST].leader("web").await;
    followers.sites[EAST].controllers.remove(leader);
    followers.sites[EAST].controllers[followers.sites[EAST].leader("web").await]
        .outlast_renewals(12)
        .await;
    others.iter_mut().for_each(Process::assert_running);
    let status = Outcome::of(command(&followers.sites.redis, &["status"])).await.success();
    assert!(!status.contains("copies"), "{status}");

    followers.sites[EAST].controllers.clear();
    followers.assert_dead_when_the_west_starts().await;
    followers.until_started(&["east", "east", "east", "west"]).await;
    for follower in &mut others {
        assert_eq!(follower.exit().await.code(), Some(75));
    }
}

#[tokio::test]
async fn a_planned_and_a_forced_move_wait_for_a_follower_that_hears_of_neither() {
    join_all([false, true].map(async |is_forced| {
        let mut followers = Followers::start("manual").await;
        let ((_deaf, routes), _west) =
            (followers.spawn_proxied(EAST).await, followers.spawn(WEST, &[]));
        let _returning = followers.spawn(EAST, &["--on-loss=restart"]);
        followers.until_started(&["east"; 2]).await;
        if is_forced {
            followers.sites[EAST].controllers.clear();
        }
        // As late as can be, so that it has the most time left.
        let cut_off = async {
            if !is_forced {
                followers.sites[EAST].until_no_pod_runs("web").await;
            }
            routes.iter().for_each(TcpProxy::cut);
        };
        let flags: &[_] = if is_forced { &["--to=west", "--force"] } else { &["--to=west"] };
        let dead = followers.assert_dead_when_the_west_starts();
        tokio::join!(followers.sites.transfer("web", flags), cut_off, dead).0.success();
        followers.until_started(&["east", "east", "west"]).await;
        if !is_forced {
            followers.sites.transfer("web", &["--to=east"]).await.success();
            followers.until_started(&["east", "east", "west", "east"]).await;
        }
    }))
    .await;
}

/// The manual's HAProxy, with each site's sidecar as its application too.
async fn balance(sidecars: &[&Controller]) -> (Process, Port) {
    let (_, rest) = include_str!("../../docs/sites.md").split_once("```haproxy\n").unwrap();
    let mut backend = rest.split_once("```").unwrap().0.replace(" port 4040", "");
    for sidecar in sidecars {
        backend =
            backend.replace(&format!("{}.example.com:80", sidecar.identity), &sidecar.address);
    }
    assert!(!backend.contains("example.com"), "{backend}");
    let (front, mut file) = (Port::claim(), NamedTempFile::new().unwrap());
    let frontend =
        format!("frontend front\n bind 127.0.0.1:{}\n default_backend shop", front.number);
    write!(file, "defaults\n mode http\n{frontend}\n{backend}").unwrap();
    let mut haproxy = program("haproxy");
    haproxy.args(["-db", "-f", "/dev/stdin"]);
    (Process::spawn_reading("haproxy", &mut haproxy, file.reopen().unwrap()), front)
}

#[tokio::test]
async fn every_sidecar_of_the_active_site_answers_200_and_none_of_the_other() {
    let followers = Followers::start("manual").await;
    let [one, other, west] = [EAST, EAST, WEST].map(async |site| {
        let mut sidecar = followers.follower("sidecar", site);
        sidecar.args(["--identity", followers.sites[site].name]);
        Controller::start(sidecar.args(["--listen=127.0.0.1:0", "--log-format=json"])).await
    });
    let (one, other, west) = tokio::join!(one, other, west);
    tokio::join!(one.until_status("/leader", 200), other.until_status("/leader", 200));
    assert_eq!(west.status("/leader").await, 503);
    let (_balancer, front) = balance(&[&one, &west]).await;
    let serves = async |expected: &Controller| {
        let answer = get(&http_agent(), format!("http://127.0.0.1:{}/", front.number)).await;
        answer.is_ok_and(|(_, body)| body.contains(&format!("\"{}\"", expected.identity)))
    };
    until("traffic goes to the east", async || serves(&one).await).await;
    let token = one.json("/leader").await["token"].as_u64().unwrap();

    followers.sites.transfer("web", &["--to=west"]).await.success();
    west.until_status("/leader", 200).await;
    assert_eq!([one.status("/leader").await, other.status("/leader").await], [503; 2]);
    assert!(west.json("/leader").await["token"].as_u64().unwrap() > token);

    until("traffic goes to the west", async || serves(&west).await).await;

    let mut once = followers.follower("exec", EAST);
    once.args(["--timeout=0", "--", "/bin/true"]);
    assert_eq!(Outcome::of(once).await.code, Some(124));
}

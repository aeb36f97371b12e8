//! The electors that are compared, each as a program that says when it leads.

use std::fmt;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tokio::sync::mpsc;

use crate::delay::delayed;
use crate::locker::urls;
use crate::roles;
use crate::usage::now;
use testkit::cluster::{ADMIN, Cluster};
use testkit::etcd::Etcd;
use testkit::process::program;
use testkit::redis_server::Redis;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Peer {
    Redleader,
    Etcdctl,
    Rslock,
    ClientGo,
}

impl fmt::Display for Peer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Redleader => "redleader",
            Self::Etcdctl => "etcdctl lock",
            Self::Rslock => "rslock",
            Self::ClientGo => "client-go",
        })
    }
}

enum Servers {
    Redis(Vec<Redis>),
    Etcd(Etcd),
    Kubernetes(Box<Cluster>),
}

/// One peer's servers, at some distance.
pub struct Fixture {
    peer: Peer,
    servers: Servers,
    urls: Vec<String>,
    delay: Duration,
    pub lease: Duration,
    redleader: PathBuf,
}

impl Fixture {
    pub async fn start(peer: Peer, redleader: &Path, lease: Duration) -> Self {
        let servers = match peer {
            Peer::Redleader | Peer::Rslock => Servers::Redis(Redis::start_many(3).await),
            Peer::Etcdctl => Servers::Etcd(Etcd::start(3)),
            Peer::ClientGo => Servers::Kubernetes(Box::new(Cluster::start().await)),
        };
        let redleader = redleader.to_owned();
        Self { peer, servers, urls: Vec::new(), delay: Duration::ZERO, lease, redleader }
    }

    /// Call it before `stand`. etcd's members stay close to each other.
    pub fn set_delay(&mut self, delay: Duration) {
        self.delay = delay;
        self.urls = match &self.servers {
            Servers::Redis(servers) => urls(servers, delay),
            Servers::Etcd(etcd) => etcd.urls.split(',').map(|url| delayed(url, delay)).collect(),
            Servers::Kubernetes(cluster) => vec![delayed(&cluster.url(), delay)],
        };
    }

    pub fn redis(&self) -> &[Redis] {
        match &self.servers {
            Servers::Redis(servers) => servers,
            _ => &[],
        }
    }

    /// A new candidate is waiting by then.
    pub fn start_up_time(&self) -> Duration {
        let millis = match self.peer {
            Peer::Redleader | Peer::Rslock => 60,
            Peer::Etcdctl => 120,
            Peer::ClientGo => 1500,
        };
        Duration::from_millis(millis) + self.delay * 14
    }

    /// `elected` gets its id and the time, when it says that it leads.
    pub fn stand(&self, name: &str, elected: mpsc::UnboundedSender<(Pid, Duration)>) -> Candidate {
        let (mut command, sign) = self.command(name);
        let (output, input) = std::io::pipe().unwrap();
        command.stdin(Stdio::null()).stdout(input.try_clone().unwrap()).stderr(input);
        let candidate = Candidate(command.spawn().unwrap());
        let pid = candidate.pid();
        std::thread::spawn(move || {
            for line in BufReader::new(output).lines().map_while(Result::ok) {
                if line.contains(&sign) {
                    let _ = elected.send((pid, now()));
                }
            }
        });
        candidate
    }

    /// And what it prints once it leads.
    fn command(&self, name: &str) -> (Command, String) {
        let (lease, urls) = (self.lease, self.urls.join(","));
        let flag = |name: &str, time: Duration| format!("--{name}={}ms", time.as_millis());
        match &self.servers {
            Servers::Redis(_) if self.peer == Peer::Rslock => {
                (roles::rslock_candidate(name, &self.urls, lease), "elected".to_owned())
            }
            Servers::Redis(_) => {
                let mut command = Command::new(&self.redleader);
                command.args(["sidecar", "--listen=127.0.0.1:0", "--election", name]);
                command.args(["--redis", &urls, &flag("lease", lease), "--log-format=json"]);
                command.arg(format!("--identity={:08x}", fastrand::u32(..)));
                (command, r#""elected""#.to_owned())
            }
            Servers::Etcd(_) => {
                let mut command = program("etcdctl");
                command.args(["--endpoints", &urls, "--dial-timeout=30s", "lock", name]);
                command.arg(format!("--ttl={}", lease.as_secs()));
                (command, format!("{name}/"))
            }
            Servers::Kubernetes(cluster) => {
                let mut command = program("kube-scheduler");
                command.arg("--kubeconfig").arg(cluster.kubeconfig(ADMIN));
                command.args(["--master", &urls, "--secure-port=0", "--leader-elect"]);
                command.args(["--leader-elect-resource-name", name]);
                // In the proportions of its defaults, which are 15 s, 10 s and 2 s.
                command.arg(flag("leader-elect-lease-duration", lease));
                command.arg(flag("leader-elect-renew-deadline", lease * 10 / 15));
                command.arg(flag("leader-elect-retry-period", lease * 2 / 15));
                (command, "uccessfully acquired lease".to_owned())
            }
        }
    }
}

/// Dropping it kills the process.
pub struct Candidate(Child);

impl Candidate {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.0)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }
}

impl Drop for Candidate {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

//! A real etcd cluster.

use tempfile::TempDir;

use crate::process::{Port, Process, program};

pub struct Etcd {
    /// With commas between.
    pub urls: String,
    _members: Vec<Process>,
    _ports: Vec<[Port; 2]>,
    _directory: TempDir,
}

impl Etcd {
    /// It does not wait: etcd's clients retry.
    pub fn start(members: usize) -> Self {
        let directory = TempDir::new().unwrap();
        let ports: Vec<_> = (0..members).map(|_| [Port::claim(), Port::claim()]).collect();
        let urls = |member: usize| {
            ports[member].each_ref().map(|port| format!("http://127.0.0.1:{}", port.number))
        };
        let cluster: Vec<_> =
            (0..members).map(|member| format!("{member}={}", urls(member)[1])).collect();
        let start = |member: usize| {
            let ([clients, peers], name) = (urls(member), member.to_string());
            let mut etcd = program("etcd");
            etcd.args(["--name", &name, "--initial-cluster", &cluster.join(",")]);
            etcd.arg("--data-dir").arg(directory.path().join(name));
            etcd.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients]);
            etcd.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
            Process::spawn("etcd", &mut etcd)
        };
        let _members = (0..members).map(start).collect();
        let urls: Vec<_> = (0..members).map(|member| urls(member)[0].clone()).collect();
        Self { urls: urls.join(","), _members, _ports: ports, _directory: directory }
    }
}

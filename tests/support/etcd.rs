//! A real etcd of one member.

use tempfile::TempDir;

use super::process::{Port, Process, program};

pub struct Etcd {
    pub url: String,
    _process: Process,
    _ports: [Port; 2],
    _directory: TempDir,
}

impl Etcd {
    /// It does not wait: etcd's clients retry.
    pub fn start() -> Self {
        let (_directory, _ports) = (TempDir::new().unwrap(), [(); 2].map(|()| Port::claim()));
        let [url, peers] =
            _ports.each_ref().map(|port| format!("http://127.0.0.1:{}", port.number));
        let mut etcd = program("etcd");
        etcd.arg("--data-dir").arg(_directory.path().join("etcd"));
        etcd.args(["--listen-client-urls", &url, "--advertise-client-urls", &url]);
        etcd.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
        etcd.arg(format!("--initial-cluster=default={peers}"));
        Self { url, _process: Process::spawn("etcd", &mut etcd), _ports, _directory }
    }
}

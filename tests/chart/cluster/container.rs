//! Runs a pod's container with bubblewrap: its own arguments, user, mounts and read-only root.
//!
//! It differs from a real one in two ways. This machine's programs stand in for the image. And
//! pods share loopback, so each is told to listen on an address of its own.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::Command;

use k8s_openapi::api::core::v1::{self as core, Pod, Probe};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use rustix::process::{Signal, kill_process};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::time::Instant;

use super::volumes;
use testkit::controller::{get, http_agent, redleader};
use testkit::process::{Process, children, program, random_loopback_ip};

pub struct Container {
    pub process: Process,
    pub ip: Ipv4Addr,
    pub pod: Pod,
    started: Instant,
    volumes: TempDir,
}

impl Container {
    /// `None` while a volume cannot be filled. `etc` has the hosts file.
    pub async fn start(kube: &kube::Client, pod: &Pod, etc: &Path, api_port: u16) -> Option<Self> {
        let volumes = TempDir::new().unwrap();
        fill_volumes(kube, pod, volumes.path()).await?;
        let ip = random_loopback_ip();
        let mut command = sandbox(pod, volumes.path(), etc);
        command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
        command.env("KUBERNETES_SERVICE_PORT", api_port.to_string());
        add_image(&mut command, spec(pod), ip);
        let process = Process::spawn(&pod.name_any(), &mut command);
        Some(Self { process, ip, pod: pod.clone(), started: Instant::now(), volumes })
    }

    pub async fn refresh_volumes(&self, kube: &kube::Client) {
        fill_volumes(kube, &self.pod, self.volumes.path()).await;
    }

    pub async fn is_ready(&self) -> bool {
        let Some(probe) = &spec(&self.pod).readiness_probe else { return true };
        let delay = probe.initial_delay_seconds.unwrap_or(0).unsigned_abs();
        self.started.elapsed().as_secs() >= delay.into() && self.passes(probe).await
    }

    pub async fn is_live(&self) -> bool {
        let Some(probe) = &spec(&self.pod).liveness_probe else { return true };
        self.passes(probe).await
    }

    /// bubblewrap passes no signal on, so this goes to its child.
    pub fn terminate(&self) {
        for child in children(self.process.pid()) {
            let _ = kill_process(child, Signal::TERM);
        }
    }

    async fn passes(&self, probe: &Probe) -> bool {
        if let Some(http) = &probe.http_get {
            let address = address(&self.pod, self.ip, &http.port);
            let url = format!("http://{address}{}", http.path.as_ref().unwrap());
            return matches!(get(&http_agent(), url).await, Ok((200, _)));
        }
        let port = &probe.tcp_socket.as_ref().expect("an HTTP or TCP probe").port;
        TcpStream::connect(address(&self.pod, self.ip, port)).await.is_ok()
    }
}

/// Of a port's name or number.
pub fn address(pod: &Pod, ip: Ipv4Addr, port: &IntOrString) -> SocketAddr {
    let number = match port {
        IntOrString::Int(number) => *number,
        IntOrString::String(name) => {
            let mut ports = spec(pod).ports.iter().flatten();
            ports.find(|port| port.name.as_ref() == Some(name)).unwrap().container_port
        }
    };
    (ip, number.try_into().unwrap()).into()
}

fn spec(pod: &Pod) -> &core::Container {
    let [container] = &pod.spec.as_ref().unwrap().containers[..] else { panic!("one container") };
    container
}

async fn fill_volumes(kube: &kube::Client, pod: &Pod, directory: &Path) -> Option<()> {
    for volume in pod.spec.as_ref()?.volumes.iter().flatten() {
        for (path, content) in volumes::project(kube, pod, volume).await? {
            let path = directory.join(&volume.name).join(path);
            std::fs::create_dir_all(path.parent()?).unwrap();
            // As the kubelet does, so that nobody reads half a file.
            std::fs::write(directory.join("next"), content).unwrap();
            std::fs::rename(directory.join("next"), path).unwrap();
        }
    }
    Some(())
}

fn sandbox(pod: &Pod, volumes: &Path, etc: &Path) -> Command {
    let context = pod.spec.as_ref().unwrap().security_context.as_ref().unwrap();
    let [user, group] =
        [context.run_as_user, context.run_as_group].map(|id| id.unwrap().to_string());
    let mut command = program("bwrap");
    command.env_clear().args(["--die-with-parent", "--unshare-pid", "--as-pid-1"]);
    command.args(["--unshare-user", "--uid", &user, "--gid", &group, "--cap-drop", "ALL"]);
    command.args([
        "--unshare-uts",
        "--hostname",
        &pod.name_any(),
        "--proc",
        "/proc",
        "--dev",
        "/dev",
    ]);
    for directory in ["/usr", "/bin", "/lib", "/lib64"] {
        command.args(["--ro-bind-try", directory, directory]);
    }
    for file in ["hosts", "nsswitch.conf"] {
        command.arg("--ro-bind").arg(etc.join(file)).arg(format!("/etc/{file}"));
    }
    for mount in spec(pod).volume_mounts.iter().flatten() {
        assert_eq!(mount.sub_path, None, "the kubelet never updates a subPath");
        command.arg("--ro-bind").arg(volumes.join(&mount.name)).arg(&mount.mount_path);
    }
    command
}

fn add_image(command: &mut Command, spec: &core::Container, ip: Ipv4Addr) {
    assert_eq!(spec.security_context.as_ref().unwrap().read_only_root_filesystem, Some(true));
    let read_only = ["--remount-ro", "/", "--chdir", "/", "--"];
    // Kubernetes reads `$$` as `$`.
    let expand = |word: &String| word.replace("$(POD_IP)", &ip.to_string()).replace("$$", "$");
    let words = spec.command.iter().chain(&spec.args).flatten().map(expand);
    match spec.image.as_ref().unwrap().split(':').next().unwrap() {
        "redleader" | "registry.example.com/redleader" => {
            command.env("REDLEADER_LISTEN", format!("{ip}:4040"));
            command.arg("--ro-bind").arg(redleader().get_program()).arg("/redleader");
            command.args(read_only).arg("/redleader").args(words);
        }
        "docker.io/library/redis" => {
            let server = std::fs::canonicalize(program("redis-server-8").get_program()).unwrap();
            command.env("PATH", "/image/bin:/usr/bin:/bin");
            command.arg("--ro-bind").arg(server.ancestors().nth(2).unwrap()).arg("/image");
            command.args(read_only).args(words).args(["--bind", &ip.to_string()]);
        }
        other => panic!("no program stands in for the image {other}"),
    }
}

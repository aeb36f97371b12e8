//! One pod's process namespace, and the processes that stand in for its containers. This machine's
//! programs stand in for every image but redleader's, and all containers are one user.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use k8s_openapi::api::core::v1 as core;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::time::sleep;

use super::names::IMAGE;
use crate::process::{Process, children, program, status_field};
use crate::wait::soon;

const NAMESPACES: [&str; 4] = ["--user", "--map-root-user", "--pid", "--kill-child"];
/// Its arguments are a root directory, pairs of a source and a target, `--`, and the command.
const ENTER: &str = r#"root=$1; shift
while [ "$1" != -- ]; do mount --rbind "$1" "$root$2"; shift 2; done; shift
mount -t proc proc "$root/proc"
exec unshare --root="$root" --wd=/ "$@""#;

pub struct Sandbox {
    pause: Pid,
    /// Its death is that of every process in the namespace.
    _parent: Process,
    directory: TempDir,
    program: PathBuf,
    record: PathBuf,
    pod: String,
}

/// One start of a container, or of its probe.
pub struct Instance {
    /// It is outside the namespace, as a runtime's shim is.
    pub shim: Process,
}

impl Instance {
    pub fn pid(&self) -> Option<Pid> {
        children(self.shim.pid()).pop()
    }

    pub fn signal(&self, signal: Signal) {
        self.pid().inspect(|pid| _ = kill_process(*pid, signal));
    }

    /// `None` while it runs.
    pub fn exit_code(&mut self) -> Option<i32> {
        // nsenter stops when its child does, and would not see the child die.
        if self.pid().and_then(|it| status_field(it, "State")).is_some_and(|it| it.starts_with('Z'))
        {
            self.shim.signal(Signal::CONT);
        }
        self.shim.status().map(|it| it.code().unwrap_or(137))
    }
}

impl Sandbox {
    pub fn check_namespaces() {
        let tried = program("unshare").args(NAMESPACES).arg("true").output().unwrap();
        assert!(
            tried.status.success(),
            "a guarded pod needs user namespaces, which on Ubuntu take `sysctl kernel.apparmor_restrict_unprivileged_userns=0`: {}",
            String::from_utf8_lossy(&tried.stderr)
        );
    }

    /// Each container has `record` as `/record`, and `pod` as `$POD`.
    pub async fn start(pod: &str, redleader: &Path, record: &Path) -> Self {
        let mut unshare = program("unshare");
        unshare.args(NAMESPACES).args(["sleep", "inf"]);
        let parent = Process::spawn("pause", &mut unshare);
        let (pid, directory) = (parent.pid(), TempDir::new().unwrap());
        let pause = soon("the pod has a namespace", async move {
            let is_ready = |it: &Pid| status_field(*it, "Name").as_deref() == Some("sleep");
            loop {
                match children(pid).pop().filter(is_ready) {
                    Some(pause) => return pause,
                    None => sleep(Duration::from_millis(5)).await,
                }
            }
        });
        let pause = pause.await;
        Self {
            pause,
            _parent: parent,
            directory,
            program: redleader.into(),
            record: record.into(),
            pod: pod.into(),
        }
    }

    pub fn volume(&self, name: &str) -> PathBuf {
        let path = self.directory.path().join("volumes").join(name);
        fs::create_dir_all(&path).unwrap();
        path
    }

    pub fn termination_log(&self, container: &str) -> PathBuf {
        self.directory.path().join(format!("{container}.message"))
    }

    /// `None` if a `subPath` does not resolve, which is where a kubelet fails too.
    pub fn run(&self, container: &core::Container, command: Option<&[String]>) -> Option<Instance> {
        let message = self.termination_log(&container.name);
        fs::File::options().create(true).append(true).open(&message).unwrap();
        let system = ["/usr", "/bin", "/lib", "/lib64", "/dev/null"]
            .into_iter()
            .filter(|it| Path::new(it).exists());
        let mut mounts = Vec::from_iter(system.map(|it| (PathBuf::from(it), it)));
        mounts.extend([(message, "/dev/termination-log"), (self.record.clone(), "/record")]);
        for mount in container.volume_mounts.iter().flatten() {
            let source =
                self.volume(&mount.name).join(mount.sub_path.as_deref().unwrap_or_default());
            mounts.push((source.canonicalize().ok()?, &mount.mount_path));
        }
        let own = container.command.iter().chain(&container.args).flatten().cloned();
        let mut words = command.map_or_else(|| own.collect(), <[_]>::to_vec);
        if container.image.as_deref() == Some(IMAGE) && container.command.is_none() {
            mounts.push((self.program.clone(), "/redleader"));
            words.insert(0, "/redleader".to_owned());
        }

        let root = self.directory.path().join("roots").join(&container.name);
        fs::create_dir_all(root.join("proc")).unwrap();
        let mut nsenter = program("nsenter");
        nsenter.env_clear().env("PATH", "/usr/bin:/bin").env("POD", &self.pod);
        nsenter.args([
            "--target",
            &self.pause.to_string(),
            "--user",
            "--pid",
            "--preserve-credentials",
        ]);
        nsenter.args(["setsid", "unshare", "--mount", "sh", "-ec", ENTER, "enter"]).arg(&root);
        for (source, target) in mounts {
            let point = root.join(target.trim_start_matches('/'));
            fs::create_dir_all(if source.is_dir() { &point } else { point.parent()? }).unwrap();
            let _ = fs::File::create_new(&point);
            nsenter.arg(source).arg(target);
        }
        let name = format!("{}/{}", self.pod, container.name);
        Some(Instance { shim: Process::spawn(&name, nsenter.arg("--").args(words)) })
    }
}

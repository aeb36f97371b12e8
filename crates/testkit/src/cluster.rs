//! A real control plane: etcd, kube-apiserver with RBAC on, and kube-controller-manager.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Weak};

use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::Api;
use kube::api::PostParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use rcgen::SanType;
use serde_json::json;
use tempfile::{NamedTempFile, TempDir};
use tokio::sync::Mutex;

use crate::etcd::Etcd;
use crate::kubelet::DEFAULT_NODE;
use crate::pki::{self, Pki};
use crate::process::{Outcome, Port, Process, program, random_loopback_ip};
use crate::project;
use crate::wait::until;

pub const ADMIN: &str = "admin";
/// Has the rights of `config/rbac.yaml`, `config/rbac-options.yaml` and `--webhook-url` everywhere.
pub const CONTROLLER: &str = pki::CLIENT;
/// Has no rights until a test binds some.
pub const TENANT: &str = "tenant";

const UNTHROTTLED: [&str; 2] = ["--kube-api-qps=500", "--kube-api-burst=500"];

pub struct Cluster {
    /// Whether it has what a chart needs: ServiceAccounts, a scheduler, budgets and an audit log.
    is_complete: bool,
    /// These two come last, and so win over the usual flags.
    api_server_flags: Vec<String>,
    manager_flags: Vec<String>,
    scheduler: Option<Process>,
    manager: Option<Process>,
    api_server: Option<Process>,
    etcd: Etcd,
    port: Port,
    pub pki: Pki,
    directory: TempDir,
}

impl Cluster {
    /// One cluster for the tests that are running, each in its own namespace. It ends with the last.
    pub async fn shared() -> Arc<Self> {
        Self::shared_one_of_two(0).await
    }

    pub async fn shared_one_of_two(index: usize) -> Arc<Self> {
        static SHARED: [Mutex<Weak<Cluster>>; 2] = [const { Mutex::const_new(Weak::new()) }; 2];
        share(&SHARED[index], Self::start()).await
    }

    /// The same, for `start_with_scheduler`.
    pub async fn shared_with_scheduler() -> Arc<Self> {
        static SHARED: Mutex<Weak<Cluster>> = Mutex::const_new(Weak::new());
        share(&SHARED, Self::start_with_scheduler()).await
    }

    /// It also has the controllers that remove the pods of a dead node.
    pub async fn start_with_scheduler() -> Self {
        let mut cluster = Self::start().await.with_scheduler();
        cluster.restart_manager(&["--controllers=podgc,taint-eviction-controller"]);
        // They would remove its pods after a minute if it were missing. It has no room for the scheduler's.
        let node =
            json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": DEFAULT_NODE } });
        cluster.apply(&node).await;
        cluster
    }

    pub async fn start() -> Self {
        let cluster = Self::launch(false, Pki::new(), Vec::new()).await;
        cluster.kubectl(&["create", "namespace", "redleader"]).await;
        let files = ["rbac.yaml", "rbac-options.yaml", "webhook.yaml"].map(sample).join(",");
        cluster.kubectl(&["apply", "-f", &files]).await;
        let bindings = Api::<ClusterRoleBinding>::all(cluster.client(ADMIN).await);
        for name in
            ["redleader", "redleader-nodes", "redleader-endpoint-slices", "redleader-webhook-url"]
        {
            let role = json!({ "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name });
            let subjects = json!([{ "kind": "User", "name": CONTROLLER }]);
            let binding =
                json!({ "metadata": { "name": name }, "roleRef": role, "subjects": subjects });
            bindings
                .create(&PostParams::default(), &serde_json::from_value(binding).unwrap())
                .await
                .unwrap();
        }
        cluster
    }

    /// For installing a chart. Nobody but the admin has rights. Its Services have loopback addresses,
    /// because the API server calls the chart's webhook through one.
    pub async fn start_complete() -> Self {
        let [_, high, low, _] = random_loopback_ip().octets();
        let services = format!("--service-cluster-ip-range=127.{high}.{low}.0/24");
        Self::launch(true, Pki::new(), vec![services]).await.with_scheduler()
    }

    /// With every controller, for real nodes that reach it at `address`. It listens on all
    /// interfaces, so it is only for a network namespace of one's own.
    pub async fn start_for_nodes(address: Ipv4Addr) -> Self {
        let names = [address, Ipv4Addr::new(10, 96, 0, 1)].map(|ip| SanType::IpAddress(ip.into()));
        let pki = Pki::with(|certificate| certificate.subject_alt_names.extend(names));
        let flags = [
            "--bind-address=0.0.0.0",
            &format!("--advertise-address={address}"),
            "--endpoint-reconciler-type=lease",
            "--kubelet-preferred-address-types=InternalIP",
        ];
        let mut cluster = Self::launch(true, pki, flags.map(str::to_owned).into()).await;
        cluster.restart_manager(&["--controllers=*"]);
        cluster.with_scheduler()
    }

    fn with_scheduler(mut self) -> Self {
        let mut command = self.component("kube-scheduler");
        self.scheduler = Some(Process::spawn("kube-scheduler", command.args(UNTHROTTLED)));
        self
    }

    async fn launch(is_complete: bool, pki: Pki, api_server_flags: Vec<String>) -> Self {
        assert!(
            std::env::var_os("NO_CONTROL_PLANE").is_none(),
            "`make check` starts no control plane; move this test into a module named `cluster`"
        );
        let mut cluster = Self {
            is_complete,
            api_server_flags,
            manager_flags: Vec::new(),
            scheduler: None,
            manager: None,
            api_server: None,
            etcd: Etcd::start(1),
            port: Port::claim(),
            pki,
            directory: TempDir::new().unwrap(),
        };
        let users = format!(
            "{ADMIN},{ADMIN},1,system:masters\n{CONTROLLER},{CONTROLLER},2\n{TENANT},{TENANT},3\n"
        );
        let tokens = users.lines().map(|line| format!("{}{line}\n", cluster.token_prefix()));
        std::fs::write(cluster.file("tokens.csv"), tokens.collect::<String>()).unwrap();
        for user in [ADMIN, CONTROLLER, TENANT] {
            let server = json!({ "server": cluster.url(), "certificate-authority": cluster.pki.path("ca.crt") });
            let token = format!("{}{user}", cluster.token_prefix());
            std::fs::write(cluster.kubeconfig(user), kubeconfig(&server, &token)).unwrap();
        }
        cluster.start_api_server().await;
        cluster.start_manager();
        cluster
    }

    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    pub fn stop_manager(&mut self) {
        self.manager = None;
    }

    /// Restarts kube-controller-manager at the pace that it has in a real cluster.
    pub fn throttle_manager(&mut self) {
        self.restart_manager(&["--kube-api-qps=20", "--kube-api-burst=30"]);
    }

    /// `--controllers` adds to the usual ones.
    pub fn restart_manager(&mut self, flags: &[&str]) {
        self.manager_flags = flags.iter().map(ToString::to_string).collect();
        self.start_manager();
    }

    pub async fn start_api_server(&mut self) {
        let key = self.pki.path("tls.key");
        let mut command = program("kube-apiserver");
        command.arg(format!("--etcd-servers={}", self.etcd.urls));
        command.arg(format!("--secure-port={}", self.port.number));
        command.args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
        ]);
        command.args([
            "--tls-cert-file",
            &self.pki.path("tls.crt"),
            "--tls-private-key-file",
            &key,
        ]);
        command.args([
            "--service-account-key-file",
            &self.pki.path("tls.crt"),
            "--service-account-signing-key-file",
            &key,
        ]);
        command.args([
            "--service-account-issuer=https://localhost",
            "--service-cluster-ip-range=10.96.0.0/16,fd00:96::/112",
        ]);
        command.arg("--authorization-mode=RBAC");
        if self.is_complete {
            let rules = json!([{ "level": "Metadata", "userGroups": ["system:serviceaccounts"] }]);
            let policy =
                json!({ "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules });
            std::fs::write(self.file("audit.json"), policy.to_string()).unwrap();
            command.arg("--audit-policy-file").arg(self.file("audit.json"));
            command.arg("--audit-log-path").arg(self.file("audit.log"));
            // No kubelet would ever lift a new node's not-ready taint.
            command.arg("--disable-admission-plugins=TaintNodesByCondition");
        } else {
            command.arg("--disable-admission-plugins=ServiceAccount");
        }
        command.args(["--client-ca-file", &self.pki.path("ca.crt")]);
        command.arg("--token-auth-file").arg(self.file("tokens.csv")).args(&self.api_server_flags);
        let mut process = Process::spawn("kube-apiserver", &mut command);
        let client = self.client(ADMIN).await;
        until("the API server is ready", async || {
            process.assert_running();
            let request = axum::http::Request::get("/readyz").body(Vec::new()).unwrap();
            client.request_text(request).await.is_ok()
        })
        .await;
        self.api_server = Some(process);
    }

    fn start_manager(&mut self) {
        let mut command = self.component("kube-controller-manager");
        command.args(UNTHROTTLED);
        command.arg("--controllers=deployment,replicaset,statefulset,daemonset,cronjob,job,garbagecollector,disruption");
        if self.is_complete {
            command.arg("--controllers=serviceaccount,root-ca-cert-publisher");
            command.args(["--root-ca-file", &self.pki.path("ca.crt")]);
        }
        command.args(&self.manager_flags);
        self.manager = Some(Process::spawn("kube-controller-manager", &mut command));
    }

    fn component(&self, name: &str) -> Command {
        let mut command = program(name);
        command.arg("--kubeconfig").arg(self.kubeconfig(ADMIN));
        command.args(["--leader-elect=false", "--secure-port=0"]);
        command
    }

    pub fn api_server_pid(&self) -> rustix::process::Pid {
        self.api_server.as_ref().unwrap().pid()
    }

    pub fn api_port(&self) -> u16 {
        self.port.number
    }

    /// The audit log's entry for each request of a ServiceAccount.
    pub fn audited_requests(&self) -> Vec<serde_json::Value> {
        let log = std::fs::read_to_string(self.file("audit.log")).unwrap();
        // The last line may be half written.
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        self.file(&format!("{user}.kubeconfig"))
    }

    pub async fn client(&self, user: &str) -> kube::Client {
        let kubeconfig = Kubeconfig::read_from(self.kubeconfig(user)).unwrap();
        let mut config =
            kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())
                .await
                .unwrap();
        (config.default_retry, config.proxy_url) = (false, None);
        config.try_into().unwrap()
    }

    /// Runs kubectl as the admin, and returns what it printed.
    pub async fn kubectl(&self, arguments: &[&str]) -> String {
        Outcome::of(self.kubectl_command(arguments)).await.success()
    }

    pub async fn apply(&self, manifest: &serde_json::Value) {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, manifest.to_string()).unwrap();
        self.kubectl(&["apply", "--filename", file.path().to_str().unwrap()]).await;
    }

    /// With no schema.
    pub async fn define_kind(&self, group: &str, kind: &str, subresources: serde_json::Value) {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
        let version = json!({ "name": "v1", "served": true, "storage": true, "schema": schema, "subresources": subresources });
        let names = json!({ "kind": kind, "plural": plural });
        self.apply(&json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": { "name": format!("{plural}.{group}") },
            "spec": { "group": group, "scope": "Namespaced", "names": names, "versions": [version] },
        }))
        .await;
        until("the kind is served", async || {
            self.kubectl(&["api-resources", "--api-group", group]).await.contains(kind)
        })
        .await;
    }

    pub fn kubectl_command(&self, arguments: &[&str]) -> Command {
        let mut command = program("kubectl");
        command
            .arg("--kubeconfig")
            .arg(self.kubeconfig(ADMIN))
            .arg("--cache-dir")
            .arg(self.file("cache"));
        command.args(arguments);
        command
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port.number)
    }

    /// From the private key, so that other users of the machine cannot guess a token.
    fn token_prefix(&self) -> String {
        sha1_smol::Sha1::from(std::fs::read(self.pki.path("tls.key")).unwrap()).hexdigest()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }
}

async fn share(slot: &Mutex<Weak<Cluster>>, start: impl Future<Output = Cluster>) -> Arc<Cluster> {
    let mut shared = slot.lock().await;
    if let Some(cluster) = shared.upgrade() {
        return cluster;
    }
    let cluster = Arc::new(start.await);
    *shared = Arc::downgrade(&cluster);
    cluster
}

/// The path of a file in `config/`.
pub fn sample(name: &str) -> String {
    project::path("config").join(name).display().to_string()
}

/// For a controller that needs none: a kubeconfig for a port that nothing listens on.
pub struct NoCluster {
    pub kubeconfig: NamedTempFile,
    _port: Port,
}

impl NoCluster {
    pub fn new() -> Self {
        let _port = Port::claim();
        Self { kubeconfig: plain_kubeconfig(&format!("127.0.0.1:{}", _port.number)), _port }
    }
}

/// A kubeconfig for a plain-HTTP server at `address`.
pub fn plain_kubeconfig(address: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig(&json!({ "server": format!("http://{address}") }), "unused"))
        .unwrap();
    file
}

fn kubeconfig(cluster: &serde_json::Value, token: &str) -> String {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{ "name": "test", "cluster": cluster }],
        "users": [{ "name": "test", "user": { "token": token } }],
        "contexts": [{ "name": "test", "context": { "cluster": "test", "user": "test" } }],
    });
    config.to_string()
}

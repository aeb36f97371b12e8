//! A real Prometheus, set up from the release as the Prometheus operator would.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::container::address;
use super::release::{NAMESPACE, Release, ip};
use crate::chart::helm::selector;
use testkit::controller::{get, http_agent};
use testkit::process::{Port, Process, program};
use testkit::wait::until;

pub struct Prometheus {
    _process: Process,
    port: Port,
    _directory: TempDir,
}

impl Prometheus {
    pub async fn start(release: &Release) -> Self {
        let (directory, port) = (TempDir::new().unwrap(), Port::claim());
        let config = json!({
            "global": { "evaluation_interval": "500ms" },
            "rule_files": ["rules.json"],
            "scrape_configs": [scrape_config(release).await],
        });
        let rules = release.get("prometheusrule", "redleader").await["spec"].take();
        std::fs::write(directory.path().join("config.json"), config.to_string()).unwrap();
        std::fs::write(directory.path().join("rules.json"), rules.to_string()).unwrap();
        let mut command = program("prometheus");
        command.current_dir(&directory).arg("--config.file=config.json");
        command.arg(format!("--web.listen-address=127.0.0.1:{}", port.number));
        let _process = Process::spawn("prometheus", &mut command);
        let prometheus = Self { _process, port, _directory: directory };
        until("Prometheus is ready", async || {
            matches!(prometheus.get("/-/ready").await, Ok((200, _)))
        })
        .await;
        prometheus
    }

    /// The labels of each series in the result.
    pub async fn query(&self, query: &str) -> Vec<Value> {
        let encoded: String = url::form_urlencoded::byte_serialize(query.as_bytes()).collect();
        let (status, body) = self.get(&format!("/api/v1/query?query={encoded}")).await.unwrap();
        assert_eq!(status, 200, "{query}: {body}");
        let answer: Value = serde_json::from_str(&body).unwrap();
        answer["data"]["result"]
            .as_array()
            .unwrap()
            .iter()
            .map(|series| series["metric"].clone())
            .collect()
    }

    async fn get(&self, path: &str) -> Result<(u16, String), ureq::Error> {
        get(&http_agent(), format!("http://127.0.0.1:{}{path}", self.port.number)).await
    }
}

/// Follows the ServiceMonitor to its Service, and that to its pods.
async fn scrape_config(release: &Release) -> Value {
    let monitor = release.get("servicemonitor", "redleader").await["spec"].take();
    let chosen = format!("--selector={}", selector(&monitor["selector"]["matchLabels"]));
    let services: Value = serde_json::from_str(
        &release.kubectl(&["get", "services", &chosen, "--output=json"]).await,
    )
    .unwrap();
    let [service] = &services["items"].as_array().unwrap()[..] else { panic!("{services}") };
    let (endpoint, port) = (&monitor["endpoints"][0], &service["spec"]["ports"][0]);
    assert_eq!(endpoint["port"], port["name"]);

    let target = |pod: &Pod| {
        let port = serde_json::from_value(port["targetPort"].clone()).unwrap();
        let labels =
            json!({ "namespace": NAMESPACE, "pod": pod.name_any(), "container": "controller" });
        json!({ "targets": [address(pod, ip(pod).parse().unwrap(), &port)], "labels": labels })
    };
    let pods = ListParams::default().labels(&selector(&service["spec"]["selector"]));
    json!({
        "job_name": service["metadata"]["name"],
        "metrics_path": endpoint["path"],
        "scrape_interval": endpoint["interval"],
        "static_configs": release.pods.list(&pods).await.unwrap().iter().map(target).collect::<Vec<_>>(),
    })
}

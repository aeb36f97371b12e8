//! The alerts and the dashboard, on what a real Prometheus scrapes from the chart's controllers.

use std::collections::BTreeSet;

use kube::ResourceExt;
use serde_json::{Value, json};

use super::prometheus::Prometheus;
use super::release::{NAMESPACE, Release};
use testkit::fixture::{DEPLOYMENT, annotations, cron_job, in_group, workload};
use testkit::kubelet::IS_STUCK;
use testkit::redis_server::Redis;
use testkit::sentinels::Sentinels;
use testkit::wait::until;

/// With Sentinels, it has every series: they take the first server's place, it is a site, and `web`
/// is in a group.
async fn start(group: Option<&Sentinels>) -> (Release, Prometheus) {
    let release = Release::prepare().await;
    release.add_monitoring_kinds().await;
    let mut urls: Vec<_> = release.apps.redis.iter().map(Redis::url).collect();
    if let Some(group) = group {
        urls[0] = group.url("");
    }
    let mut values = json!({
        "redis": { "urls": urls },
        "lease": "3s",
        "serviceMonitor": { "enabled": true, "interval": "1s" },
        "prometheusRule": { "enabled": true },
        "grafanaDashboard": { "enabled": true },
    });
    let web = in_group(workload(DEPLOYMENT, "web", "label", 2), "web", 1);
    if group.is_some() {
        (values["site"], values["failover"]) = (json!("east"), json!("auto"));
        let mut tick = in_group(cron_job("tick"), "web", 2);
        tick["spec"]["jobTemplate"]["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] =
            json!(0);
        release.apps.create(tick).await;
    }
    release.install(&values).await;
    release.apps.create(web).await;
    release.apps.watcher.settled("web", 2).await;
    let prometheus = Prometheus::start(&release).await;
    until("both controllers are scraped", async || {
        prometheus.query("redleader_active_pods == 1").await.len() == 2
    })
    .await;
    (release, prometheus)
}

/// Every text under this key, at any depth.
fn texts<'a>(value: &'a Value, key: &str) -> Vec<&'a str> {
    let own = value[key].as_str().into_iter();
    let inner = value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|map| map.values()));
    own.chain(inner.flat_map(|inner| texts(inner, key))).collect()
}

/// The parts of a query such as `redleader_ready{job="x"}`.
fn series_in(query: &str) -> Vec<&str> {
    let series = |(start, _)| {
        let rest: &str = &query[start..];
        let name = rest.find(|c: char| !c.is_ascii_lowercase() && c != '_').unwrap_or(rest.len());
        if rest[name..].starts_with('{') {
            &rest[..=rest.find('}').unwrap()]
        } else {
            &rest[..name]
        }
    };
    query.match_indices("redleader_").map(series).collect()
}

/// The labels that a query groups by.
fn groupings_in(query: &str) -> impl Iterator<Item = &str> {
    query.split(" by (").skip(1).flat_map(|rest| rest.split_once(')').unwrap().0.split(", "))
}

#[tokio::test]
async fn every_query_of_the_alerts_and_the_dashboard_names_series_and_labels_that_exist() {
    let group = Sentinels::start(std::time::Duration::from_secs(300)).await;
    let (release, prometheus) = start(Some(&group)).await;
    let rules = release.get("prometheusrule", "redleader").await;
    let dashboard = release.get("configmap", "redleader-dashboard").await;
    let variables = [
        ("$namespace", NAMESPACE),
        ("$job", "redleader"),
        ("$election", ".+"),
        ("$__rate_interval", "1m"),
    ];
    let dashboard = dashboard["data"]["redleader.json"].as_str().unwrap().to_owned();
    let dashboard =
        variables.iter().fold(dashboard, |text, (name, value)| text.replace(name, value));
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();

    let (alerts, panels) = (texts(&rules["spec"], "expr"), texts(&dashboard, "expr"));
    let choices = texts(&dashboard["templating"], "query").into_iter().filter_map(|query| {
        let (series, label) =
            query.strip_prefix("label_values(")?.strip_suffix(')')?.rsplit_once(", ")?;
        Some(format!("count by ({label}) ({series})"))
    });
    let choices: Vec<_> = choices.collect();
    assert_eq!((alerts.len(), panels.len(), choices.len()), (23, 20, 3));

    for query in alerts.iter().chain(&panels).copied().chain(choices.iter().map(String::as_str)) {
        let mut found = Vec::new();
        // These exist only during their faults, which the next test causes.
        if ["redleader_problem", "redleader_lost_pod_info"].iter().any(|it| query.contains(it)) {
            continue;
        }
        for series in series_in(query) {
            let matches = prometheus.query(series).await;
            assert!(!matches.is_empty(), "nothing is {series}");
            found.extend(matches);
        }
        for label in groupings_in(query) {
            assert!(found.iter().any(|labels| labels[label].is_string()), "no {label} in {query}");
        }
        assert!(!json!(found).to_string().contains("exported_"), "Prometheus renamed a label");
    }
    for query in panels {
        until(&format!("{query} has data"), async || !prometheus.query(query).await.is_empty())
            .await;
    }
}

/// Pending ones count, so that the test need not wait out each `for`.
async fn until_alerts(prometheus: &Prometheus, expected: &[&str]) {
    let expected: BTreeSet<_> = expected.iter().map(|name| format!("Redleader{name}")).collect();
    until(&format!("the alerts are {expected:?}"), async || {
        let alerts = prometheus.query("ALERTS").await;
        let names = alerts.iter().map(|alert| alert["alertname"].as_str().unwrap().to_owned());
        names.collect::<BTreeSet<_>>() == expected
    })
    .await;
}

#[tokio::test]
async fn real_faults_raise_their_alerts_and_no_others() {
    let (mut release, prometheus) = start(None).await;
    until_alerts(&prometheus, &[]).await;

    release.apps.redis[0].kill();
    until_alerts(&prometheus, &["OneServerFromLosingQuorum"]).await;
    release.apps.redis[1].kill();
    until_alerts(&prometheus, &["QuorumLost"]).await;
    for server in &mut release.apps.redis[..2] {
        server.restart().await;
    }
    until_alerts(&prometheus, &[]).await;

    let apps = &release.apps;
    apps.create(workload(DEPLOYMENT, "mistyped", "lable", 0)).await;
    until_alerts(&prometheus, &["NothingActive"]).await;
    apps.patch(DEPLOYMENT, "mistyped", json!({ "spec": { "replicas": 2 } })).await;
    until_alerts(&prometheus, &["MoreThanOneActive"]).await;
    apps.patch(DEPLOYMENT, "mistyped", annotations("redleader.io/paused", Some("true"))).await;
    apps.patch(DEPLOYMENT, "mistyped", annotations("redleader.io/strategy", None)).await;
    until_alerts(&prometheus, &[]).await;

    // A leader that is not scraped, lists one server too few, and stands for another cluster.
    let urls = apps.redis[..2].iter().map(Redis::url);
    let stranger = redleader::Client::new(urls).unwrap();
    let election = stranger.election("apps/taken").unwrap().at_site("workload:elsewhere").unwrap();
    let leadership = election.campaign().await.unwrap();
    apps.create(workload(DEPLOYMENT, "taken", "scale", 1)).await;
    until_alerts(&prometheus, &["Conflict", "ServerListsDiffer"]).await;
    apps.kubectl(&["delete", DEPLOYMENT, "taken"]).await;
    leadership.release().await.unwrap();

    let until_fires = async |labels: &str| {
        let query = format!("ALERTS{{{labels}}}");
        until(&query, async || !prometheus.query(&query).await.is_empty()).await;
    };
    apps.create(workload(DEPLOYMENT, "one", "scale", 1)).await;
    let stuck = apps.only_pod("one", None).await.name_any();
    apps.patch_pod(&stuck, annotations(IS_STUCK, Some(""))).await;
    apps.kubectl(&["delete", "pod", &stuck, "--grace-period=1", "--wait=false"]).await;
    until_fires(&format!(r#"alertname="RedleaderNodeLost",workload_namespace="apps",lost_pod="{stuck}",lost_node!="""#)).await;
    let next = apps.gated_pod("one").await.name_any();
    apps.patch_pod(&next, json!({ "spec": { "schedulingGates": null } })).await;
    until_fires(r#"alertname="RedleaderRanTwice",election="apps/one""#).await;
    apps.patch_pod(&stuck, annotations(IS_STUCK, None)).await;
    release.kubectl(&["delete", "mutatingwebhookconfiguration", "redleader-webhook.system"]).await;
    until_fires(r#"alertname="RedleaderUngated",election="apps/one""#).await;

    release.kubectl(&["scale", "deployment/redleader", "--replicas=0"]).await;
    until_fires(r#"alertname="RedleaderControllerAbsent""#).await;
}

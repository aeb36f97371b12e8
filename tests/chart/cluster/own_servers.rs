//! An install with the user's own servers, and rights in named namespaces only.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::release::{Release, settled_servers, uids};
use testkit::custom_kind::{HERD, Herds};
use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, cron_job, with, workload};
use testkit::pki::Pki;
use testkit::redis_cluster::{Layout, THREE_SHARDS};
use testkit::sentinels::Sentinels;
use testkit::tls_redis::TlsRedis;
use testkit::wait::until;

async fn store_credentials(release: &Release, name: &str, pki: &Pki, password: &str) {
    let [ca, certificate, key] = pki.paths().map(|path| std::fs::read_to_string(path).unwrap());
    let data =
        json!({ "ca.crt": ca, "tls.crt": certificate, "tls.key": key, "password": password });
    release.store_secret(name, data).await;
}

fn words(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|word| word.as_str().unwrap())
}

async fn assert_every_right_is_used_and_none_is_missed(release: &Release) {
    let role = release.apps.kubectl(&["get", "role", "redleader", "--output=json"]).await;
    let role: Value = serde_json::from_str(&role).unwrap();
    let mut granted = BTreeSet::new();
    for rule in role["rules"].as_array().unwrap() {
        for resource in words(&rule["resources"]) {
            granted.extend(
                words(&rule["verbs"])
                    .map(|verb| (json!(verb).to_string(), json!(resource).to_string())),
            );
        }
    }
    let requests = release.apps.cluster.audited_requests();
    let refused = requests.iter().find(|request| request["responseStatus"]["code"] == 403);
    assert_eq!(refused, None);
    let of_objects =
        requests.iter().filter(|request| request["objectRef"]["namespace"].is_string());
    let used = of_objects.map(|request| {
        let parts = ["resource", "subresource"].map(|part| request["objectRef"][part].as_str());
        let resource = Vec::from_iter(parts.into_iter().flatten()).join("/");
        (request["verb"].to_string(), json!(resource).to_string())
    });
    assert_eq!(used.collect::<BTreeSet<_>>(), granted);
}

#[tokio::test]
async fn roles_the_right_to_one_webhook_and_each_servers_own_secrets_are_enough() {
    let release = Release::prepare().await;
    let cluster = &release.apps.cluster;
    let (reports, unnamed) = (
        Fixture::on(cluster.clone(), "reports").await,
        Fixture::on(cluster.clone(), "unnamed").await,
    );
    let mut servers = join_all([(); 3].map(|()| TlsRedis::start(Pki::new()))).await;
    for (index, server) in servers.iter().enumerate() {
        let password = format!("password-{index}");
        server.plain.add_documented_user(|_| true);
        server.plain.run(&["ACL", "SETUSER", "redleader", "resetpass", &format!(">{password}")]);
        store_credentials(&release, &format!("redis-{index}"), &server.pki, &password).await;
    }
    let secrets = |index: usize| {
        let name = format!("redis-{index}");
        json!({ "auth": { "existingSecret": name }, "tls": { "caSecret": name, "certSecret": name } })
    };
    let own_entry = |index: usize| {
        let mut entry = secrets(index);
        entry["url"] = json!(servers[index].url("redleader@"));
        entry
    };
    let mut values =
        json!({ "lease": "3s", "watchNamespaces": ["apps", "reports"], "redis": secrets(0) });
    values["redis"]["urls"] = json!([servers[0].url("redleader@"), own_entry(1), own_entry(2)]);
    release.install(&values).await;

    let ours = "--selector=app.kubernetes.io/instance=redleader";
    assert_eq!(
        release
            .kubectl(&["get", "clusterroles,clusterrolebindings,roles", ours, "--output=name"])
            .await,
        "clusterrole.rbac.authorization.k8s.io/redleader:webhook:system\n\
         clusterrolebinding.rbac.authorization.k8s.io/redleader:webhook:system\n"
    );
    for fixture in [&reports, &unnamed] {
        fixture.create(workload(DEPLOYMENT, "job", "scale", 0)).await;
    }
    release.assert_does_the_main_job("installed").await;
    reports.until_replicas(DEPLOYMENT, "job", 1).await;
    reports.create(cron_job("report")).await;
    reports.until_suspended("report", false).await;
    assert_eq!(unnamed.get(DEPLOYMENT, "job").await["spec"]["replicas"], 0);
    // Without a site, the only write to one takes off what a site has left on it.
    let mut agent = with(workload("DaemonSet", "agent", "label", 0), "member-of", "agent");
    agent["metadata"]["labels"].take();
    reports.create(agent).await;
    reports.until_event("agent", "OptedOut", "").await;
    reports.strand_a_surplus_pod(workload(STATEFUL_SET, "db", "scale", 2)).await;
    let old = reports.only_pod("job", None).await;
    reports.kubectl(&["rollout", "restart", "deployment/job"]).await;
    reports.only_pod("job", Some(&old)).await;
    assert_every_right_is_used_and_none_is_missed(&release).await;
    assert!(release.test().await.0);

    let herds = Herds::new();
    herds.define(cluster).await;
    values["kinds"] = json!([{ "group": herds.group, "kind": HERD, "resource": "herds" }]);
    release.upgrade(&values).await;
    reports.create(herds.like(workload(DEPLOYMENT, "herd", "scale", 0))).await;
    herds.until_replicas(&reports, "herd", 1).await;

    // A rotation that the Secret has not caught up with.
    let controllers = release.component("controller", 2).await;
    servers[1].plain.run(&["ACL", "SETUSER", "redleader", "resetpass", ">rotated"]);
    servers[1].plain.run(&["CLIENT", "KILL", "USER", "redleader"]);
    let (passed, findings) = release.test().await;
    assert!(!passed && findings.contains("cannot vote: WRONGPASS"), "{findings}");
    until("it is logged out", async || settled_servers(&controllers[0]).await == 2).await;
    store_credentials(&release, "redis-1", &servers[1].pki, "rotated").await;
    for controller in &controllers {
        until("it has logged in again", async || settled_servers(controller).await == 3).await;
    }
    assert_eq!(uids(&release.component("controller", 2).await), uids(&controllers));

    // The manual's way to replace a server, and then to change the prefix.
    servers[0].plain.kill();
    values["redis"]["urls"][0] = json!({
        "url": release.apps.redis[0].url(),
        "auth": { "existingSecret": "" },
        "tls": { "caSecret": "", "certSecret": "" },
    });
    release.upgrade(&values).await;
    assert!(release.test().await.0);
    release.assert_does_the_main_job("replaced").await;
    (values["prefix"], values["strategy"]) = (json!("redleader:2"), json!({ "type": "Recreate" }));
    release.upgrade(&values).await;
    release.assert_does_the_main_job("moved").await;

    release.uninstall().await;
}

#[tokio::test]
async fn a_sentinel_group_with_its_own_password_or_one_cluster_is_enough() {
    let sentinel_user = |_| "user witness on >secret +@all".to_owned();
    let (release, group, cluster) = tokio::join!(
        Release::prepare(),
        Sentinels::start_with(Duration::from_secs(300), &[], sentinel_user),
        Layout { has_replicas: false, ..Layout::of(THREE_SHARDS) }.start(),
    );
    release.store_secret("sentinels", json!({ "word": "secret" })).await;
    let mut values = json!({ "lease": "3s", "strategy": { "type": "Recreate" }, "redis": {
        "urls": [group.url("") + "&sentinel_username=witness"],
        "sentinelAuth": { "existingSecret": "sentinels", "passwordKey": "word" },
    } });
    release.install(&values).await;
    release.assert_does_the_main_job("on-sentinel").await;
    assert!(release.test().await.0);

    values["redis"]["urls"] = json!([cluster.url("")]);
    release.upgrade(&values).await;
    release.assert_does_the_main_job("on-cluster").await;
    assert!(release.test().await.0);
}

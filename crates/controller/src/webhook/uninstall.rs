//! Removes the webhook and every gate, so that an uninstall strands no pod.

use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{DeleteParams, ListParams};
use tokio::time::{Instant, sleep};

use super::address::WebhookAddress;
use crate::k8s::client::Cluster;
use crate::k8s::error::{ApiError, in_time};
use crate::k8s::gate::lift;
use crate::k8s::lenient::Lenient;
use crate::objects::gate::TIME_TO_KILL;
use crate::objects::labels::GATED;
use crate::objects::pod::Pod;

/// An API server has noticed by then that the configuration is gone.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Well within the five minutes that Helm gives a hook.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Removes the webhook, and lifts every gate in these namespaces, or in all. A pod
/// first waits for one that is within its grace period. `say` is told of each step.
pub async fn ungate(
    Cluster(kube): Cluster,
    namespaces: &[String],
    webhook: &WebhookAddress,
    say: impl Fn(String),
) -> anyhow::Result<()> {
    let name = webhook.configuration_name(namespaces);
    let api = Api::<MutatingWebhookConfiguration>::all(kube.clone());
    match in_time(api.delete(&name, &DeleteParams::default())).await {
        Ok(_) => say(format!("Deleted the MutatingWebhookConfiguration {name}.")),
        Err(ApiError::Stale) => say(format!("There is no MutatingWebhookConfiguration {name}.")),
        Err(failure) => return Err(failure.into()),
    }
    let started = Instant::now();
    loop {
        sleep(POLL_INTERVAL).await;
        let pods = stamped_pods(&kube, namespaces).await?;
        if !pods.iter().any(Pod::awaits_lift) {
            return Ok(());
        }
        let is_ending = |it: &&Pod| {
            !it.finished && it.deletion.is_some_and(|(at, _)| Timestamp::now() - TIME_TO_KILL < at)
        };
        let ending: Vec<_> =
            pods.iter().filter(is_ending).filter(|_| started.elapsed() < LONGEST_WAIT).collect();
        let must_wait = |pod: &Pod| {
            ending.iter().any(|it| (&it.namespace, &it.stamp) == (&pod.namespace, &pod.stamp))
        };
        for pod in pods.iter().filter(|pod| pod.awaits_lift() && !must_wait(pod)) {
            match lift(&kube, pod).await {
                Ok(_) => say(format!("Lifted the gate of Pod {}/{}.", pod.namespace, pod.name)),
                Err(ApiError::Stale) => {}
                Err(failure) => return Err(failure.into()),
            }
        }
    }
}

async fn stamped_pods(kube: &kube::Client, namespaces: &[String]) -> Result<Vec<Pod>, ApiError> {
    let named = namespaces.iter().map(|it| Api::<Lenient<core::Pod>>::namespaced(kube.clone(), it));
    let apis: Vec<_> = named.chain(namespaces.is_empty().then(|| Api::all(kube.clone()))).collect();
    let mut pods = Vec::new();
    for api in apis {
        let listed = api.list(&ListParams::default().labels(GATED)).await?;
        pods.extend(listed.iter().filter_map(Lenient::object).map(Pod::read));
    }
    Ok(pods)
}

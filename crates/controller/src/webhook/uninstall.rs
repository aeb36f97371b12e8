//! Removes the webhook and every gate, and switches every guard off, so that an uninstall strands no pod.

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
use crate::k8s::gate::release;
use crate::k8s::lenient::Lenient;
use crate::objects::gate::TIME_TO_KILL;
use crate::objects::labels::GATED;
use crate::objects::pod::Pod;
use crate::permit::State;

/// An API server has noticed by then that the configuration is gone.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Well within the five minutes that Helm gives a hook.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Removes the webhook, and every gate and guard in these namespaces, or in all. A gated pod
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
        if !pods.iter().any(needs_controller) {
            return Ok(());
        }
        let is_ending = |it: &&Pod| {
            !it.finished && it.deletion.is_some_and(|(at, _)| Timestamp::now() - TIME_TO_KILL < at)
        };
        let ending: Vec<_> =
            pods.iter().filter(is_ending).filter(|_| started.elapsed() < LONGEST_WAIT).collect();
        let must_wait = |pod: &Pod| {
            pod.is_gated
                && ending
                    .iter()
                    .any(|it| (&it.namespace, &it.stamp) == (&pod.namespace, &pod.stamp))
        };
        for pod in pods.iter().filter(|pod| needs_controller(pod) && !must_wait(pod)) {
            let done =
                if pod.guard.is_some() { "Switched off the guard" } else { "Lifted the gate" };
            match release(&kube, pod).await {
                Ok(_) => say(format!("{done} of Pod {}/{}.", pod.namespace, pod.name)),
                Err(ApiError::Stale) => {}
                Err(failure) => return Err(failure.into()),
            }
        }
    }
}

fn needs_controller(pod: &Pod) -> bool {
    let is_guarded = pod.guard.as_ref().is_some_and(|it| it.record.state == State::Granted);
    pod.awaits_lift() || (is_guarded && !pod.finished)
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

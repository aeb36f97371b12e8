//! Records every state of one Service's EndpointSlices.

use std::collections::BTreeMap;

use futures_util::StreamExt;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, ResourceExt};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::wait::soon;

/// The names of the pods that get traffic, each time that they change.
pub type States = Vec<(Instant, Vec<String>)>;

pub struct SliceWatcher {
    states: watch::Receiver<States>,
    _task: JoinSet<()>,
}

impl SliceWatcher {
    /// It follows IPv4.
    pub fn start(kube: &kube::Client, namespace: &str, service: &str) -> Self {
        let api = Api::<EndpointSlice>::namespaced(kube.clone(), namespace);
        let config =
            watcher::Config::default().labels(&format!("kubernetes.io/service-name={service}"));
        let (sender, states) = watch::channel(States::new());
        let (mut task, mut slices) = (JoinSet::new(), BTreeMap::new());
        task.spawn(watcher::watcher(api, config).default_backoff().for_each(move |event| {
            match event {
                Ok(Event::Apply(it) | Event::InitApply(it)) => _ = slices.insert(it.name_any(), it),
                Ok(Event::Delete(it)) => _ = slices.remove(&it.name_any()),
                _ => {}
            }
            let pods = ready_pods(slices.values());
            sender.send_if_modified(|states| {
                let is_new = states.last().is_none_or(|(_, last)| *last != pods);
                states.extend(is_new.then(|| (Instant::now(), pods)));
                is_new
            });
            std::future::ready(())
        }));
        Self { states, _task: task }
    }

    pub async fn until_only(&self, pod: &str) {
        self.until(&format!("only {pod} gets traffic"), |pods| pods == [pod]).await;
    }

    pub async fn until(&self, what: &str, check: impl Fn(&[String]) -> bool) {
        let mut states = self.states.clone();
        soon(what, states.wait_for(|all| all.last().is_some_and(|(_, it)| check(it))))
            .await
            .unwrap();
    }

    /// From the first that has a pod.
    pub fn states(&self) -> States {
        self.states.borrow().iter().skip_while(|(_, pods)| pods.is_empty()).cloned().collect()
    }

    #[track_caller]
    pub fn assert_always_one(&self) {
        let states = self.states();
        assert!(!states.is_empty() && states.iter().all(|(_, it)| it.len() == 1), "{states:?}");
    }
}

fn ready_pods<'a>(slices: impl Iterator<Item = &'a EndpointSlice>) -> Vec<String> {
    let endpoints = slices.filter(|it| it.address_type == "IPv4").flat_map(|it| &it.endpoints);
    let ready = endpoints.filter(|it| it.conditions.as_ref().and_then(|it| it.ready) == Some(true));
    ready.filter_map(|endpoint| endpoint.target_ref.as_ref()?.name.clone()).collect()
}

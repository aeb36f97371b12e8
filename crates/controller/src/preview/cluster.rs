//! Reads a cluster once, through the controller's own watches.

use std::collections::BTreeMap;

use anyhow::bail;
use k8s_openapi::api::core::v1 as core;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::finding::{Finding, Level};
use crate::cache::objects::Cache;
use crate::cache::shared::{Pods, watch_scope};
use crate::cache::store::SyncState;
use crate::k8s::error::ApiError;
use crate::k8s::lenient::Lenient;
use crate::objects::custom_kind::KindName;
use crate::objects::scope::Scope;
use crate::objects::topology::Topology;
use crate::webhook::registration::gated_namespaces;

/// Each Service's selector, by its namespace and name.
pub type Services = BTreeMap<(String, String), BTreeMap<String, String>>;

pub struct View {
    /// Each with its namespace, or with none if it has all.
    pub caches: Vec<(Option<String>, Cache)>,
    pub services: Services,
    /// For a manifest that names none.
    pub default_namespace: String,
    /// For each webhook of ours, the namespaces that it gates. It is `None` if that is not known.
    pub webhooks: Option<Vec<Vec<String>>>,
    pub findings: Vec<Finding>,
}

impl View {
    pub fn empty(scope: &Scope, topology: &Topology) -> Self {
        let cache = |namespace| {
            let mut cache = Cache::new(topology.clone(), None, scope.endpoint_slices, &[]);
            cache.mark_current();
            (namespace, cache)
        };
        let all = scope.namespaces.is_empty().then_some(None);
        Self {
            caches: scope.namespaces.iter().cloned().map(Some).chain(all).map(cache).collect(),
            services: Services::new(),
            default_namespace: default_namespace(scope, "default"),
            webhooks: None,
            findings: scope
                .custom_kinds()
                .iter()
                .map(|it| unchecked(it, "there is no cluster to say what it is"))
                .collect(),
        }
    }

    pub fn may_have_webhook(&self, namespace: &str) -> bool {
        let gates =
            |named: &Vec<String>| named.is_empty() || named.iter().any(|it| it == namespace);
        self.webhooks.as_ref().is_none_or(|all| all.iter().any(gates))
    }

    pub async fn read(
        kube: &kube::Client,
        scope: &Scope,
        topology: &Topology,
    ) -> anyhow::Result<Self> {
        let ((sender, mut changes), mut watches) = (mpsc::unbounded_channel(), JoinSet::new());
        let caches = watch_scope(kube, scope, topology, Pods::All, &sender, &mut watches);
        let is_syncing = |cache: &Cache| {
            let states = cache.watched().map(|it| it.state).chain(cache.nodes_sync_state());
            states.into_iter().any(|state| state == SyncState::Syncing)
        };
        while caches.iter().any(|cache| is_syncing(&cache.read())) {
            changes.recv().await;
        }
        watches.shutdown().await;

        let mut view = Self {
            caches: caches.iter().map(|cache| (cache.namespace.clone(), cache.take())).collect(),
            services: Services::new(),
            default_namespace: default_namespace(scope, kube.default_namespace()),
            webhooks: gated_namespaces(kube).await.ok(),
            findings: Vec::new(),
        };
        let mut warnings = Vec::new();
        for (namespace, cache) in &view.caches {
            if cache.nodes_sync_state() == Some(SyncState::Stale) {
                bail!("cannot list and watch nodes, which --watch-nodes needs");
            }
            for failed in cache.watched().filter(|it| it.state == SyncState::Stale) {
                if failed.is_required {
                    bail!("cannot list and watch {}, so there is no plan", failed.resource);
                }
                warnings.push(format!(
                    "Cannot list and watch {}, so they are left out.",
                    failed.resource
                ));
            }
            let served = |name: &KindName| cache.kinds().any(|it| name.is(it.group(), it.name()));
            for name in scope.custom_kinds().iter().filter(|name| !served(name)) {
                warnings.push(unchecked(name, "the API server does not serve it").text);
            }
            match list_services(kube, namespace.as_deref()).await {
                Ok(services) => view.services.extend(services),
                Err(failure) => warnings
                    .push(format!("Cannot list Services, so they are not checked: {failure}")),
            }
        }
        warnings.sort_unstable();
        warnings.dedup();
        view.findings.extend(warnings.into_iter().map(|it| Finding::general(Level::Warning, it)));
        Ok(view)
    }
}

fn unchecked(kind: &KindName, why: &str) -> Finding {
    Finding::general(Level::Warning, format!("The kind {kind} is not checked, because {why}."))
}

fn default_namespace(scope: &Scope, usual: &str) -> String {
    if let [only] = &scope.namespaces[..] { only.clone() } else { usual.to_owned() }
}

async fn list_services(kube: &kube::Client, namespace: Option<&str>) -> Result<Services, ApiError> {
    let api: Api<Lenient<core::Service>> = match namespace {
        Some(namespace) => Api::namespaced(kube.clone(), namespace),
        None => Api::all(kube.clone()),
    };
    let listed = api.list(&ListParams::default()).await?;
    Ok(listed.iter().filter_map(Lenient::object).map(selector_of).collect())
}

pub fn selector_of(service: &core::Service) -> ((String, String), BTreeMap<String, String>) {
    let selector = service.spec.as_ref().and_then(|spec| spec.selector.clone());
    ((service.namespace().unwrap_or_default(), service.name_any()), selector.unwrap_or_default())
}

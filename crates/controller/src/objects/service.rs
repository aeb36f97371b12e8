//! A Service that names an election, and the EndpointSlices that we keep for it.

use std::net::IpAddr;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::discovery::v1::{EndpointPort, EndpointSlice};
use kube::ResourceExt;

use super::id::{ElectionId, Text};
use super::labels;
use super::meta::{annotation, controller_of, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub fn name(self) -> &'static str {
        match self {
            Self::V4 => "IPv4",
            Self::V6 => "IPv6",
        }
    }

    pub fn has(self, ip: &IpAddr) -> bool {
        ip.is_ipv4() == (self == Self::V4)
    }
}

#[derive(Debug)]
pub struct Service {
    pub name: Text,
    pub uid: Text,
    pub election: ElectionId,
    /// Kubernetes then keeps its slices.
    pub has_selector: bool,
    pub is_headless: bool,
    pub families: Vec<Family>,
    pub ports: Vec<core::ServicePort>,
}

impl Service {
    /// `None` for one that follows the role label, or that leads to no pod.
    pub fn read(service: &core::Service) -> Option<Self> {
        let (meta, spec) = (&service.metadata, service.spec.as_ref()?);
        let selector = spec.selector.as_ref().filter(|selector| !selector.is_empty());
        if meta.deletion_timestamp.is_some()
            || spec.type_.as_deref() == Some("ExternalName")
            || selector.is_some_and(|selector| selector.contains_key(labels::ROLE))
        {
            return None;
        }
        let election = service.labels().get(labels::ELECTION)?.as_str().into();
        let has = |family: &Family| spec.ip_families.iter().flatten().any(|it| it == family.name());
        Some(Self {
            name: text(&meta.name),
            uid: text(&meta.uid),
            election: ElectionId::new(&text(&meta.namespace), &election),
            has_selector: selector.is_some(),
            is_headless: spec.cluster_ip.as_deref() == Some("None"),
            families: [Family::V4, Family::V6].into_iter().filter(has).collect(),
            ports: spec.ports.clone().unwrap_or_default(),
        })
    }

    /// The uid keeps it apart from a user's own slice, and from that of an earlier namesake.
    pub fn slice_name(&self, family: Family) -> String {
        format!("{}-{:.8}-{}", self.name, self.uid, family.name().to_lowercase())
    }
}

#[derive(Debug)]
pub struct Slice {
    pub name: Text,
    pub uid: Text,
    pub resource_version: Text,
    pub election: ElectionId,
    /// Its Service's name and uid.
    pub service: Option<[Text; 2]>,
    pub route: Route,
}

/// Where a slice sends traffic.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    /// The pod's token. It makes each promotion a write, even of the pod that the slice has already.
    pub token: Option<u64>,
    /// The uid of the pod with that address. Kubernetes deletes the slice with that pod.
    pub owner: Option<Text>,
    pub addresses: Vec<String>,
    pub ports: Vec<EndpointPort>,
}

impl Slice {
    pub fn read(slice: &EndpointSlice) -> Option<Self> {
        let (meta, election) = (&slice.metadata, slice.labels().get(labels::MEMBER_OF)?);
        let owner = controller_of(meta).filter(|it| it.kind == "Service").map(|it| &*it.uid);
        let service_uid = annotation(meta, labels::SERVICE_UID).or(owner);
        let addresses = slice.endpoints.iter().flat_map(|endpoint| endpoint.addresses.clone());
        Some(Self {
            name: text(&meta.name),
            uid: text(&meta.uid),
            resource_version: text(&meta.resource_version),
            election: ElectionId::new(&text(&meta.namespace), &election.as_str().into()),
            service: slice
                .labels()
                .get(labels::SERVICE_NAME)
                .zip(service_uid)
                .map(|(name, uid)| [name.as_str().into(), uid.into()]),
            route: Route {
                token: annotation(meta, labels::TOKEN).and_then(|token| token.parse().ok()),
                owner: controller_of(meta).filter(|it| it.kind == "Pod").map(|it| (*it.uid).into()),
                addresses: addresses.collect(),
                ports: slice.ports.clone().unwrap_or_default(),
            },
        })
    }
}

//! The EndpointSlices that send a Service's traffic to the pod with the active label.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ServicePort;
use k8s_openapi::api::discovery::v1::EndpointPort;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::objects::pod::{Details, Pod};
use crate::objects::service::{Family, Route, Service, Slice};
use crate::objects::snapshot::Snapshot;

#[derive(Debug)]
pub enum Change<'a> {
    Create(&'a Service, Family, Route),
    Update(&'a Slice, Route),
    Delete(&'a Slice),
}

/// With `fences`, an empty slice is written even if it is right: a stuck write could still fill it.
/// One with a pod needs no fence, because its token shows that no promotion has come since.
pub fn changes<'a>(snapshot: &'a Snapshot, active: Option<&Pod>, fences: bool) -> Vec<Change<'a>> {
    let may_label =
        snapshot.workloads.iter().any(|it| it.strategy().is_none_or(|it| it.labels_pods()));
    let is_routed = may_label || active.is_some();
    let services = snapshot.services.iter().filter(|service| is_routed && !service.has_selector);
    let mut unwanted: Vec<_> = snapshot.slices.iter().map(Arc::as_ref).collect();
    let mut changes = Vec::new();
    for service in services {
        for &family in &service.families {
            let route = active.and_then(|pod| route(service, family, pod)).unwrap_or_default();
            let name = service.slice_name(family);
            match unwanted.extract_if(.., |slice| *slice.name == name).next() {
                None => changes.push(Change::Create(service, family, route)),
                Some(slice) if slice.route != route || (fences && active.is_none()) => {
                    changes.push(Change::Update(slice, route));
                }
                Some(_) => {}
            }
        }
    }
    changes.extend(unwanted.into_iter().map(Change::Delete));
    changes
}

/// Whether it has an address that none of the election's pods will keep.
pub fn is_orphaned<'a>(slice: &Slice, pods: impl Iterator<Item = &'a Arc<Pod>>) -> bool {
    let staying = pods.filter(|pod| !pod.terminating && !pod.finished);
    let mut ips = staying.filter_map(|pod| pod.details.as_ref()).flat_map(|details| &details.ips);
    slice.route.addresses.first().is_some_and(|address| !ips.any(|ip| ip.to_string() == *address))
}

fn route(service: &Service, family: Family, pod: &Pod) -> Option<Route> {
    let details = pod.details.as_ref()?;
    let ip = details.ips.iter().find(|ip| family.has(ip));
    Some(Route {
        token: pod.token,
        owner: ip.map(|_| pod.uid.clone()),
        addresses: ip.iter().map(ToString::to_string).collect(),
        ports: service.ports.iter().filter_map(|port| target(port, details)).collect(),
    })
}

/// `None` if it names a port that the pod lacks.
pub fn target(port: &ServicePort, pod: &Details) -> Option<EndpointPort> {
    let number = match &port.target_port {
        Some(IntOrString::String(name)) => {
            let mut named = pod.named_ports.iter().filter(|it| it.name.as_ref() == Some(name));
            named.find(|it| it.protocol == port.protocol)?.container_port
        }
        Some(IntOrString::Int(number)) => *number,
        None => port.port,
    };
    Some(EndpointPort {
        name: Some(port.name.clone().unwrap_or_default()),
        port: Some(number),
        protocol: port.protocol.clone(),
        app_protocol: port.app_protocol.clone(),
    })
}

//! A pod's readiness probes, as redleader can send them, and what their answers show.

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::id::Text;

/// It has no host, because a tenant must not steer our requests.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    pub port: u16,
    /// `None` only connects.
    pub get: Option<HttpGet>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpGet {
    pub is_tls: bool,
    pub path: String,
    pub headers: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// Its workload does not ask for probes, or it has none that we can send.
    Unprobed,
    Unknown,
    Answering,
    /// A standby that has missed its last probe, or has yet to make up for going silent.
    Failing,
    /// The active pod, after a whole timeout with no answer. It says what was last wrong.
    Silent(Text),
}

/// Each container that has a readiness probe, with that probe or else why we cannot send it.
pub fn probes_of(spec: &core::PodSpec) -> impl Iterator<Item = (&str, Result<Probe, &str>)> {
    running_containers(spec).filter_map(|container| {
        Some((&*container.name, read(container, container.readiness_probe.as_ref()?)))
    })
}

/// Native sidecars too.
pub fn running_containers(spec: &core::PodSpec) -> impl Iterator<Item = &core::Container> {
    let sidecars = spec.init_containers.iter().flatten().filter(|it| it.restart_policy.is_some());
    spec.containers.iter().chain(sidecars)
}

fn read(container: &core::Container, probe: &core::Probe) -> Result<Probe, &'static str> {
    let (port, get) = match (&probe.http_get, &probe.tcp_socket) {
        (Some(get), _) => (&get.port, Some(read_get(get))),
        (_, Some(socket)) => (&socket.port, None),
        _ if probe.grpc.is_some() => return Err("is a gRPC probe"),
        _ => return Err("is an exec probe"),
    };
    let mut ports = container.ports.iter().flatten();
    let number = match port {
        IntOrString::Int(number) => Some(*number),
        IntOrString::String(name) => {
            ports.find(|port| port.name.as_ref() == Some(name)).map(|port| port.container_port)
        }
    };
    let port = number.and_then(|number| number.try_into().ok());
    Ok(Probe { port: port.ok_or("names a port that the container lacks")?, get })
}

fn read_get(get: &core::HTTPGetAction) -> HttpGet {
    let headers = get.http_headers.iter().flatten();
    HttpGet {
        is_tls: get.scheme.as_deref() == Some("HTTPS"),
        path: get.path.clone().unwrap_or_default(),
        headers: headers.map(|header| (header.name.clone(), header.value.clone())).collect(),
    }
}

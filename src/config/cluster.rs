//! The settings that say what a controller watches, whether it is at a site, and where its webhook is.

use std::net::IpAddr;

use clap::{Args, ValueEnum};
use redleader_controller::{FailoverMode, KindName, Scope, Site, Topology, WebhookAddress};
use url::{Host, Url};

use super::error::UsageError;
use super::flags::{completing, list, texts};
use super::layer::{Given, Key, Layer, split_names};
use super::parse;

const MAX_NAMESPACES: usize = 256;
const MAX_KINDS: usize = 32;

#[derive(Args)]
pub struct ClusterFlags {
    /// A namespace to watch; repeated or comma-separated [default: all]
    #[arg(long, value_name = "NS")]
    namespace: Vec<String>,
    /// A further kind of workload, such as argoproj.io/Rollout; repeated or comma-separated; needs
    /// rights of its own
    #[arg(long, value_name = "GROUP/KIND")]
    kind: Vec<String>,
    /// This cluster's name among several that share the Redis servers
    #[arg(long, value_name = "NAME")]
    site: Option<String>,
    /// auto: another site takes over from a silent one; manual: only a transfer moves a workload
    /// [required with --site]
    #[arg(long, value_name = "MODE", value_parser = completing::<Failover>(), hide_possible_values = true)]
    failover: Option<String>,
    /// Take cordons and nodes' labels into account; needs the right to watch nodes
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    watch_nodes: Option<String>,
    /// Point each Service that names an election, and has no selector, at the active pod; needs
    /// the right to write EndpointSlices
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    endpoint_slices: Option<String>,
    /// For a controller outside the cluster: serve the webhook that gates pods at https://HOST:PORT,
    /// and register it; needs rights of its own
    #[arg(long, value_name = "URL")]
    webhook_url: Option<String>,
    /// For a controller in the cluster: serve that webhook on port 10250, behind this Service; the
    /// chart sets it
    #[arg(long, value_name = "NAMESPACE/NAME")]
    webhook_service: Option<String>,
    /// An image of redleader, from which guarded pods copy their guard; the chart sets it
    #[arg(long, value_name = "IMAGE")]
    guard_image: Option<String>,
    /// This controller's address, at which guards reach it on UDP port 4042 [required with
    /// --guard-image]
    #[arg(long, value_name = "IP")]
    guard_ip: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Failover {
    Auto,
    Manual,
}

impl ClusterFlags {
    pub fn layer(self) -> Layer {
        Layer {
            namespace: list("--namespace", &self.namespace, split_names),
            kind: list("--kind", &self.kind, split_names),
            ..texts([
                (Key::Site, self.site),
                (Key::Failover, self.failover),
                (Key::WatchNodes, self.watch_nodes),
                (Key::EndpointSlices, self.endpoint_slices),
                (Key::WebhookUrl, self.webhook_url),
                (Key::WebhookService, self.webhook_service),
                (Key::GuardImage, self.guard_image),
                (Key::GuardIp, self.guard_ip),
            ])
        }
    }
}

pub fn scope(layer: &Layer) -> Result<Scope, UsageError> {
    let is_on = |key| layer.read(key, parse::switch).map(Option::unwrap_or_default);
    Ok(Scope {
        namespaces: layer.namespace.as_ref().map_or(Ok(Vec::new()), namespaces)?,
        kinds: layer.kind.as_ref().map_or(Ok(Vec::new()), kinds)?,
        nodes: is_on(Key::WatchNodes)?,
        endpoint_slices: is_on(Key::EndpointSlices)?,
    })
}

pub fn topology(layer: &Layer) -> Result<Topology, UsageError> {
    let name = layer.read(Key::Site, parse::site)?;
    let failover = layer.read(Key::Failover, parse::choice)?.map(|failover| match failover {
        Failover::Auto => FailoverMode::Auto,
        Failover::Manual => FailoverMode::Manual,
    });
    match (name, failover) {
        (None, None) => Ok(Topology::SingleCluster),
        (Some(name), Some(failover)) => Ok(Topology::Site(Site { name: name.into(), failover })),
        (None, Some(_)) => {
            Err(UsageError::at(&layer.texts[&Key::Failover].place, "it needs a site; set --site"))
        }
        (Some(_), None) => Err(UsageError::at(
            &layer.texts[&Key::Site].place,
            "a site needs --failover: auto (another site takes over by itself, and losing Redis \
             stops the workload) or manual (only `redleader transfer` moves it)",
        )),
    }
}

pub fn webhook(layer: &Layer) -> Result<Option<WebhookAddress>, UsageError> {
    let url = layer.read(Key::WebhookUrl, webhook_url)?;
    if url.is_some() {
        layer.refuse(&[Key::WebhookService], "--webhook-url")?;
    }
    Ok(url.or(layer.read(Key::WebhookService, webhook_service)?))
}

/// The guard's image, and where guards reach this controller.
pub fn guard(layer: &Layer) -> Result<Option<(String, IpAddr)>, UsageError> {
    let image = layer.read(Key::GuardImage, |text| {
        let is_name = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
        is_name
            .then(|| text.to_owned())
            .ok_or("expected an image, such as registry.example.com/redleader:0.1.0")
    })?;
    let ip = layer.read(Key::GuardIp, |text| {
        let ip = text.parse().ok().filter(|ip: &IpAddr| !ip.is_unspecified());
        ip.ok_or("expected an IP address with no port, at which pods reach this controller")
    })?;
    let lacks =
        |key, what: &str| Err(UsageError::at(&layer.texts[&key].place, format!("it needs {what}")));
    match (image, ip) {
        (None, None) => Ok(None),
        (None, Some(_)) => lacks(Key::GuardIp, "--guard-image"),
        (Some(_), None) => lacks(Key::GuardImage, "--guard-ip"),
        _ if webhook(layer)?.is_none() => {
            lacks(Key::GuardImage, "--webhook-url or --webhook-service")
        }
        (image, ip) => Ok(image.zip(ip)),
    }
}

fn webhook_url(text: &str) -> Result<WebhookAddress, &'static str> {
    const EXPECTED: &str =
        "expected https://HOST:PORT, at which the API server can reach this controller";
    let url = Url::parse(text).map_err(|_| EXPECTED)?;
    let port = url.port_or_known_default().filter(|port| *port > 0).ok_or(EXPECTED)?;
    let host = match url.host().ok_or(EXPECTED)? {
        Host::Domain(name) => Some(name.to_owned()),
        Host::Ipv4(ip) => (!ip.is_unspecified()).then(|| ip.to_string()),
        Host::Ipv6(ip) => (!ip.is_unspecified()).then(|| ip.to_string()),
    };
    let is_bare = url.as_str() == format!("{}/", url.origin().ascii_serialization());
    let host = host.filter(|_| is_bare && url.scheme() == "https").ok_or(EXPECTED)?;
    Ok(WebhookAddress::Url { host, port })
}

fn webhook_service(text: &str) -> Result<WebhookAddress, &'static str> {
    // A Service's name has the same form as a namespace's.
    let part = |text| parse::namespace(text).ok();
    let parts = text.split_once('/').and_then(|(namespace, name)| part(namespace).zip(part(name)));
    let (namespace, name) =
        parts.ok_or("expected NAMESPACE/NAME, such as redleader/redleader-webhook")?;
    Ok(WebhookAddress::Service { namespace, name })
}

fn namespaces(list: &Given<Vec<Given<String>>>) -> Result<Vec<String>, UsageError> {
    let names = list.value.iter().map(|name| name.read(|name| parse::namespace(name)));
    let mut names = names.collect::<Result<Vec<_>, _>>()?;
    names.sort_unstable();
    names.dedup();
    at_most(MAX_NAMESPACES, "namespaces", names, &list.place)
}

fn kinds(list: &Given<Vec<Given<String>>>) -> Result<Vec<KindName>, UsageError> {
    let kinds = list.value.iter().map(|kind| kind.read(|kind| kind.parse()));
    at_most(MAX_KINDS, "kinds", kinds.collect::<Result<_, _>>()?, &list.place)
}

fn at_most<T>(limit: usize, what: &str, items: Vec<T>, place: &str) -> Result<Vec<T>, UsageError> {
    if items.len() > limit {
        let problem = format!("{} {what} are given, and the limit is {limit}", items.len());
        return Err(UsageError::at(place, problem));
    }
    Ok(items)
}

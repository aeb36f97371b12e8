//! Where the API server finds the webhook.

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{ServiceReference, WebhookClientConfig};

/// Where the API server finds the webhook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WebhookAddress {
    /// A controller outside the cluster, which makes its own configuration.
    Url {
        /// A name, or an IP address with no brackets.
        host: String,
        /// Its port.
        port: u16,
    },
    /// This Service leads to the Ready controllers, and one with `-all` after its name leads to all.
    /// An installer makes both, and an empty configuration called `NAME.NAMESPACE`.
    Service {
        /// Its namespace.
        namespace: String,
        /// Its name.
        name: String,
    },
}

/// The API server asks twice, because a controller is unready in a Redis outage and still answers,
/// while one on a dead node stays among all controllers for minutes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Try {
    /// If it fails, the request goes on.
    First,
    /// The try for a request that is unsafe as it is. If this fails too, the request is refused.
    Last,
}

impl WebhookAddress {
    /// That of both Services, and of the controllers behind them. It is the kubelet's, so a firewall
    /// between the control plane and the nodes is most likely to let it through.
    pub const SERVICE_PORT: u16 = 10250;

    /// Installs that watch different namespaces each have their own.
    pub(crate) fn configuration_name(&self, namespaces: &[String]) -> String {
        match self {
            Self::Service { namespace, name } => format!("{name}.{namespace}"),
            Self::Url { .. } if namespaces.is_empty() => "redleader".to_owned(),
            Self::Url { .. } => {
                format!(
                    "redleader-{}",
                    &sha1_smol::Sha1::from(namespaces.join(",")).hexdigest()[..12]
                )
            }
        }
    }

    /// The names that the API server looks for in the certificate.
    pub(crate) fn hosts(&self) -> Vec<String> {
        match self {
            Self::Url { host, .. } => vec![host.clone()],
            Self::Service { namespace, name } => [Try::First, Try::Last]
                .map(|it| format!("{}.{namespace}.svc", service(name, it)))
                .into(),
        }
    }

    pub(crate) fn url(&self) -> Option<String> {
        let Self::Url { host, port } = self else { return None };
        Some(if host.contains(':') {
            format!("https://[{host}]:{port}/")
        } else {
            format!("https://{host}:{port}/")
        })
    }

    pub(crate) fn client_config(&self, attempt: Try, trusted: &str) -> WebhookClientConfig {
        let service = match self {
            Self::Url { .. } => None,
            Self::Service { namespace, name } => Some(ServiceReference {
                namespace: namespace.clone(),
                name: service(name, attempt),
                path: Some("/".to_owned()),
                port: Some(Self::SERVICE_PORT.into()),
            }),
        };
        WebhookClientConfig {
            ca_bundle: Some(ByteString(trusted.into())),
            service,
            url: self.url(),
        }
    }
}

fn service(name: &str, attempt: Try) -> String {
    if attempt == Try::First { name.to_owned() } else { format!("{name}-all") }
}

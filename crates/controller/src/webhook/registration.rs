//! Keeps the API server's configuration pointed at a controller that answers, with its certificate.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use hyper::Uri;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams, ObjectMeta, PostParams};
use kube::{Api, ResourceExt};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::address::WebhookAddress;
use super::certificate::{Certificate, Served};
use super::rules::{GATES_PODS, NAMESPACE_LABEL, Rules};
use crate::cache::shared::SharedCache;
use crate::k8s::error::{ApiError, in_time};
use crate::objects::gate::WebhookState;
use crate::objects::labels::{CONTROLLERS, MANAGER};
use crate::objects::meta::annotation;
use crate::permit::{Contact, Roster};
use crate::probe::tls;

const POLL_INTERVAL: Duration = Duration::from_secs(2);
const PAUSE_AFTER_CONFLICT: Duration = Duration::from_millis(100);

pub struct Registration {
    api: Api<MutatingWebhookConfiguration>,
    address: WebhookAddress,
    namespaces: Vec<String>,
    is_site: bool,
    certificate: Certificate,
    pub served: Arc<Served>,
    /// It writes them again only when they change, so that two versions do not fight in an upgrade.
    written: Option<Rules>,
    /// How guards reach this controller, and the roster as it was last read.
    enrolment: Option<(Contact, watch::Sender<Roster>)>,
}

impl Registration {
    pub fn new(
        kube: &kube::Client,
        address: WebhookAddress,
        namespaces: &[String],
        is_site: bool,
    ) -> anyhow::Result<Self> {
        let certificate = Certificate::new(address.hosts())?;
        let (api, namespaces, served) =
            (Api::all(kube.clone()), namespaces.to_vec(), Served::new(&certificate));
        Ok(Self {
            api,
            address,
            namespaces,
            is_site,
            certificate,
            served,
            written: None,
            enrolment: None,
        })
    }

    /// From now on it keeps this controller on the roster, and publishes that.
    pub fn enrol(&mut self, own: Contact) -> watch::Receiver<Roster> {
        let (sender, roster) = watch::channel(Roster { version: 0, controllers: vec![own] });
        self.enrolment = Some((own, sender));
        roster
    }

    /// It ends only if it cannot make a certificate. `cache` knows the kinds.
    pub async fn run(mut self, cache: Arc<SharedCache>, publish: impl Fn(WebhookState)) {
        let mut state = WebhookState::Starting;
        loop {
            if self.certificate.is_due() {
                let Ok(renewed) = Certificate::new(self.address.hosts()) else { return };
                self.certificate = renewed;
            }
            let kinds = cache.read().kinds().cloned().collect();
            let rules = Rules { namespaces: self.namespaces.clone(), kinds, is_site: self.is_site };
            let next = match self.register(rules).await {
                Ok(()) => WebhookState::Registered,
                Err(ApiError::Stale) => {
                    sleep(PAUSE_AFTER_CONFLICT).await;
                    continue;
                }
                Err(ApiError::Refused(cause)) => WebhookState::Failed(cause),
                // An outage is logged elsewhere, and says nothing of the configuration.
                Err(_) => state.clone(),
            };
            if next != state {
                match &next {
                    WebhookState::Failed(cause) => warn!(cause, "cannot register the webhook"),
                    _ => info!("the webhook is registered"),
                }
                state = next;
                publish(state.clone());
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn register(&mut self, rules: Rules) -> Result<(), ApiError> {
        let (name, own_url) =
            (self.address.configuration_name(&self.namespaces), self.address.url());
        let found = in_time(self.api.get_opt(&name)).await?;
        let found = OptionFuture::from(found.map(|it| self.join_roster(it))).await.transpose()?;
        let first = found.as_ref().and_then(first_webhook).map(|it| &it.client_config);
        let trusted =
            first.and_then(|it| it.ca_bundle.as_ref()).map(|it| String::from_utf8_lossy(&it.0));
        let (url, trusted) = (first.and_then(|it| it.url.clone()), trusted.unwrap_or_default());
        if url == own_url
            && trusted.contains(&self.certificate.pem)
            && self.written.as_ref() == Some(&rules)
        {
            // One poll after it was added, so that every API server trusts a renewed one by now.
            self.served.replace(&self.certificate);
            return Ok(());
        }
        // A configuration has one URL, so any other controller stands by.
        if let Some(url) = url.filter(|url| own_url.as_ref().is_some_and(|own| own != url))
            && answers(&url, &trusted).await
        {
            return Ok(());
        }
        let webhooks = Some(rules.webhooks(&self.address, &self.certificate.added_to(&trusted)));
        let parameters = as_us();
        match found {
            Some(found) => {
                let changed = MutatingWebhookConfiguration { webhooks, ..found };
                in_time(self.api.replace(&name, &parameters, &changed)).await?;
            }
            // To make it again would undo an uninstall.
            None if own_url.is_none() => {
                return Err(ApiError::Refused(format!(
                    "the MutatingWebhookConfiguration {name} is missing; `helm upgrade` makes it again"
                )));
            }
            None => {
                self.remove_those_at(own_url).await?;
                let metadata = ObjectMeta { name: Some(name), ..ObjectMeta::default() };
                in_time(
                    self.api
                        .create(&parameters, &MutatingWebhookConfiguration { metadata, webhooks }),
                )
                .await?;
            }
        }
        self.written = Some(rules);
        Ok(())
    }

    /// Returns the configuration as it then is.
    async fn join_roster(
        &self,
        mut found: MutatingWebhookConfiguration,
    ) -> Result<MutatingWebhookConfiguration, ApiError> {
        let Some((own, published)) = &self.enrolment else { return Ok(found) };
        let mut roster = Roster::read(annotation(&found.metadata, CONTROLLERS).unwrap_or_default());
        if let Some(joined) = roster.with(*own, Timestamp::now().as_millisecond().unsigned_abs()) {
            found.annotations_mut().insert(CONTROLLERS.to_owned(), joined.text());
            found = in_time(self.api.replace(&found.name_any(), &as_us(), &found)).await?;
            roster = joined;
        }
        published.send_replace(roster);
        Ok(found)
    }

    /// One from a run with other namespaces would refuse our certificate, and so block those for good.
    async fn remove_those_at(&self, url: Option<String>) -> Result<(), ApiError> {
        let own = self.address.configuration_name(&self.namespaces);
        for other in in_time(self.api.list(&ListParams::default())).await? {
            let is_ours =
                |it: &MutatingWebhook| it.name == GATES_PODS && it.client_config.url == url;
            if first_webhook(&other).is_some_and(is_ours) && other.name_any() != own {
                in_time(self.api.delete(&other.name_any(), &DeleteParams::default())).await?;
            }
        }
        Ok(())
    }
}

fn as_us() -> PostParams {
    PostParams { field_manager: Some(MANAGER.to_owned()), dry_run: false }
}

fn first_webhook(configuration: &MutatingWebhookConfiguration) -> Option<&MutatingWebhook> {
    configuration.webhooks.as_ref()?.first()
}

/// Whether a controller listens there, with a certificate that the API server trusts.
async fn answers(url: &str, trusted: &str) -> bool {
    let shake_hands = async {
        let stream =
            TcpStream::connect(url.parse::<Uri>().ok()?.authority()?.as_str()).await.ok()?;
        let stream = tls::connect(stream.peer_addr().ok()?.ip(), stream).await.ok()?;
        let shown = stream.get_ref().1.peer_certificates()?.first()?;
        Some(CertificateDer::pem_slice_iter(trusted.as_bytes()).flatten().any(|it| it == *shown))
    };
    timeout(POLL_INTERVAL, shake_hands).await == Ok(Some(true))
}

/// For each webhook of ours in the cluster, the namespaces that it gates. One that gates all has none.
pub async fn gated_namespaces(kube: &kube::Client) -> Result<Vec<Vec<String>>, ApiError> {
    let all = in_time(Api::all(kube.clone()).list(&ListParams::default())).await?;
    let namespaces = |webhook: &MutatingWebhook| {
        let rules =
            webhook.namespace_selector.iter().flat_map(|it| it.match_expressions.iter().flatten());
        rules
            .filter(|it| it.key == NAMESPACE_LABEL)
            .flat_map(|it| it.values.clone())
            .flatten()
            .collect()
    };
    Ok(all
        .iter()
        .filter_map(first_webhook)
        .filter(|it| it.name == GATES_PODS)
        .map(namespaces)
        .collect())
}

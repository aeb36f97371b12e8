//! Lists and watches one kind, and says when it can no longer keep up.
//!
//! kube's watcher gives no sign that a watch has opened, and never lists again after an HTTP 410.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use kube::api::{ApiResource, ListParams, WatchEvent, WatchParams};
use kube::{Api, ResourceExt};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{info, warn};

use super::store::SyncState;
use crate::k8s::error::ApiError;
use crate::k8s::health::OUTAGE_TOLERANCE;
use crate::k8s::lenient::Lenient;
use crate::k8s::requests::Object;

/// A watch is renewed this often, which is also how a dead one, or a lost right, is noticed.
const WATCH_SECONDS: u32 = 20;
const LONGEST_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
/// Keeps a proxy that ends each watch at once from making a hot loop.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);
/// Jitter may double it.
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
const PAGE_SIZE: u32 = 500;

type Events<K> = BoxStream<'static, kube::Result<WatchEvent<Lenient<K>>>>;

/// Where a watch puts what it sees.
pub trait Sink<K>: Sync {
    type List: Default + Send;

    fn add(&self, list: &mut Self::List, object: &K);
    fn replace_all(&self, list: Self::List);
    /// `None` removes it.
    fn replace(&self, uid: &str, object: Option<&K>);
    fn set_sync_state(&self, sync_state: SyncState);
}

pub struct Watch<'a, K, S> {
    api: Api<Lenient<K>>,
    /// What the log calls the resource, and one of its objects.
    resource: ApiResource,
    sink: &'a S,
    /// A label selector.
    labels: Option<String>,
    version: String,
    has_opened: bool,
    pauses: ExponentialBackoff,
    logged_cause: Option<String>,
    /// The uids of the objects whose problems have been logged.
    unreadable: HashSet<String>,
}

impl<'a, K: Object, S: Sink<K>> Watch<'a, K, S> {
    pub fn new(
        api: Api<Lenient<K>>,
        resource: ApiResource,
        sink: &'a S,
        labels: Option<String>,
    ) -> Self {
        let (version, unreadable) = Default::default();
        Self {
            api,
            resource,
            sink,
            labels,
            version,
            has_opened: false,
            pauses: pauses(),
            logged_cause: None,
            unreadable,
        }
    }

    /// It never ends. After any failure it lists again.
    pub async fn run(mut self) {
        let (sink, resource) = (self.sink, self.resource.plural.clone());
        let mut last = None;
        loop {
            let events = {
                let mut recovery = pin!(self.recover(last));
                match timeout(OUTAGE_TOLERANCE, &mut recovery).await {
                    Ok(events) => events,
                    Err(_) => {
                        warn!(resource, "its cache is stale; leaving the elections that need it");
                        sink.set_sync_state(SyncState::Stale);
                        recovery.await
                    }
                }
            };
            if self.logged_cause.take().is_some() {
                info!(resource, namespace = self.namespace(), "watching again");
            }
            self.has_opened = true;
            sink.set_sync_state(SyncState::Current);
            last = Some(self.follow(events).await);
        }
    }

    /// A list alone is no recovery: the right to watch may be the one that is missing.
    async fn recover(&mut self, mut last: Option<Result<(), ApiError>>) -> Events<K> {
        loop {
            if let Some(ended) = last {
                ended.unwrap_or_else(|failure| self.log(&failure));
                if !self.has_opened {
                    // The other kinds' workloads need not wait for this one.
                    self.sink.set_sync_state(SyncState::Stale);
                }
                sleep(self.pauses.next().unwrap_or(LONGEST_PAUSE)).await;
            }
            let opened = async {
                self.list().await?;
                self.open().await
            };
            match opened.await {
                Ok(events) => return events,
                Err(failure) => last = Some(Err(failure)),
            }
        }
    }

    async fn list(&mut self) -> Result<(), ApiError> {
        let (mut list, mut unreadable) = (S::List::default(), HashSet::new());
        let mut parameters = ListParams::default().limit(PAGE_SIZE);
        parameters.label_selector.clone_from(&self.labels);
        loop {
            let page = self.api.list(&parameters).await?;
            for item in &page.items {
                unreadable.extend(self.note_problem(item));
                item.object().inspect(|object| self.sink.add(&mut list, object));
            }
            parameters.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if parameters.continue_token.is_none() {
                (self.version, self.unreadable) =
                    (page.metadata.resource_version.unwrap_or_default(), unreadable);
                self.sink.replace_all(list);
                return Ok(());
            }
        }
    }

    async fn open(&mut self) -> Result<Events<K>, ApiError> {
        let mut parameters = WatchParams::default().timeout(WATCH_SECONDS);
        parameters.label_selector.clone_from(&self.labels);
        Ok(unless_silent(self.api.watch(&parameters, &self.version)).await??.boxed())
    }

    /// `Ok` for an expired version, which is routine.
    async fn follow(&mut self, mut events: Events<K>) -> Result<(), ApiError> {
        loop {
            let opened_at = Instant::now();
            while let Some(event) = unless_silent(events.next()).await? {
                if !self.apply(event?)? {
                    return Ok(());
                }
            }
            self.pauses = pauses();
            sleep_until(opened_at + SHORTEST_WATCH).await;
            events = self.open().await?;
        }
    }

    /// False when the version has expired.
    fn apply(&mut self, event: WatchEvent<Lenient<K>>) -> Result<bool, ApiError> {
        self.version = match event {
            WatchEvent::Added(item) | WatchEvent::Modified(item) => {
                self.note_problem(&item);
                self.sink.replace(&item.uid().unwrap_or_default(), item.object());
                item.resource_version().unwrap_or_default()
            }
            WatchEvent::Deleted(item) => {
                let uid = item.uid().unwrap_or_default();
                self.unreadable.remove(&uid);
                self.sink.replace(&uid, None);
                item.resource_version().unwrap_or_default()
            }
            WatchEvent::Bookmark(bookmark) => bookmark.metadata.resource_version,
            WatchEvent::Error(status) if status.code == 410 => return Ok(false),
            WatchEvent::Error(status) => return Err(ApiError::Unavailable(status.message)),
        };
        Ok(true)
    }

    /// Logs each object once, and returns its uid.
    fn note_problem(&mut self, item: &Lenient<K>) -> Option<String> {
        let (cause, uid) = (item.problem.as_ref()?, item.uid()?);
        if self.unreadable.insert(uid.clone()) {
            let (namespace, name) = (item.namespace().unwrap_or_default(), item.name_any());
            let object = format!("{} {namespace}/{name}", self.resource.kind);
            match item.object() {
                Some(_) => {
                    warn!(object, cause, "it has a time past 9999-12-30; reading an earlier one")
                }
                None => warn!(object, cause, "cannot read it; leaving it out"),
            }
        }
        Some(uid)
    }

    fn log(&mut self, failure: &ApiError) {
        let cause = match failure {
            ApiError::Stale => "the API server does not serve this kind".to_owned(),
            failure => failure.to_string(),
        };
        if self.logged_cause.as_ref() != Some(&cause) {
            warn!(
                resource = self.resource.plural,
                namespace = self.namespace(),
                cause,
                "cannot watch"
            );
            self.logged_cause = Some(cause);
        }
    }

    fn namespace(&self) -> &str {
        self.api.namespace().unwrap_or("*")
    }
}

fn pauses() -> ExponentialBackoff {
    let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100));
    backoff.with_max_delay(LONGEST_PAUSE).with_jitter().without_max_times().build()
}

async fn unless_silent<T>(future: impl Future<Output = T>) -> Result<T, ApiError> {
    let silent = |_| ApiError::Unavailable("the watch has gone silent".to_owned());
    timeout(LONGEST_SILENCE, future).await.map_err(silent)
}

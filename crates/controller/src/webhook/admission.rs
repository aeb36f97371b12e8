//! Answers the API server's AdmissionReviews. It never refuses a request.

use std::sync::Arc;

use k8s_openapi::ByteString;
use rustls::ServerConfig;
use serde_json::{Value, json};

use super::guard::Injector;
use super::{pod, workload};
use crate::cache::shared::SharedCache;

/// What a server needs to be the webhook.
#[derive(Clone)]
pub struct Admission {
    pub(crate) caches: Vec<Arc<SharedCache>>,
    /// `None` if this controller cannot guard.
    pub(crate) injector: Option<Injector>,
    /// It always has the present certificate.
    pub tls: Arc<ServerConfig>,
}

impl Admission {
    /// The answer to an AdmissionReview.
    pub fn review(&self, review: &Value) -> Value {
        let request = &review["request"];
        let mut object = request["object"].clone();
        let warnings = self.admit(request, &mut object).unwrap_or_default();
        let warnings = Vec::from_iter(warnings.iter().map(|it| format!("redleader: {it}")));
        let mut response = json!({ "uid": request["uid"], "allowed": true, "warnings": warnings });
        let patch = json_patch::diff(&request["object"], &object);
        if !patch.is_empty() {
            response["patchType"] = json!("JSONPatch");
            response["patch"] = json!(ByteString(json!(patch).to_string().into()));
        }
        json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response })
    }

    fn admit(&self, request: &Value, object: &mut Value) -> Option<Vec<String>> {
        let (group, name) = (request["kind"]["group"].as_str()?, request["kind"]["kind"].as_str()?);
        if (group, name) == ("", "Pod") {
            pod::admit(object);
            self.injector.as_ref()?.admit(object);
            return None;
        }
        let namespace = request["namespace"].as_str()?;
        let cache = self.caches.iter().find(|cache| cache.covers(namespace))?.read();
        let kind = cache.kinds().find(|kind| (kind.group(), kind.name()) == (group, name))?;
        workload::admit(&cache, kind, object, &request["oldObject"], self.injector.is_some())
    }
}

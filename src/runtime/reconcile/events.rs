//! Warning Events. They are a courtesy: the same words are in the log, and a failure is not retried.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use crate::reason::Note;
use crate::runtime::cache::object::{Meta, Resource};
use crate::runtime::client::api::{Api, Verb};
use crate::runtime::names::clip;

const EVENT: Resource = Resource::new("events.k8s.io", "v1", "Event", "events");

pub fn log(resource: &Resource, about: &Meta, note: &Note) {
    let (kind, namespace, name) = (resource.kind, about.namespace.as_str(), about.name.as_str());
    tracing::warn!(kind, namespace, name, reason = note.reason.as_str(), detail = note.message, "problem");
}

pub async fn publish(api: &Api, resource: &Resource, about: &Meta, note: &Note) {
    let event = json!({
        "apiVersion": EVENT.api_version(),
        "kind": EVENT.kind,
        "metadata": {"generateName": "gitops-runtime-"},
        "type": "Warning",
        "action": "Reconcile",
        "reason": note.reason.as_str(),
        "note": clip(&note.message, 1024),
        "eventTime": MicroTime(Timestamp::now()),
        "reportingController": "gitops-runtime.io/operator",
        "reportingInstance": clip(&api.process().identity, 128),
        "regarding": {
            "apiVersion": resource.api_version(),
            "kind": resource.kind,
            "namespace": about.namespace,
            "name": about.name,
            "uid": about.uid,
        },
    });
    let namespace = if about.namespace.is_empty() { "default" } else { &about.namespace };
    if let Err(error) = api.write(Verb::Create, &EVENT.collection(namespace), &event).await {
        tracing::debug!(error = error.to_string(), "cannot publish an Event");
    }
}

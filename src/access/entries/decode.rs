//! ACK's AccessEntry, as it is decoded.

use serde::Deserialize;

use super::marks::{ANNOTATION, DELETION_POLICY, LABEL};
use super::object::{Parts, Spec, Status};
use super::{AccessEntry, FINALIZER, Settings};
use crate::model::{DecodeError, Meta, Object, Resource, or_default};

pub const ACCESS_ENTRY: Resource = Resource::new("eks.services.k8s.aws", "v1alpha1", "AccessEntry", "accessentries");

pub type StoredEntry = Object<AccessEntry>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    metadata: Deletion,
    #[serde(deserialize_with = "or_default")]
    spec: Spec,
    #[serde(deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Deletion {
    deletion_timestamp: Option<String>,
}

pub fn decode(settings: &Settings, json: &str) -> Result<StoredEntry, DecodeError> {
    let meta = Meta::keeping(json, DELETION_POLICY)?;
    let Outline { metadata, spec, status } = serde_json::from_str(json)?;
    let parts = Parts {
        namespace: &meta.namespace,
        name: &meta.name,
        has_label: meta.label(LABEL).is_some(),
        marks: meta.annotation(ANNOTATION),
        deletion_policy: meta.annotation(DELETION_POLICY),
        has_finalizer: meta.finalizers.iter().any(|finalizer| finalizer == FINALIZER),
        deleted_at: metadata.deletion_timestamp.map(|time| time.parse().unwrap_or_default()),
        spec,
        status,
    };
    let body = AccessEntry::read(parts, settings);
    Ok(Object { meta: meta.into_bare(), body })
}

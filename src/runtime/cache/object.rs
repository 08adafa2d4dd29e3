//! Objects as we keep them: a few fields of metadata, and a body that holds only what is read.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::runtime::client::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Resource {
    pub const CONFIG_MAP: Self = Self::new("", "v1", "ConfigMap", "configmaps");
    pub const SECRET: Self = Self::new("", "v1", "Secret", "secrets");

    pub const fn new(group: &'static str, version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { group, version, kind, plural }
    }

    pub fn api_version(&self) -> String {
        match self.group {
            "" => self.version.into(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// As kubectl spells it, which is also the name of its CRD.
    pub fn name(&self) -> String {
        format!("{}.{}", self.plural, self.group).trim_end_matches('.').into()
    }

    /// An empty namespace is all of them, or the cluster scope.
    pub fn collection(&self, namespace: &str) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        match namespace {
            "" => format!("/{root}/{}/{}", self.api_version(), self.plural),
            _ => format!("/{root}/{}/namespaces/{namespace}/{}", self.api_version(), self.plural),
        }
    }

    pub fn path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{name}", self.collection(namespace))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    /// RFC 3339 in UTC, so it sorts as text.
    pub creation_timestamp: String,
    pub deletion_timestamp: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<Owner>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

impl Owner {
    /// Versions come and go, so only group and kind count.
    pub fn is(&self, resource: &Resource) -> bool {
        self.kind == resource.kind && self.api_version.split('/').next() == Some(resource.group)
    }
}

impl Meta {
    pub fn of(json: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Envelope {
            metadata: Meta,
        }
        Ok(serde_json::from_str::<Envelope>(json)?.metadata)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// Sorts older objects first. Creation times are whole seconds, so names break ties.
    pub fn seniority(&self) -> (&str, &str) {
        (&self.creation_timestamp, &self.name)
    }

    /// Versions of one resource are increasing numbers on every etcd-backed API server.
    pub fn revision(&self) -> u128 {
        self.resource_version.parse().unwrap_or(0)
    }
}

/// The part of an object, apart from metadata, that a controller reads.
pub trait Body: DeserializeOwned + PartialEq + 'static {}
impl<T: DeserializeOwned + PartialEq + 'static> Body for T {}

/// For objects of which only metadata is read.
#[derive(Debug, Default, Deserialize, PartialEq)]
pub struct Nothing {}

#[derive(Debug)]
pub struct Object<B> {
    pub meta: Meta,
    pub body: B,
}

impl<B: Body> Object<B> {
    pub fn decode(json: &str) -> Result<Self, Error> {
        Ok(Self { meta: Meta::of(json)?, body: serde_json::from_str(json)? })
    }
}

#[cfg(test)]
impl<B: Body> Object<B> {
    pub fn from_json(value: serde_json::Value) -> Self {
        Self::decode(&value.to_string()).unwrap()
    }
}

/// A field that may have been stored under another schema. Its error stays with its own object.
#[derive(Clone, Debug, PartialEq)]
pub struct Lenient<T>(pub Result<T, String>);

impl<T> Default for Lenient<T> {
    fn default() -> Self {
        Self(Err("it is missing".into()))
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        Ok(Self(serde_json::from_str(raw.get()).map_err(|e| e.to_string())))
    }
}

/// For `deserialize_with`: what cannot be decoded counts as absent.
pub fn or_default<'de, T: DeserializeOwned + Default, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    Ok(Lenient::deserialize(deserializer)?.0.unwrap_or_default())
}

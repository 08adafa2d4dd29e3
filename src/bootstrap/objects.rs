//! What is read of Cluster API's kinds, and of the Secrets and ConfigMaps that hold scripts.

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::script::{self, Summary};
use crate::model::{Document, Resource, fingerprint, skimmed};

pub const CLUSTER: Resource = Resource::new("cluster.x-k8s.io", "v1beta2", "Cluster", "clusters");
pub const MACHINE: Resource = Resource { kind: "Machine", plural: "machines", ..CLUSTER };
pub const POOL: Resource = Resource { kind: "MachinePool", plural: "machinepools", ..CLUSTER };
pub const OLDER_VERSION: &str = "v1beta1";
/// Of the labels and annotations that Cluster API puts on our objects.
pub const CLUSTER_API_PREFIX: &str = "cluster.x-k8s.io/";
pub const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";
/// Where Cluster API reads a bootstrap Secret's script, and a kubeconfig.
pub const OUTPUT_KEY: &str = "value";

/// A Machine or a MachinePool.
#[derive(Debug, Default, PartialEq, Deserialize)]
pub struct Member {
    #[serde(default, deserialize_with = "skimmed")]
    pub spec: MemberSpec,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MemberSpec {
    pub cluster_name: String,
    bootstrap: Bootstrap,
    /// A pool has a Machine's fields here.
    template: Option<Box<Member>>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Bootstrap {
    data_secret_name: Option<String>,
}

impl Member {
    pub fn has_taken_data(&self) -> bool {
        self.spec.template.as_deref().unwrap_or(self).spec.bootstrap.data_secret_name.is_some()
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Cluster {
    #[serde(deserialize_with = "skimmed")]
    spec: ClusterSpec,
    #[serde(deserialize_with = "skimmed")]
    status: ClusterStatus,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct ClusterSpec {
    paused: bool,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterStatus {
    infrastructure_ready: bool,
    initialization: Provisioning,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Provisioning {
    infrastructure_provisioned: bool,
}

impl Cluster {
    pub fn is_paused(&self) -> bool {
        self.spec.paused
    }

    /// Under either contract.
    pub fn has_infrastructure(&self) -> bool {
        self.status.infrastructure_ready || self.status.initialization.infrastructure_provisioned
    }
}

pub struct Script {
    pub bytes: ByteString,
    pub summary: Summary,
}

impl Script {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { summary: Summary::of(&bytes), bytes: ByteString(bytes) }
    }
}

/// The data of a Secret or ConfigMap, still as JSON.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawData<'a> {
    #[serde(borrow)]
    data: Option<&'a RawValue>,
    binary_data: Option<&'a RawValue>,
}

fn entry<T: DeserializeOwned>(map: Option<&RawValue>, key: &str) -> Option<T> {
    serde_json::from_str::<Document>(map?.get()).ok()?.get(&[key])
}

/// The bytes under `key` in the JSON of a Secret or ConfigMap.
pub fn value(resource: &Resource, json: &str, key: &str) -> serde_json::Result<Option<Vec<u8>>> {
    let RawData { data, binary_data } = serde_json::from_str(json)?;
    let encoded = |map| entry::<ByteString>(map, key).map(|bytes| bytes.0);
    Ok(match *resource {
        Resource::SECRET => encoded(data),
        _ => entry(data, key).map(String::into_bytes).or_else(|| encoded(binary_data)),
    })
}

/// A labelled Secret or ConfigMap. Only enough is kept to tell when its data changes.
#[derive(PartialEq, Deserialize)]
#[serde(from = "RawData<'de>")]
pub struct Source {
    pub fingerprint: u64,
}

impl From<RawData<'_>> for Source {
    fn from(raw: RawData) -> Self {
        Self { fingerprint: fingerprint([raw.data, raw.binary_data].map(|map| map.map(RawValue::get))) }
    }
}

/// A bootstrap Secret.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "RawData<'de>")]
pub struct Output {
    /// Of its script, if it has one.
    pub digest: Option<String>,
}

impl From<RawData<'_>> for Output {
    fn from(raw: RawData) -> Self {
        Self { digest: entry::<ByteString>(raw.data, OUTPUT_KEY).map(|bytes| script::digest(&bytes.0)) }
    }
}

/// A Secret that may hold a Cluster's kubeconfig, of which nothing is kept.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "RawData<'de>")]
pub struct Kubeconfig {
    pub has_value: bool,
}

impl From<RawData<'_>> for Kubeconfig {
    fn from(raw: RawData) -> Self {
        Self { has_value: entry::<String>(raw.data, OUTPUT_KEY).is_some_and(|value| !value.is_empty()) }
    }
}

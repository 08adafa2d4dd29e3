//! What is read of Cluster API's kinds, and of the Secrets and ConfigMaps that hold scripts.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use serde::Deserialize;

use super::script::Summary;
use crate::runtime::cache::object::{Resource, or_default};

pub const CLUSTER: Resource = Resource::new("cluster.x-k8s.io", "v1beta2", "Cluster", "clusters");
pub const MACHINE: Resource = Resource { kind: "Machine", plural: "machines", ..CLUSTER };
pub const POOL: Resource = Resource { kind: "MachinePool", plural: "machinepools", ..CLUSTER };
pub const OLDER_VERSION: &str = "v1beta1";

/// A Machine or a MachinePool.
#[derive(Debug, Default, PartialEq, Deserialize)]
pub struct Member {
    #[serde(default, deserialize_with = "or_default")]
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
    #[serde(deserialize_with = "or_default")]
    spec: ClusterSpec,
    #[serde(deserialize_with = "or_default")]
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

/// A script, read once as it arrives.
#[derive(PartialEq, Deserialize)]
#[serde(from = "ByteString")]
pub struct Script {
    pub bytes: ByteString,
    pub summary: Summary,
}

impl From<ByteString> for Script {
    fn from(bytes: ByteString) -> Self {
        Self { summary: Summary::of(&bytes.0), bytes }
    }
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct SourceSecret {
    pub data: BTreeMap<String, Script>,
}

#[derive(PartialEq, Deserialize)]
#[serde(from = "StoredMap")]
pub struct SourceMap {
    pub data: BTreeMap<String, Script>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredMap {
    data: BTreeMap<String, String>,
    binary_data: BTreeMap<String, Script>,
}

impl From<StoredMap> for SourceMap {
    fn from(StoredMap { data, mut binary_data }: StoredMap) -> Self {
        binary_data.extend(data.into_iter().map(|(key, text)| (key, ByteString(text.into_bytes()).into())));
        Self { data: binary_data }
    }
}

/// A bootstrap Secret. There is one for each Machine, so its bytes are not kept.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "SourceSecret")]
pub struct Output {
    pub served: Option<Summary>,
}

impl From<SourceSecret> for Output {
    fn from(mut secret: SourceSecret) -> Self {
        Self { served: secret.data.remove("value").map(|script| script.summary) }
    }
}

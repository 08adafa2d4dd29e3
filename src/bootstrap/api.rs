//! kOps' `KopsConfig` and `KopsConfigTemplate`, with a spec and a status of both contracts.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Custom, Object, Resource, Spec, Status};

pub const CONFIG: Resource = Resource::new("bootstrap.cluster.x-k8s.io", "v1beta1", "KopsConfig", "kopsconfigs");

pub type StoredConfig = Object<Custom<ConfigSpec, ConfigFields>>;

impl Spec for ConfigSpec {}

/// Which of kOps' scripts to serve, and what it must be.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "bootstrap.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "KopsConfig",
    doc = "Bootstrap data for one Machine or MachinePool.",
    namespaced,
    status = "Status<ConfigFields>",
    category = "cluster-api",
    label("cluster.x-k8s.io/v1beta1", "v1beta1"),
    label("cluster.x-k8s.io/v1beta2", "v1beta1"),
    label("clusterctl.cluster.x-k8s.io", ""),
    printcolumn = r#"{"name":"Group","type":"string","jsonPath":".status.instanceGroup"}"#,
    printcolumn = r#"{"name":"Up To Date","type":"string","jsonPath":".status.conditions[?(@.type==\"UpToDate\")].status"}"#
)]
pub struct ConfigSpec {
    /// Absent means the key `value` of the Secret `CLUSTER-kops-user-data`.
    pub user_data_from: Option<UserDataFrom>,
    /// Refuse a script made for another kOps cluster.
    pub expected_cluster_name: Option<String>,
    /// Refuse a script made for another instance group.
    pub expected_instance_group: Option<String>,
    /// Refuse a larger script. Absent means 16384, which is EC2's limit.
    #[schemars(range(min = 1, max = 1_048_576))]
    pub max_size_bytes: Option<i32>,
}

/// A source in the same namespace, labelled `gitops-runtime.io/kops-user-data: "true"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.secretKeyRef) != has(self.configMapKeyRef)",
    "message": "set exactly one of secretKeyRef and configMapKeyRef"
}]))]
pub struct UserDataFrom {
    /// The Secret that holds the script.
    pub secret_key_ref: Option<KeyRef>,
    /// The ConfigMap that holds the script.
    pub config_map_key_ref: Option<KeyRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeyRef {
    /// The name of the Secret or ConfigMap.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key that the script is under.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigFields {
    /// The bootstrap data exists (contract v1beta1).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready: Option<bool>,
    /// What contract v1beta2 reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initialization: Option<Initialization>,
    /// The Secret that holds the bootstrap data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_secret_name: Option<String>,
    /// The kOps cluster of the script being served.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_name: Option<String>,
    /// The kOps instance group of the script being served.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_group: Option<String>,
    /// The node configuration that the script insists on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodeup_config_hash: Option<String>,
    /// The SHA-256 of the script.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_data_digest: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Initialization {
    /// The bootstrap data exists (contract v1beta2).
    pub data_secret_created: Option<bool>,
}

/// Cluster API copies this for each Machine.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "bootstrap.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "KopsConfigTemplate",
    doc = "The KopsConfig that each Machine of a MachineDeployment gets.",
    namespaced,
    category = "cluster-api",
    label("cluster.x-k8s.io/v1beta1", "v1beta1"),
    label("cluster.x-k8s.io/v1beta2", "v1beta1"),
    label("clusterctl.cluster.x-k8s.io", "")
)]
pub struct TemplateSpec {
    /// What each KopsConfig is made from.
    template: Template,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Template {
    /// The labels and annotations of each KopsConfig.
    metadata: Option<TemplateMetadata>,
    spec: Option<ConfigSpec>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct TemplateMetadata {
    /// Labels for each KopsConfig.
    labels: Option<BTreeMap<String, String>>,
    /// Annotations for each KopsConfig.
    annotations: Option<BTreeMap<String, String>>,
}

//! kOps' `KopsControlPlane`, with a status of both contracts.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Custom, Object, Resource, Spec, Status};

pub const CONTROL_PLANE: Resource =
    Resource::new("controlplane.cluster.x-k8s.io", "v1beta1", "KopsControlPlane", "kopscontrolplanes");

pub type ControlPlaneBody = Custom<ControlPlaneSpec, ControlPlaneFields>;
pub type StoredControlPlane = Object<ControlPlaneBody>;

// kOps' short name, kcp, is left out: KubeadmControlPlane has it, and the later CRD would not be served.
/// Empty, since kOps manages the control plane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "controlplane.cluster.x-k8s.io",
    version = "v1beta1",
    kind = "KopsControlPlane",
    doc = "Tells Cluster API that kOps manages a Cluster's control plane.",
    namespaced,
    status = "Status<ControlPlaneFields>",
    category = "cluster-api",
    label("cluster.x-k8s.io/v1beta1", "v1beta1"),
    label("cluster.x-k8s.io/v1beta2", "v1beta1"),
    label("clusterctl.cluster.x-k8s.io", ""),
    printcolumn = r#"{"name":"Cluster","type":"string","jsonPath":".metadata.labels.cluster\\.x-k8s\\.io/cluster-name"}"#,
    printcolumn = r#"{"name":"Initialized","type":"boolean","jsonPath":".status.initialized"}"#
)]
pub struct ControlPlaneSpec {}

impl Spec for ControlPlaneSpec {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ControlPlaneFields {
    /// The control plane has been up (contract v1beta1). It never goes back to false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initialized: Option<bool>,
    /// Set together with initialized (contract v1beta1).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready: Option<bool>,
    /// The control plane has no Machines. Cluster API drains a worker only if it is told so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_managed_control_plane: Option<bool>,
    /// What contract v1beta2 reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initialization: Option<ControlPlaneInitialization>,
    /// Written by kOps' own controller, and kept as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_endpoints: Option<Vec<SystemEndpoint>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ControlPlaneInitialization {
    /// The control plane has been up. It never goes back to false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub control_plane_initialized: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SystemEndpoint {
    /// kube-apiserver or kops-controller.
    r#type: String,
    /// A host name or address.
    endpoint: String,
    /// internal or external.
    scope: String,
}

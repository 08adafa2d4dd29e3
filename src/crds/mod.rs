//! The CRDs of our kinds.

mod field_limits;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

use crate::access::mapping::IAMIdentityMapping;
use crate::bootstrap::api::{KopsConfig, KopsConfigTemplate};
use crate::bootstrap::control_plane::api::KopsControlPlane;
use crate::sources::RestrictedGitSource;
use crate::vendors::api::{Subprocessor, Vendor};

/// Each gate's CRDs, from which the chart's are generated. The operator links none of this.
pub fn all() -> [(&'static str, Vec<CustomResourceDefinition>); 4] {
    [
        ("GitSources", vec![RestrictedGitSource::crd()]),
        ("IdentityMappings", vec![IAMIdentityMapping::crd()]),
        ("Compliance", vec![Vendor::crd(), Subprocessor::crd()]),
        ("KopsBootstrap", vec![KopsConfig::crd(), KopsConfigTemplate::crd(), KopsControlPlane::crd()]),
    ]
    .map(|(gate, crds)| (gate, crds.into_iter().map(field_limits::limited).collect()))
}

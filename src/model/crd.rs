//! The CRD that an object was read under, which tells a deleted object from one that went with its CRD.

use super::{Meta, Resource};

pub const CRD: Resource =
    Resource::new("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions");
/// On an output: the UID of the CRD that its input was read under.
pub const UID_LABEL: &str = "gitops-runtime.io/crd-uid";

/// The CRD that a cache's objects were read under. Both fields are empty until it has been read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Crd {
    pub uid: String,
    pub created: String,
}

impl Crd {
    pub fn of(meta: &Meta) -> Self {
        Self { uid: meta.uid.clone(), created: meta.creation_timestamp.clone() }
    }

    /// The value of [`UID_LABEL`] for an output that is written now.
    pub fn label(&self) -> Option<&str> {
        Some(self.uid.as_str()).filter(|uid| !uid.is_empty())
    }

    /// Whether the output's input is, or was, an object of this CRD and not of an earlier one.
    pub fn covers(&self, output: &Meta) -> bool {
        output.label(UID_LABEL).map_or(self.created <= output.creation_timestamp, |uid| uid == self.uid)
    }
}

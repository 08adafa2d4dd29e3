//! The kinds of object that the plugin reads.

use strum::VariantArray;

use crate::access::entries::ACCESS_ENTRY;
use crate::access::mapping::MAPPING;
use crate::model::Resource;
use crate::sources::{APPLICATION, PROJECT, SOURCE};
use crate::vendors::api::{SUBPROCESSOR, VENDOR};

const DEPLOYMENT: Resource = Resource::new("apps", "v1", "Deployment", "deployments");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, VariantArray)]
pub enum Kind {
    Mapping,
    /// Of all ConfigMaps, only `kube-system/aws-auth`.
    AwsAuth,
    /// Of all ConfigMaps, only the operator's ledger.
    Ledger,
    AccessEntry,
    Source,
    Project,
    Application,
    Vendor,
    Subprocessor,
    /// Of all Deployments, only the operator's.
    Deployment,
}

impl Kind {
    /// The kinds that the chart defines.
    pub const OURS: [Self; 4] = [Self::Mapping, Self::Source, Self::Vendor, Self::Subprocessor];

    pub fn resource(self) -> Resource {
        match self {
            Self::Mapping => MAPPING,
            Self::AwsAuth | Self::Ledger => Resource::CONFIG_MAP,
            Self::AccessEntry => ACCESS_ENTRY,
            Self::Source => SOURCE,
            Self::Project => PROJECT,
            Self::Application => APPLICATION,
            Self::Vendor => VENDOR,
            Self::Subprocessor => SUBPROCESSOR,
            Self::Deployment => DEPLOYMENT,
        }
    }

    pub fn name(self) -> &'static str {
        self.resource().kind
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Mapping | Self::Vendor | Self::Subprocessor)
    }

    /// Whether it tells a controller what to do. The others are what a controller finds, or writes.
    pub fn is_input(self) -> bool {
        matches!(self, Self::Mapping | Self::Source | Self::Vendor)
    }
}

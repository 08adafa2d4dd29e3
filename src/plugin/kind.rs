//! The kinds of object that the plugin reads.

use strum::VariantArray;

use crate::access::entries::ACCESS_ENTRY;
use crate::access::mapping::MAPPING;
use crate::model::Resource;
use crate::rbac;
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
    ClusterRole,
    ClusterRoleBinding,
    Role,
    RoleBinding,
}

impl Kind {
    /// The kinds that the chart defines.
    pub const OURS: [Self; 4] = [Self::Mapping, Self::Source, Self::Vendor, Self::Subprocessor];

    pub const RBAC: [Self; 4] = [Self::ClusterRole, Self::ClusterRoleBinding, Self::Role, Self::RoleBinding];
    /// One of these that names no namespace goes to that of `--namespace`, or to `default`.
    pub const PLACED_BY_KUBECTL: [Self; 4] = [Self::Deployment, Self::AccessEntry, Self::Role, Self::RoleBinding];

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
            Self::ClusterRole => rbac::CLUSTER_ROLE,
            Self::ClusterRoleBinding => rbac::CLUSTER_ROLE_BINDING,
            Self::Role => rbac::ROLE,
            Self::RoleBinding => rbac::ROLE_BINDING,
        }
    }

    pub fn name(self) -> &'static str {
        self.resource().kind
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(
            self,
            Self::Mapping | Self::Vendor | Self::Subprocessor | Self::ClusterRole | Self::ClusterRoleBinding
        )
    }

    /// Whether an object of it can give anyone access, aws-auth aside.
    pub fn gives_access(self) -> bool {
        matches!(self, Self::Mapping | Self::AccessEntry | Self::Source) || self.is_rbac()
    }

    pub fn is_rbac(self) -> bool {
        Self::RBAC.contains(&self)
    }

    /// Whether it tells a controller what to do. The others are what a controller finds, or writes.
    pub fn is_input(self) -> bool {
        matches!(self, Self::Mapping | Self::Source | Self::Vendor)
    }
}

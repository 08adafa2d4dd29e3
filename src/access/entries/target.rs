//! An access entry as we ask for it, and what it amounts to as a line.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantArray};

use crate::access::grant::Grant;
use crate::rbac::MASTERS;
use crate::rbac::access_policies;

const AUTO_MODE_POLICY: &str = "AmazonEKSAutoNodePolicy";
const NODE_GROUPS: [&str; 2] = ["system:bootstrappers", "system:nodes"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, EnumString, IntoStaticStr, VariantArray)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", ascii_case_insensitive)]
pub enum EntryType {
    #[default]
    Standard,
    Ec2Linux,
    Ec2Windows,
    FargateLinux,
    HybridLinux,
    Ec2,
}

impl EntryType {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// The line that an entry of this type replaces. None for people and programs.
    pub fn node_grant(self) -> Option<Grant> {
        const BY_DNS_NAME: &str = "system:node:{{EC2PrivateDNSName}}";
        const BY_SESSION: &str = "system:node:{{SessionName}}";
        let (username, extra_group) = match self {
            Self::Standard => return None,
            Self::Ec2Linux => (BY_DNS_NAME, None),
            Self::Ec2Windows => (BY_DNS_NAME, Some("eks:kube-proxy-windows")),
            Self::FargateLinux => (BY_SESSION, Some("system:node-proxier")),
            Self::HybridLinux | Self::Ec2 => (BY_SESSION, None),
        };
        Some(Grant::new(username, NODE_GROUPS.into_iter().chain(extra_group)))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// With its path.
    pub arn: String,
    pub entry_type: EntryType,
    /// What the mapping asks for.
    pub grant: Grant,
}

impl Target {
    /// None for a node, whose name EKS sets.
    pub fn username(&self) -> Option<&str> {
        (self.entry_type == EntryType::Standard).then(|| self.grant.username())
    }

    /// Sorted, and each once. None for a node, whose groups EKS sets.
    pub fn groups(&self) -> Option<Vec<&str>> {
        self.username()?;
        let mut groups: Vec<_> = self.grant.groups().filter(|group| *group != MASTERS).collect();
        groups.sort();
        groups.dedup();
        Some(groups)
    }

    /// The ARN of its access policy, which has cluster scope.
    pub fn policy(&self) -> Option<String> {
        let name = match self.entry_type {
            EntryType::Ec2 => AUTO_MODE_POLICY,
            _ if self.grant.is_admin() => access_policies::CLUSTER_ADMIN,
            _ => return None,
        };
        let partition = self.arn.split(':').nth(1)?;
        Some(format!("arn:{partition}:eks::aws:cluster-access-policy/{name}"))
    }
}

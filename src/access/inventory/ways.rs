//! The rights that lead to more. `docs/who-can-do-what.md` lists them in words.

use crate::access::entries::ACCESS_ENTRY;
use crate::access::mapping::MAPPING;
use crate::rbac::{GROUP as RBAC, Rule};

/// Any of the verbs, on any of the resources.
#[derive(Clone, Copy)]
pub struct Right {
    verbs: &'static [&'static str],
    group: &'static str,
    resources: &'static [&'static str],
}

/// The objects that a role has a right on.
#[derive(Clone, PartialEq)]
pub enum Objects {
    All,
    Named(Vec<String>),
}

impl Objects {
    pub fn has(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Named(names) => names.iter().any(|own| own == name),
        }
    }
}

impl Right {
    const fn new(verbs: &'static [&str], group: &'static str, resources: &'static [&str]) -> Self {
        Self { verbs, group, resources }
    }

    /// None if no rule gives it.
    pub fn given_by(self, rules: &[Rule]) -> Option<Objects> {
        let is_on = |rule: &Rule, resource| self.verbs.iter().any(|verb| rule.allows_some(verb, self.group, resource));
        let mut names = Vec::new();
        for rule in rules.iter().filter(|rule| self.resources.iter().any(|resource| is_on(rule, resource))) {
            if rule.resource_names.is_empty() {
                return Some(Objects::All);
            }
            names.extend(rule.resource_names.iter().cloned());
        }
        (!names.is_empty()).then_some(Objects::Named(names))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Leads {
    /// If it is held in the whole cluster, on any object.
    ToAdmin,
    /// The same, but only on all objects.
    ToAdminOnAll,
    /// If it is held on one of these, in the whole cluster.
    ToAdminOn(&'static [&'static str]),
    ThroughAnEntry,
    ThroughAwsAuth,
    ThroughAMapping,
    ToEveryAccountThere,
    /// Only if it is held on all objects, since we cannot see what a named one holds.
    ToEveryAccountsToken,
    ToThatAccount,
    ToThatUser,
    ToThatGroup,
    /// The bound role, or any rules at all, in the scope that the second right is held in.
    ToThatClusterRole,
    ToThatRole,
    ToAnyRules,
}

pub struct Way {
    /// Follows "it may".
    pub words: &'static str,
    pub right: Right,
    pub leads: Leads,
    /// It works only together with these.
    pub needs: &'static [Right],
    /// Whether `needs` count only where they are held in the whole cluster.
    pub needs_the_cluster: bool,
}

const WRITE: &[&str] = &["create", "update", "patch"];
const EDIT: &[&str] = &["update", "patch"];
const IMPERSONATE: &[&str] = &["impersonate"];
const CERTIFICATES: &str = "certificates.k8s.io";
const CLIENT_SIGNERS: &[&str] = &["kubernetes.io/kube-apiserver-client", "kubernetes.io/*"];
const WEBHOOKS: &[&str] = &["mutatingwebhookconfigurations", "validatingwebhookconfigurations"];
const WORKLOADS: &[&str] = &["daemonsets", "deployments", "replicasets", "statefulsets"];
pub const RUN_PODS: &str = "run Pods";

const fn way(words: &'static str, right: Right, leads: Leads) -> Way {
    Way { words, right, leads, needs: &[], needs_the_cluster: false }
}

impl Way {
    const fn with(self, needs: &'static [Right]) -> Self {
        Self { needs, ..self }
    }

    const fn with_cluster_wide(self, needs: &'static [Right]) -> Self {
        Self { needs, needs_the_cluster: true, ..self }
    }
}

/// The most direct comes first.
pub static WAYS: [Way; 23] = [
    way("bind ClusterRoles", Right::new(&["bind"], RBAC, &["clusterroles"]), Leads::ToThatClusterRole)
        .with_cluster_wide(&[Right::new(WRITE, RBAC, &["clusterrolebindings"])]),
    way("escalate ClusterRoles", Right::new(&["escalate"], RBAC, &["clusterroles"]), Leads::ToAdmin)
        .with_cluster_wide(&[Right::new(WRITE, RBAC, &["clusterroles"])]),
    way("impersonate groups", Right::new(IMPERSONATE, "", &["groups"]), Leads::ToThatGroup).with(&[Right::new(
        IMPERSONATE,
        "",
        &["users", "serviceaccounts"],
    )]),
    way("impersonate users", Right::new(IMPERSONATE, "", &["users"]), Leads::ToThatUser),
    way("write aws-auth", Right::new(WRITE, "", &["configmaps"]), Leads::ThroughAwsAuth),
    way("write IAMIdentityMappings", Right::new(WRITE, MAPPING.group, &[MAPPING.plural]), Leads::ThroughAMapping),
    way("write AccessEntries", Right::new(WRITE, ACCESS_ENTRY.group, &[ACCESS_ENTRY.plural]), Leads::ThroughAnEntry),
    way(
        "approve client certificates",
        Right::new(&["approve"], CERTIFICATES, &["signers"]),
        Leads::ToAdminOn(CLIENT_SIGNERS),
    )
    .with_cluster_wide(&[
        Right::new(&["create"], CERTIFICATES, &["certificatesigningrequests"]),
        Right::new(EDIT, CERTIFICATES, &["certificatesigningrequests/approval"]),
    ]),
    way("impersonate ServiceAccounts", Right::new(IMPERSONATE, "", &["serviceaccounts"]), Leads::ToThatAccount),
    way("create tokens", Right::new(&["create"], "", &["serviceaccounts/token"]), Leads::ToThatAccount),
    way(RUN_PODS, Right::new(WRITE, "", &["pods", "replicationcontrollers"]), Leads::ToEveryAccountThere),
    way(RUN_PODS, Right::new(WRITE, "apps", WORKLOADS), Leads::ToEveryAccountThere),
    way(RUN_PODS, Right::new(WRITE, "batch", &["cronjobs", "jobs"]), Leads::ToEveryAccountThere),
    way(
        "run commands in Pods",
        Right::new(&["create", "get"], "", &["pods/exec", "pods/attach"]),
        Leads::ToEveryAccountThere,
    ),
    way("run commands in Pods", Right::new(EDIT, "", &["pods/ephemeralcontainers"]), Leads::ToEveryAccountThere),
    way("read Secrets", Right::new(&["get", "list", "watch"], "", &["secrets"]), Leads::ToEveryAccountsToken),
    way("bind ClusterRoles", Right::new(&["bind"], RBAC, &["clusterroles"]), Leads::ToThatClusterRole)
        .with(&[Right::new(WRITE, RBAC, &["rolebindings"])]),
    way("bind Roles", Right::new(&["bind"], RBAC, &["roles"]), Leads::ToThatRole).with(&[Right::new(
        WRITE,
        RBAC,
        &["rolebindings"],
    )]),
    way("escalate Roles", Right::new(&["escalate"], RBAC, &["roles"]), Leads::ToAnyRules).with(&[Right::new(
        WRITE,
        RBAC,
        &["roles"],
    )]),
    way("write admission webhooks", Right::new(WRITE, "admissionregistration.k8s.io", WEBHOOKS), Leads::ToAdmin),
    way("run commands in a node's Pods", Right::new(&["create", "get"], "", &["nodes/proxy"]), Leads::ToAdmin),
    way("mount a node's files", Right::new(&["create"], "", &["persistentvolumes"]), Leads::ToAdminOnAll),
    way("relabel every Namespace", Right::new(EDIT, "", &["namespaces"]), Leads::ToAdminOnAll),
];

/// For [`Leads::ThroughAwsAuth`]: creating a ConfigMap helps only someone who can also delete the one that is there.
pub const EDIT_CONFIG_MAPS: Right = Right::new(EDIT, "", &["configmaps"]);
pub const DELETE_CONFIG_MAPS: Right = Right::new(&["delete", "deletecollection"], "", &["configmaps"]);

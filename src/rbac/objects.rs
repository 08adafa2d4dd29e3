//! Roles and bindings as they are written, and what the API server refuses in them.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use super::{Name, RoleId, RoleKind, Rule};
use crate::model::{Resource, is_dns_subdomain};

pub const GROUP: &str = "rbac.authorization.k8s.io";
pub const CLUSTER_ROLE: Resource = Resource::new(GROUP, "v1", "ClusterRole", "clusterroles");
pub const CLUSTER_ROLE_BINDING: Resource = Resource::new(GROUP, "v1", "ClusterRoleBinding", "clusterrolebindings");
pub const ROLE: Resource = Resource::new(GROUP, "v1", "Role", "roles");
pub const ROLE_BINDING: Resource = Resource::new(GROUP, "v1", "RoleBinding", "rolebindings");

/// Each by its namespace and name. The namespace is empty for the two cluster-wide kinds.
#[derive(Clone, Default)]
pub struct Objects {
    pub roles: BTreeMap<RoleId, Role>,
    pub bindings: BTreeMap<(String, String), Binding>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Role {
    pub(super) metadata: Labelled,
    #[serde(deserialize_with = "or_empty")]
    pub(super) rules: Vec<Rule>,
    pub(super) aggregation_rule: Option<Aggregation>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Labelled {
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Aggregation {
    pub cluster_role_selectors: Vec<Selector>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Selector {
    pub match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Expression>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Expression {
    key: String,
    operator: String,
    values: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Binding {
    role_ref: Reference,
    #[serde(deserialize_with = "or_empty")]
    subjects: Vec<Reference>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reference {
    api_group: String,
    kind: String,
    namespace: String,
    name: String,
}

/// The server prints an empty list of rules as null.
fn or_empty<'de, T: Deserialize<'de>, D: Deserializer<'de>>(list: D) -> Result<Vec<T>, D::Error> {
    Ok(Option::deserialize(list)?.unwrap_or_default())
}

impl Role {
    /// Why the API server would not store it.
    pub fn flaw(&self, is_namespaced: bool) -> Option<String> {
        let of_rule = |(index, rule): (usize, &Rule)| Some(format!("rules[{index}] {}", rule.flaw(is_namespaced)?));
        let of_aggregation = || self.aggregation_rule.as_ref()?.flaw().map(|flaw| format!("aggregationRule {flaw}"));
        self.rules.iter().enumerate().find_map(of_rule).or_else(of_aggregation)
    }
}

impl Aggregation {
    fn flaw(&self) -> Option<&'static str> {
        let selectors = &self.cluster_role_selectors;
        let mut expressions = selectors.iter().flat_map(|selector| &selector.match_expressions);
        let is_valid = |Expression { operator, values, .. }: &Expression| match operator.as_str() {
            "In" | "NotIn" => !values.is_empty(),
            "Exists" | "DoesNotExist" => values.is_empty(),
            _ => false,
        };
        if selectors.is_empty() {
            return Some("needs clusterRoleSelectors");
        }
        (!expressions.all(is_valid)).then_some("needs In or NotIn with values, or Exists or DoesNotExist with none")
    }
}

impl Selector {
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        let holds = |Expression { key, operator, values }: &Expression| {
            let value = labels.get(key);
            match operator.as_str() {
                "In" => value.is_some_and(|value| values.contains(value)),
                "NotIn" => value.is_none_or(|value| !values.contains(value)),
                "Exists" => value.is_some(),
                _ => value.is_none(),
            }
        };
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(holds)
    }
}

impl Binding {
    /// `namespace` is the binding's own.
    pub fn role(&self, namespace: &str) -> RoleId {
        match self.role_ref.kind == ROLE.kind {
            true => RoleId::new(RoleKind::Role, namespace, &self.role_ref.name),
            false => RoleId::of_cluster(&self.role_ref.name),
        }
    }

    pub fn names(&self, namespace: &str) -> impl Iterator<Item = Name> {
        self.subjects.iter().map(move |subject| match subject.kind.as_str() {
            "ServiceAccount" if subject.namespace.is_empty() => Name::of_account(namespace, &subject.name),
            "ServiceAccount" => Name::of_account(&subject.namespace, &subject.name),
            "Group" => Name::Group(subject.name.as_str().into()),
            _ => Name::User(subject.name.as_str().into()),
        })
    }

    /// Why the API server would not store it.
    pub fn flaw(&self, is_namespaced: bool) -> Option<String> {
        let of_subject = |(index, subject): (usize, &Reference)| {
            Some(format!("subjects[{index}] {}", subject.flaw_as_subject(is_namespaced)?))
        };
        let of_role = self.role_ref.flaw_as_role(is_namespaced).map(|flaw| format!("roleRef {flaw}"));
        of_role.or_else(|| self.subjects.iter().enumerate().find_map(of_subject))
    }
}

impl Reference {
    fn flaw_as_role(&self, is_namespaced: bool) -> Option<&'static str> {
        match self.kind.as_str() {
            _ if self.name.is_empty() => Some("needs a name"),
            _ if !self.is_in_rbacs_group() => Some("needs the apiGroup rbac.authorization.k8s.io"),
            "ClusterRole" => None,
            "Role" if is_namespaced => None,
            _ if is_namespaced => Some("needs the kind Role or ClusterRole"),
            _ => Some("needs the kind ClusterRole"),
        }
    }

    fn flaw_as_subject(&self, is_namespaced: bool) -> Option<&'static str> {
        match self.kind.as_str() {
            _ if self.name.is_empty() => Some("needs a name"),
            "User" | "Group" if self.is_in_rbacs_group() => None,
            "User" | "Group" => Some("needs the apiGroup rbac.authorization.k8s.io"),
            "ServiceAccount" if !self.api_group.is_empty() => Some("is a ServiceAccount, which has no apiGroup"),
            "ServiceAccount" if !is_dns_subdomain(&self.name) => Some("has a name that no ServiceAccount can have"),
            "ServiceAccount" if self.namespace.is_empty() && !is_namespaced => Some("needs a namespace"),
            "ServiceAccount" => None,
            _ => Some("needs the kind User, Group or ServiceAccount"),
        }
    }

    /// The server fills an empty one in.
    fn is_in_rbacs_group(&self) -> bool {
        ["", GROUP].contains(&self.api_group.as_str())
    }
}

//! One role, held in one place.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use strum::IntoStaticStr;

use super::{AUTHENTICATED, Defaults, Name, Request, Rule, SERVICE_ACCOUNTS};

/// None for a role that we cannot see, whose rights are unknown.
pub type Rules = Option<Rc<[Rule]>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr)]
pub enum RoleKind {
    ClusterRole,
    Role,
    AccessPolicy,
    /// A part of an access entry that is not known, and may bring any role.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RoleId {
    pub kind: RoleKind,
    /// Empty, except for a Role.
    pub namespace: Rc<str>,
    pub name: Rc<str>,
}

impl RoleId {
    pub fn new(kind: RoleKind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    pub fn of_cluster(name: &str) -> Self {
        Self::new(RoleKind::ClusterRole, "", name)
    }

    /// A ClusterRole if `namespace` is empty.
    pub fn of_object(namespace: &str, name: &str) -> Self {
        Self::new(if namespace.is_empty() { RoleKind::ClusterRole } else { RoleKind::Role }, namespace, name)
    }

    pub fn cluster_admin() -> Self {
        Self::of_cluster("cluster-admin")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Cluster,
    /// From an access policy, it may have `*` for any text.
    Namespace(Arc<str>),
}

impl Scope {
    /// The cluster if `namespace` is empty.
    pub fn of(namespace: &str) -> Self {
        if namespace.is_empty() { Self::Cluster } else { Self::Namespace(namespace.into()) }
    }

    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Cluster => None,
            Self::Namespace(name) => Some(name),
        }
    }

    pub fn is_a_pattern(&self) -> bool {
        self.namespace().is_some_and(|name| name.contains('*'))
    }

    pub fn covers(&self, other: &Self) -> bool {
        other.namespace().map_or(*self == Self::Cluster, |namespace| self.has(namespace))
    }

    pub fn has(&self, namespace: &str) -> bool {
        let Self::Namespace(pattern) = self else { return true };
        let mut parts = pattern.split('*');
        let Some(rest) = parts.next().and_then(|start| namespace.strip_prefix(start)) else { return false };
        let Some(end) = parts.next_back() else { return rest.is_empty() };
        let rest = parts.try_fold(rest, |rest, part| rest.split_once(part).map(|(_, after)| after));
        rest.is_some_and(|rest| rest.ends_with(end))
    }
}

/// Which role is held, where, and why.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Basis {
    pub scope: Scope,
    pub role: RoleId,
    /// In `scope`. None for an access policy, and for what the API server gives to `system:masters`.
    pub binding: Option<Rc<str>>,
    /// Whom it is given to. None for an access policy.
    pub name: Option<Name>,
}

impl Basis {
    /// Whether it comes from a binding that has the name of one of Kubernetes' own, or needs none.
    pub fn is_built_in(&self) -> bool {
        let is_default = |name: &Rc<str>| Defaults::get().has_binding(self.scope.namespace().unwrap_or_default(), name);
        self.name.is_some() && self.binding.as_ref().is_none_or(is_default)
    }

    /// What Kubernetes lets every user or every ServiceAccount do comes with any login, and needs no mention.
    pub fn is_for_everyone(&self) -> bool {
        let is_everyone =
            |name: &Name| matches!(name, Name::Group(group) if [AUTHENTICATED, SERVICE_ACCOUNTS].contains(&&**group));
        self.name.as_ref().is_some_and(is_everyone) && self.is_built_in()
    }
}

#[derive(Clone, Debug)]
pub struct Permit {
    pub basis: Basis,
    pub rules: Rules,
}

impl Permit {
    pub fn known_rules(&self) -> &[Rule] {
        self.rules.as_deref().unwrap_or_default()
    }

    /// If the request is made within its scope.
    pub fn allows(&self, request: &Request) -> bool {
        self.known_rules().iter().any(|rule| rule.allows(request))
    }

    pub fn allows_everything(&self) -> bool {
        self.known_rules().iter().any(Rule::allows_everything)
    }
}

/// Those of one name, or of one access policy.
#[derive(Default)]
pub struct Permits {
    by_scope: BTreeMap<Scope, Vec<Permit>>,
    patterns: Vec<Scope>,
}

impl Permits {
    pub fn insert(&mut self, permit: Permit) {
        let scope = &permit.basis.scope;
        if scope.is_a_pattern() && !self.by_scope.contains_key(scope) {
            self.patterns.push(scope.clone());
        }
        self.by_scope.entry(scope.clone()).or_default().push(permit);
    }

    pub fn is_empty(&self) -> bool {
        self.by_scope.is_empty()
    }

    /// Those of the whole cluster first.
    pub fn iter(&self) -> impl Iterator<Item = &Permit> {
        self.by_scope.values().flatten()
    }

    /// Those that count throughout `scope`.
    pub fn covering<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = &'a Permit> {
        let wider =
            [&Scope::Cluster].into_iter().chain(&self.patterns).filter(move |it| *it != scope && it.covers(scope));
        wider.chain([scope]).filter_map(|scope| self.by_scope.get(scope)).flatten()
    }
}

impl FromIterator<Permit> for Permits {
    fn from_iter<I: IntoIterator<Item = Permit>>(permits: I) -> Self {
        let mut all = Self::default();
        permits.into_iter().for_each(|permit| all.insert(permit));
        all
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("dev", "dev", true)]
    #[case("dev", "dev-a", false)]
    #[case("dev-*", "dev-", true)]
    #[case("dev-*", "dev-a-*", true)]
    #[case("dev-a-*", "dev-*", false)]
    #[case("*-a-*", "x-a-y", true)]
    #[case("a*a", "a", false)]
    #[case("*", "", false)]
    #[case("", "dev-*", true)]
    fn a_scope_covers_those_that_lie_within_it(#[case] wide: &str, #[case] narrow: &str, #[case] covers: bool) {
        assert_eq!(Scope::of(wide).covers(&Scope::of(narrow)), covers);
    }
}

//! Subjects, roles and ways to admin, as JSON has them and in words.

use serde::Serialize;

use crate::access::inventory::{Inventory, Route, Subject};
use crate::model::clip;
use crate::plugin::entries::NOT_KNOWN;
use crate::plugin::output::escape::word;
use crate::plugin::output::page::Line;
use crate::rbac::{Basis, CLUSTER_ROLE_BINDING, Name, ROLE_BINDING, RoleKind, Rule};

pub const PRINCIPAL: &str = "IAMPrincipal";
const MOST_RULES: usize = 5;
const LONGEST_RULE: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Named {
    pub kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

impl Named {
    pub fn new(kind: &'static str, name: &str) -> Self {
        Self { kind, namespace: None, name: name.into() }
    }

    pub fn of_name(name: &Name) -> Self {
        match name.account() {
            Some((namespace, account)) => Self { namespace: Some(namespace.into()), ..Self::new(name.kind(), account) },
            None => Self::new(name.kind(), name.text()),
        }
    }

    /// None for a principal that cannot log in there.
    pub fn of_subject(subject: &Subject, inventory: &Inventory) -> Option<Self> {
        match subject {
            Subject::Name(name) => Some(Self::of_name(name)),
            Subject::Principal(principal) => {
                inventory.logins_of(principal).next().map(|login| Self::new(PRINCIPAL, &login.arn))
            }
        }
    }

    pub fn full_name(&self) -> String {
        word(
            &self
                .namespace
                .as_ref()
                .map_or_else(|| self.name.clone(), |namespace| format!("{namespace}/{}", self.name)),
        )
    }

    /// An ARN needs no kind.
    pub fn words(&self) -> String {
        if self.kind == PRINCIPAL { self.full_name() } else { format!("{} {}", self.kind, self.full_name()) }
    }
}

/// A role that is held.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Held {
    /// None for the whole cluster.
    pub namespace: Option<String>,
    pub role: Named,
    pub binding: Option<Named>,
    pub bound_to: Option<Named>,
}

impl Held {
    pub fn of(Basis { scope, role, binding, name }: &Basis) -> Self {
        let binding_kind = if scope.namespace().is_some() { ROLE_BINDING.kind } else { CLUSTER_ROLE_BINDING.kind };
        Self {
            namespace: scope.namespace().map(String::from),
            role: Named::new(role.kind.into(), &role.name),
            binding: binding.as_ref().map(|name| Named::new(binding_kind, name)),
            bound_to: name.as_ref().map(Named::of_name),
        }
    }

    /// Whether it stands for a part of an entry that is not known.
    fn is_no_role(&self) -> bool {
        self.role.kind == <&str>::from(RoleKind::Unknown)
    }

    pub fn role_words(&self) -> String {
        if self.is_no_role() { format!("a value that is not known, its {}", self.role.name) } else { self.role.words() }
    }

    /// Such as `edit@payments`.
    pub fn in_short(&self) -> String {
        let role = if self.is_no_role() { NOT_KNOWN.into() } else { self.role.full_name() };
        self.namespace.as_ref().map_or(role.clone(), |namespace| format!("{role}@{}", word(namespace)))
    }

    pub fn through(&self) -> String {
        match (&self.binding, &self.bound_to) {
            (Some(binding), Some(name)) => format!("{} to {}", binding.words(), name.words()),
            (None, Some(name)) => name.words(),
            (_, None) => "its access entry".into(),
        }
    }

    /// Adds where it is held, and why.
    pub fn with_place(&self, line: Line) -> Line {
        let line = match &self.namespace {
            Some(namespace) => line.words(" in ").name(namespace),
            None if self.is_no_role() => line,
            None => line.words(" in the whole cluster"),
        };
        line.words(", through ").text(self.through())
    }
}

/// The first step on a way to admin.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub may: String,
    pub with: Option<Held>,
    pub acts_as: Option<Named>,
}

impl Step {
    pub fn of(Route { action, basis, acts_as }: &Route) -> Self {
        Self { may: action.clone(), with: basis.as_ref().map(Held::of), acts_as: acts_as.as_ref().map(Named::of_name) }
    }

    pub fn line(&self) -> Line {
        let mut line = Line::new("can become admin: it may ").text(&self.may);
        if let Some(name) = &self.acts_as {
            line = line.words(", and so act as ").text(name.words());
        }
        match &self.with {
            Some(held) => held.with_place(line.words(". It has ").text(held.role_words())),
            None => line,
        }
    }
}

/// Such as `get,list secrets; create deployments.apps`.
pub fn rules_words(rules: &[Rule]) -> String {
    let mut parts: Vec<_> = rules.iter().take(MOST_RULES).map(rule_words).collect();
    parts.extend((rules.len() > MOST_RULES).then(|| format!("and {} more rules", rules.len() - MOST_RULES)));
    parts.join("; ")
}

fn rule_words(Rule { verbs, api_groups, resources, resource_names, urls }: &Rule) -> String {
    let list = |texts: &[String]| texts.iter().take(LONGEST_RULE).map(|it| word(it)).collect::<Vec<_>>().join(",");
    let mut words = format!("{} {}{}", list(verbs), list(resources), list(urls));
    if api_groups.iter().any(|group| !group.is_empty()) {
        words += &format!(" of {}", list(api_groups));
    }
    if !resource_names.is_empty() {
        words += &format!(" named {}", list(resource_names));
    }
    if words.len() > LONGEST_RULE { format!("{}...", clip(&words, LONGEST_RULE)) } else { words }
}

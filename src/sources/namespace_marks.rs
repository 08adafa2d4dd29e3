//! The marks that put a source namespace under the chart's admission policy, and say what its team may do.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::marks::{self, DELETE_HOOKS, FORMAT};
use super::{Observed, PolicyRules};
use crate::model::{DecodeError, Meta, Object, clip, fingerprint};

/// The source's name. The policy selects namespaces by this label.
const SOURCE: &str = "gitops-runtime.io/source-namespace-of";
/// Where that source is.
const HOME: &str = "gitops-runtime.io/argocd-namespace";
const REPOSITORIES: &str = "gitops-runtime.io/repositories";
const CLUSTERS: &str = "gitops-runtime.io/clusters";

/// Most namespaces have no marks.
pub type Namespace = Object<Option<Box<Marks>>>;

#[derive(Debug, PartialEq)]
pub struct Marks {
    pub source: String,
    pub home: String,
    is_of_a_later_release: bool,
    /// The fingerprint of its [`PolicyRules`].
    rules: u64,
}

pub fn decode(json: &str) -> Result<Namespace, DecodeError> {
    let meta = Meta::of(json)?;
    let text = |key| meta.annotation(key).unwrap_or_default();
    let marks = meta.label(SOURCE).map(|source| Marks {
        source: source.into(),
        home: clip(text(HOME), 64).into(),
        is_of_a_later_release: meta.label(FORMAT.0).is_some_and(|format| format != FORMAT.1),
        rules: fingerprint(PolicyRules {
            repositories: text(REPOSITORIES).into(),
            clusters: text(CLUSTERS).into(),
            allows_delete_hooks: marks::allows_delete_hooks(&meta),
        }),
    });
    Ok(Object { body: marks.map(Box::new), meta: meta.into_bare() })
}

/// The name of its source, or nothing.
pub fn group(namespace: &Namespace) -> &str {
    namespace.body.as_ref().map_or("", |marks| &marks.source)
}

/// The part of a namespace's metadata that removes the marks.
fn removal() -> Value {
    let annotations = json!({HOME: null, REPOSITORIES: null, CLUSTERS: null, DELETE_HOOKS.0: null});
    json!({"labels": {SOURCE: null, FORMAT.0: null}, "annotations": annotations})
}

impl Observed<'_> {
    /// The part of a namespace's metadata that sets the marks.
    pub fn marking(&self, rules: &PolicyRules) -> Value {
        let annotations = json!({
            HOME: self.settings.argocd_namespace,
            REPOSITORIES: rules.repositories,
            CLUSTERS: rules.clusters,
            DELETE_HOOKS.0: if rules.allows_delete_hooks { DELETE_HOOKS.1 } else { "refused" },
        });
        json!({"labels": {SOURCE: self.name, FORMAT.0: FORMAT.1}, "annotations": annotations})
    }

    pub fn lacks_marks(&self, namespace: &Namespace, rules: &PolicyRules) -> bool {
        let is_current = |marks: &Marks| self.owns(marks) && marks.rules == fingerprint(rules);
        namespace.body.as_deref().is_none_or(|marks| !marks.is_of_a_later_release && !is_current(marks))
    }

    fn owns(&self, marks: &Marks) -> bool {
        marks.source == self.name && marks.home == self.settings.argocd_namespace && !marks.is_of_a_later_release
    }

    /// The rules that follow from the team's stored project, if that is ours.
    pub fn policy_rules(&self) -> Option<PolicyRules> {
        let project = self.own_projects().find(|project| project.meta.name == self.name)?;
        Some(PolicyRules::of(self.settings, project))
    }

    /// The namespaces of the team's stored project, and the one that an accepted source asks for.
    pub fn source_namespaces<'a>(&'a self, asked: Option<&'a str>) -> BTreeSet<&'a str> {
        self.projects.team.iter().flat_map(|project| marks::held_namespaces(project)).chain(asked).collect()
    }

    /// The metadata to set on a namespace that is one of `own`, or that is marked as if it were.
    pub fn remarking(&self, namespace: &Namespace, own: &BTreeSet<&str>, rules: Option<&PolicyRules>) -> Option<Value> {
        let marks = namespace.body.as_deref();
        if !own.contains(namespace.meta.name.as_str()) {
            return marks.is_some_and(|marks| self.owns(marks)).then(removal);
        }
        // Another source gives its marks up by itself, and until then the two must not fight over them.
        let is_anothers = marks.is_some_and(|it| it.source != self.name && it.home == self.settings.argocd_namespace);
        rules.filter(|rules| !is_anothers && self.lacks_marks(namespace, rules)).map(|rules| self.marking(rules))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::fixtures::Objects;
    use rstest::rstest;

    #[rstest]
    #[case::settled("cf-team", "/name", "cf-team", "nothing")]
    #[case::unmarked("cf-team", "/labels", "", "mark")]
    #[case::widened("cf-team", "/annotations/gitops-runtime.io~1repositories", ".*", "mark")]
    #[case::from_a_former_home("cf-team", "/annotations/gitops-runtime.io~1argocd-namespace", "old", "mark")]
    #[case::anothers("cf-team", "/labels/gitops-runtime.io~1source-namespace-of", "other", "nothing")]
    #[case::of_a_later_release("cf-team", "/labels/gitops-runtime.io~1format", "2", "nothing")]
    #[case::given_up("cf-old", "/name", "cf-old", "unmark")]
    #[case::of_a_project_left_behind("cf-old", "/annotations/gitops-runtime.io~1argocd-namespace", "old", "nothing")]
    fn marks_follow_the_stored_project(#[case] name: &str, #[case] at: &str, #[case] edit: &str, #[case] next: &str) {
        let objects = Objects::of(json!({}));
        let observed = objects.observed();
        let rules = observed.policy_rules().unwrap();
        let mut metadata = observed.marking(&rules);
        metadata["name"] = name.into();
        *metadata.pointer_mut(at).unwrap() = if edit.is_empty() { Value::Null } else { edit.into() };
        let namespace = decode(&json!({"metadata": metadata}).to_string()).unwrap();
        let write = observed.remarking(&namespace, &observed.source_namespaces(None), Some(&rules));
        assert_eq!(write.map_or("nothing", |it| if it == removal() { "unmark" } else { "mark" }), next);
    }
}

//! Which sources are accepted: each alone, and then against each other.
//!
//! An Application may use any project that lists its namespace, and in Argo CD's namespace any
//! project at all. So no team may be able to write into another's source namespace, or Argo CD's.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::api::{SourceFields, SourceSpec, StoredSource};
use super::argo::{Application, Destination, GroupKind, Project};
use super::flags::Settings;
use super::glob::{Glob, can_match, is_literal, literal_prefix};
use super::marks::{self, ADOPT};
use crate::reason::{Note, Reason};
use crate::runtime::cache::object::Meta;
use crate::runtime::cache::store::Snapshot;
use crate::runtime::names::is_dns_label;
use crate::runtime::reconcile::status::Custom;

/// With any of these a team can raise its own rights or reach past its namespaces.
const ESCAPES: [(&str, &str); 9] = [
    ("rbac.authorization.k8s.io", "ClusterRoleBinding"),
    ("rbac.authorization.k8s.io", "ClusterRole"),
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"),
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "APIService"),
    ("iamauthenticator.k8s.aws", "IAMIdentityMapping"),
    ("", "Namespace"),
    ("", "PersistentVolume"),
];

/// What all accepted sources, and the projects left by deleted ones, have taken.
pub struct Boundary<'a> {
    settings: &'a Settings,
    projects: &'a Snapshot<Project>,
    applications: &'a Snapshot<Application>,
    /// Source namespaces, each with its source.
    namespaces: BTreeMap<&'a str, &'a str>,
    unadopted: Unadopted<'a>,
    /// Local destination patterns with their sources, by literal prefix, so that a check does not
    /// try them all.
    patterns: HashMap<&'a str, Vec<(&'a str, &'a str)>>,
    project_names: HashMap<String, &'a str>,
}

/// Projects that are not ours but have a source's name, as before adoption. Teams live there, so other
/// sources must keep out, but they give their own source no standing. Each item is paired with its source.
#[derive(Default)]
struct Unadopted<'a> {
    namespaces: BTreeSet<(&'a str, &'a str)>,
    patterns: Vec<(&'a str, &'a str)>,
}

impl<'a> Boundary<'a> {
    pub fn new(
        settings: &'a Settings,
        sources: &'a Snapshot<Custom<SourceSpec, SourceFields>>,
        projects: &'a Snapshot<Project>,
        applications: &'a Snapshot<Application>,
    ) -> Self {
        let (namespaces, unadopted, patterns, project_names) = Default::default();
        let mut boundary = Self { settings, projects, applications, namespaces, unadopted, patterns, project_names };
        for project in projects.iter() {
            let name = project.meta.name.as_str();
            if marks::owner(&project.meta) == Some(name) {
                boundary.take(name, marks::held_namespaces(project), &project.body.spec.destinations);
            } else if sources.get(&project.meta.namespace, name).is_some() {
                let Unadopted { namespaces, patterns } = &mut boundary.unadopted;
                namespaces.extend(marks::held_namespaces(project).map(|namespace| (namespace, name)));
                patterns
                    .extend(local_patterns(settings, &project.body.spec.destinations).map(|pattern| (pattern, name)));
            }
        }
        boundary
    }

    /// Established sources first, so that a newcomer cannot break a working team; then the oldest.
    pub fn in_order(&self, sources: impl Iterator<Item = &'a StoredSource>) -> Vec<&'a StoredSource> {
        let mut sources: Vec<_> = sources.filter(|source| !source.meta.is_deleting()).collect();
        sources.sort_by_cached_key(|source| {
            let project = self.projects.get(&source.meta.namespace, &source.meta.name);
            let has_project = project.is_some_and(|project| marks::owner(&project.meta) == Some(&source.meta.name));
            (!has_project && source.fields().source_namespace.is_none(), source.meta.seniority())
        });
        sources
    }

    /// Accepts the source, which then counts against later ones, or says why not.
    pub fn admit(&mut self, source: &'a StoredSource) -> Result<&'a SourceSpec, Note> {
        let (name, spec) = (source.meta.name.as_str(), source.spec()?);
        self.check_alone(&source.meta, spec)?;
        self.check_names(&source.meta)?;
        self.check_against_others(name, spec)?;
        self.take(name, [spec.source_namespace.as_str()], &spec.destinations);
        self.project_names.extend([(name.into(), name), (marks::restricted(name), name)]);
        Ok(spec)
    }

    fn take(
        &mut self,
        source: &'a str,
        namespaces: impl IntoIterator<Item = &'a str>,
        destinations: &'a [Destination],
    ) {
        self.namespaces.extend(namespaces.into_iter().map(|namespace| (namespace, source)));
        for pattern in local_patterns(self.settings, destinations) {
            self.patterns.entry(literal_prefix(pattern)).or_default().push((pattern, source));
        }
    }

    fn check_alone(&self, meta: &Meta, spec: &SourceSpec) -> Result<(), Note> {
        let Settings { argocd_namespace, protected, .. } = self.settings;
        let namespace = &spec.source_namespace;
        if meta.namespace != *argocd_namespace {
            let message = format!(
                "a source is an Argo CD admin's power, so it must be in Argo CD's namespace, {argocd_namespace:?}"
            );
            return Err(Note::new(Reason::WrongNamespace, message));
        }
        if meta.name.len() > 63 {
            return Err(Note::new(
                Reason::InvalidName,
                "the name goes into a label, so it may have at most 63 characters",
            ));
        }
        if !is_dns_label(namespace) {
            return Err(Note::new(
                Reason::InvalidSourceNamespace,
                format!("sourceNamespace {namespace:?} must be a plain namespace name, not a pattern"),
            ));
        }
        if protected.contains(namespace) {
            return Err(Note::new(
                Reason::ProtectedNamespace,
                format!("sourceNamespace {namespace:?} is protected: give the team a namespace of its own"),
            ));
        }
        let repository = &spec.source.repository;
        let destinations = || spec.destinations.iter().flat_map(|d| [&d.server, &d.name, &d.namespace]);
        if let Some(pattern) = destinations()
            .chain(spec.source_repos.iter().flatten())
            .chain([repository])
            .find(|p| p.trim_start().starts_with('!'))
        {
            return Err(Note::new(
                Reason::NegatedPattern,
                format!("in Argo CD {pattern:?} also grants everything else: list what is allowed instead"),
            ));
        }
        if repository.trim().is_empty() || !is_literal(repository) {
            return Err(Note::new(
                Reason::InvalidPattern,
                format!("source.repoURL {repository:?} must name one repository, with no glob characters"),
            ));
        }
        for pattern in destinations().filter(|pattern| !is_literal(pattern)) {
            Glob::parse(pattern).map_err(|why| {
                Note::new(Reason::InvalidPattern, format!("the destination pattern {pattern:?} cannot be used: {why}"))
            })?;
        }
        for pattern in local_patterns(self.settings, &spec.destinations) {
            if let Some(namespace) = protected.iter().find(|namespace| can_match(pattern, namespace)) {
                let message = format!(
                    "the destination {pattern:?} can match {namespace:?} on this cluster, from where the team could become cluster admin: narrow it"
                );
                return Err(Note::new(Reason::ProtectedNamespace, message));
            }
        }
        Ok(())
    }

    fn check_names(&self, source: &Meta) -> Result<(), Note> {
        let conflict = |message: String| Err(Note::new(Reason::NameConflict, message));
        let (name, restricted) = (source.name.as_str(), marks::restricted(&source.name));
        if name == "default" {
            return conflict("\"default\" is Argo CD's own project: rename the source".into());
        }
        let adopts = source.annotation(ADOPT).is_some_and(|text| text.trim().eq_ignore_ascii_case("true"));
        let project = |name| self.projects.get(&source.namespace, name).map(|found| &found.meta);
        let application = self.applications.get(&source.namespace, name).map(|found| &found.meta);
        for (kind, output, found) in [
            ("AppProject", name, project(name)),
            ("AppProject", &restricted, project(&restricted)),
            ("Application", name, application),
        ] {
            match found.map_or(self.project_names.get(output).copied(), marks::owner) {
                Some(owner) if owner != name => {
                    return conflict(format!(
                        "the {kind} {output:?} belongs to the source {owner:?}: rename this source"
                    ));
                }
                None if found.is_some_and(|found| !(adopts && marks::is_adoptable(found))) => {
                    return conflict(format!(
                        "the {kind} {output:?} exists and is not ours: rename the source, or annotate it with {ADOPT}=true to take that over"
                    ));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// What a source already holds is not checked again, so nothing that appears later evicts it.
    fn check_against_others(&self, name: &str, spec: &SourceSpec) -> Result<(), Note> {
        let namespace = spec.source_namespace.as_str();
        let with_prefix = |prefix| self.patterns.get(prefix).into_iter().flatten();
        let unadopted_from = |start| self.unadopted.namespaces.range((start, "")..).copied();
        let mut holders =
            unadopted_from(namespace).take_while(|(held, _)| *held == namespace).map(|(_, holder)| holder);
        match self.namespaces.get(namespace).copied().or_else(|| holders.find(|holder| *holder != name)) {
            Some(holder) if holder == name => {}
            Some(holder) => {
                return Err(Note::new(
                    Reason::NamespaceTaken,
                    format!("{namespace:?} is a source namespace of {holder:?}: choose another"),
                ));
            }
            None => {
                // A team that lives there already is no worse off, or two wide projects could never be adopted.
                let moves_in = !self.unadopted.namespaces.contains(&(namespace, name));
                let unadopted = self.unadopted.patterns.iter().take_while(|_| moves_in);
                let mut candidates =
                    (0..=namespace.len()).flat_map(|length| with_prefix(&namespace[..length])).chain(unadopted);
                if let Some((pattern, other)) =
                    candidates.find(|(pattern, other)| *other != name && can_match(pattern, namespace))
                {
                    let message = format!(
                        "{other:?} may deploy to {pattern:?}, which matches {namespace:?}: choose another source namespace"
                    );
                    return Err(Note::new(Reason::NamespaceTaken, message));
                }
            }
        }
        for pattern in local_patterns(self.settings, &spec.destinations) {
            let prefix = literal_prefix(pattern);
            if with_prefix(prefix).any(|held| *held == (pattern, name)) {
                continue;
            }
            let within = |(namespace, _): &(&str, &str)| namespace.starts_with(prefix);
            let held = self.namespaces.range(prefix..).map(|(namespace, source)| (*namespace, *source));
            let mut candidates = held.take_while(within).chain(unadopted_from(prefix).take_while(within));
            if let Some((namespace, other)) =
                candidates.find(|(namespace, other)| *other != name && can_match(pattern, namespace))
            {
                let message = format!(
                    "the destination {pattern:?} can match {namespace:?}, the source namespace of {other:?}: narrow it"
                );
                return Err(Note::new(Reason::DestinationOverlap, message));
            }
        }
        Ok(())
    }
}

/// Argo CD matches a destination by server or by name.
fn local_patterns<'a>(settings: &Settings, destinations: &'a [Destination]) -> impl Iterator<Item = &'a str> {
    let is_local =
        |d: &&Destination| settings.local.iter().any(|local| can_match(&d.server, local) || can_match(&d.name, local));
    destinations.iter().filter(is_local).map(|destination| destination.namespace.as_str())
}

/// What an accepted source should be warned of.
pub fn warnings(spec: &SourceSpec) -> Vec<Note> {
    let listed = |list: &Option<Vec<GroupKind>>, (group, kind): (&str, &str), matches: fn(&str, &str) -> bool| {
        list.iter().flatten().any(|entry| matches(&entry.group, group) && matches(&entry.kind, kind))
    };
    let allowed = |kind: &(&str, &str)| {
        listed(&spec.cluster_resource_whitelist, *kind, can_match)
            && !listed(&spec.cluster_resource_blacklist, *kind, |pattern, text| pattern == "*" || pattern == text)
    };
    let escapes: Vec<_> = ESCAPES.into_iter().filter(allowed).map(|(_, kind)| kind).collect();
    let mut warnings = Vec::new();
    if !escapes.is_empty() {
        let message = format!(
            "clusterResourceWhitelist allows {}, with which the team can escape its namespaces",
            escapes.join(", ")
        );
        warnings.push(Note::new(Reason::EscapeAllowed, message));
    }
    if spec.sync_policy.as_ref().is_some_and(|policy| policy.meaning.contains("\"managedNamespaceMetadata\":")) {
        let message = "syncPolicy.managedNamespaceMetadata cannot sync, since the source's project allows no Namespace: label the namespace yourself";
        warnings.push(Note::new(Reason::NamespaceMetadataUnsupported, message));
    }
    warnings
}

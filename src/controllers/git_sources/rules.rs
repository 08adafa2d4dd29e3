//! The rules for one source alone: what refuses it, and what it is warned of.

use super::api::{SourceSpec, StoredSource};
use super::argo::{Destination, GroupKind};
use super::flags::Settings;
use super::glob::{Glob, can_match, is_literal};
use crate::reason::{Note, Reason};
use crate::runtime::names::is_dns_label;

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

/// The spec, unless the source is refused whatever else exists.
pub fn check<'a>(settings: &Settings, source: &'a StoredSource) -> Result<&'a SourceSpec, Note> {
    let meta = &source.meta;
    let Settings { argocd_namespace, protected, .. } = settings;
    if meta.namespace != *argocd_namespace {
        let message =
            format!("a source is an Argo CD admin's power, so it must be in Argo CD's namespace, {argocd_namespace:?}");
        return Err(Note::new(Reason::WrongNamespace, message));
    }
    let spec = source.spec()?;
    let namespace = &spec.source_namespace;
    if meta.name.len() > 63 {
        return Err(Note::new(Reason::InvalidName, "the name goes into a label, so it may have at most 63 characters"));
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
    check_patterns(settings, spec).map(|()| spec)
}

fn check_patterns(settings: &Settings, spec: &SourceSpec) -> Result<(), Note> {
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
    for pattern in local_patterns(settings, &spec.destinations) {
        if let Some(namespace) = settings.protected.iter().find(|namespace| can_match(pattern, namespace)) {
            let message = format!(
                "the destination {pattern:?} can match {namespace:?} on this cluster, from where the team could become cluster admin: narrow it"
            );
            return Err(Note::new(Reason::ProtectedNamespace, message));
        }
    }
    Ok(())
}

/// Argo CD matches a destination by server or by name.
pub fn local_patterns<'a>(settings: &Settings, destinations: &'a [Destination]) -> impl Iterator<Item = &'a str> {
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

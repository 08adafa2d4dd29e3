//! The rules that refuse one source, whatever else exists.

mod braces;
mod patterns;
mod roles;
mod windows;

use std::collections::HashMap;
use std::hash::Hash;

use super::glob::{can_match, is_literal};
use super::policy_rules::{self, LONGEST_RULE};
use super::project_fields::{self, DestinationAccount, ProjectFields};
use super::{Destination, Settings, SourceSpec, StoredSource, marks};
use crate::model::{Note, Reason, clip, is_dns_label};

/// The spec, unless the source is refused whatever else exists.
pub fn check<'a>(settings: &Settings, source: &'a StoredSource) -> Result<&'a SourceSpec, Note> {
    let meta = &source.meta;
    let Settings { argocd_namespace, protected, .. } = settings;
    if meta.namespace != *argocd_namespace {
        let mut message =
            format!("a source is an Argo CD admin's power, so it must be in Argo CD's namespace, {argocd_namespace:?}");
        if source.fields().source_namespace.is_some() {
            message = format!("{message}. It was accepted here before: {}", left_in(&meta.namespace, &meta.name));
        }
        return Err(Note::new(Reason::WrongNamespace, message));
    }
    let spec = source.spec()?;
    if let Some(field) = spec.unknown.keys().next() {
        let known = SourceSpec::FIELDS.join(", ");
        let message =
            format!("spec.{} is not a field of a source: check its spelling against {known}", clip(field, 80));
        return Err(Note::new(Reason::InvalidSpec, message));
    }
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
    check_patterns(settings, spec)?;
    check_kinds(spec).map_err(|message| Note::new(Reason::InvalidPattern, message))?;
    check_repeats(spec).map_err(|message| Note::new(Reason::InvalidSpec, message))?;
    if let Some(fields) = &spec.project {
        check_project(&meta.name, fields).map_err(|message| Note::new(Reason::InvalidProject, message))?;
    }
    Ok(spec)
}

/// What to say of a source's objects in a namespace that was Argo CD's.
pub fn left_in(namespace: &str, source: &str) -> String {
    format!(
        "gitSources.argocdNamespace has changed, and the AppProjects {source:?} and {:?} and the Application {source:?} are still in force in {namespace:?}, where no edit, suspend or deletion reaches them: set the value back, or delete them by hand",
        marks::restricted(source)
    )
}

fn check_repeats(spec: &SourceSpec) -> Result<(), String> {
    let destinations = spec.destinations.iter().map(|destination| (destination.cluster(), &destination.namespace));
    listed_once("destinations", destinations)?;
    listed_once("sourceRepos", spec.source_repos.iter().flatten())
}

/// Argo CD's API refuses every edit of a project that has an entry twice, even issuing a token.
fn listed_once(list: &str, entries: impl Iterator<Item: Hash + Eq>) -> Result<(), String> {
    let mut seen = HashMap::new();
    for (index, entry) in entries.enumerate() {
        if let Some(first) = seen.insert(entry, index) {
            return Err(format!("to Argo CD, spec.{list}[{index}] is the same as spec.{list}[{first}]: remove one"));
        }
    }
    Ok(())
}

fn check_kinds(spec: &SourceSpec) -> Result<(), String> {
    let lists = [
        ("clusterResourceWhitelist", &spec.cluster_resource_whitelist),
        ("clusterResourceBlacklist", &spec.cluster_resource_blacklist),
        ("namespaceResourceWhitelist", &spec.namespace_resource_whitelist),
        ("namespaceResourceBlacklist", &spec.namespace_resource_blacklist),
    ];
    for (list, entries) in lists {
        for (index, entry) in entries.iter().flatten().enumerate() {
            for (field, pattern) in [("group", &entry.group), ("kind", &entry.kind), ("name", &entry.name)] {
                patterns::check_resource(pattern)
                    .map_err(|why| format!("spec.{list}[{index}].{field} cannot be {pattern:?}: {why}"))?;
            }
        }
    }
    Ok(())
}

fn check_project(name: &str, fields: &ProjectFields) -> Result<(), String> {
    if let Some(field) = fields.unknown.keys().next() {
        let known = project_fields::NAMES.join(", ");
        return Err(format!("spec.project.{field} would not reach the project: spec.project has only {known}"));
    }
    roles::check(name, fields.roles.as_deref().unwrap_or_default())?;
    windows::check(fields.sync_windows.as_deref().unwrap_or_default())?;
    for (index, account) in fields.destination_service_accounts.iter().flatten().enumerate() {
        check_account(account).map_err(|why| format!("spec.project.destinationServiceAccounts[{index}].{why}"))?;
    }
    let accounts = fields.destination_service_accounts.iter().flatten();
    listed_once("project.destinationServiceAccounts", accounts.map(|account| (&account.server, &account.namespace)))?;
    check_integrity(fields)
}

fn check_integrity(fields: &ProjectFields) -> Result<(), String> {
    let Some(integrity) = &fields.source_integrity else { return Ok(()) };
    if fields.signature_keys.as_ref().is_some_and(|keys| !keys.is_empty()) {
        return Err("Argo CD ignores spec.project.signatureKeys beside sourceIntegrity: move the keys there".into());
    }
    integrity.patterns().try_for_each(|pattern| {
        patterns::check_selector(pattern)
            .map_err(|why| format!("spec.project.sourceIntegrity cannot use {pattern:?}: {why}"))
    })
}

fn check_account(account: &DestinationAccount) -> Result<(), String> {
    let name = &account.default_service_account;
    if name.trim().is_empty() || !is_literal(name) || name.contains(['!', '/']) {
        return Err(format!("defaultServiceAccount {name:?} must be NAME or NAMESPACE:NAME"));
    }
    for (field, pattern) in [("server", &account.server), ("namespace", &account.namespace)] {
        if pattern.contains('!') {
            return Err(format!("{field} cannot be {pattern:?}: Argo CD takes no ! here"));
        }
        patterns::check_selector(pattern).map_err(|why| format!("{field} cannot be {pattern:?}: {why}"))?;
    }
    Ok(())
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
    for pattern in spec.source_repos.iter().flatten() {
        patterns::check_repository(pattern).map_err(|why| {
            Note::new(Reason::InvalidPattern, format!("the sourceRepos pattern {pattern:?} cannot be used: {why}"))
        })?;
    }
    if !policy_rules::repositories_fit(spec.source_repos.as_deref().unwrap_or_default()) {
        let message =
            format!("sourceRepos has more than {} KiB, which is the limit: use wildcards", LONGEST_RULE >> 10);
        return Err(Note::new(Reason::OverLimit, message));
    }
    for pattern in destinations() {
        patterns::check_destination(pattern).map_err(|why| {
            Note::new(Reason::InvalidPattern, format!("the destination pattern {pattern:?} cannot be used: {why}"))
        })?;
    }
    let mut local = local_patterns(settings, &spec.destinations);
    if let Some((pattern, namespace)) = local.find_map(|pattern| Some((pattern, protected_match(settings, pattern)?))) {
        let message = format!(
            "the destination {pattern:?} can match {namespace:?} on this cluster, from where the team could become cluster admin: narrow it"
        );
        return Err(Note::new(Reason::ProtectedNamespace, message));
    }
    Ok(())
}

/// A protected namespace that the pattern can match.
pub fn protected_match<'a>(settings: &'a Settings, pattern: &str) -> Option<&'a String> {
    settings.protected.iter().find(|namespace| can_match(pattern, namespace))
}

/// Argo CD matches a destination by server or by name.
pub fn is_local(settings: &Settings, destination: &Destination) -> bool {
    settings.local.iter().any(|local| can_match(&destination.server, local) || can_match(&destination.name, local))
}

pub fn local_patterns<'a>(settings: &Settings, destinations: &'a [Destination]) -> impl Iterator<Item = &'a str> {
    let local = destinations.iter().filter(|destination| is_local(settings, destination));
    local.map(|destination| destination.namespace.as_str())
}

#[cfg(test)]
mod tests;

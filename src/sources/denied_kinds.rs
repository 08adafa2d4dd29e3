//! The namespaced kinds that reach past a team's namespaces, since other controllers act on them wherever they are.

use super::glob::can_match;
use super::{GroupKind, Settings, SourceSpec};

const ACK_EKS: &str = "eks.services.k8s.aws";
/// Each gives logins to any EKS cluster that ACK can reach.
const GIVING_LOGINS: [&str; 2] = ["AccessEntry", "IdentityProviderConfig"];

/// For the team's project, beside the source's own blacklist.
pub fn denied(settings: &Settings, spec: &SourceSpec) -> Vec<GroupKind> {
    let logins = GIVING_LOGINS.into_iter().filter(|kind| !is_named(spec, kind));
    let sets = (!settings.application_sets).then(|| GroupKind::new("argoproj.io", "ApplicationSet"));
    logins.map(|kind| GroupKind::new(ACK_EKS, kind)).chain(sets).collect()
}

/// Those that the source lets through.
pub fn allowed(spec: &SourceSpec) -> Vec<&'static str> {
    GIVING_LOGINS.into_iter().filter(|kind| is_named(spec, kind)).collect()
}

/// A wildcard does not name a kind.
fn is_named(spec: &SourceSpec, kind: &str) -> bool {
    let mut whitelist = spec.namespace_resource_whitelist.iter().flatten();
    whitelist.any(|entry| entry.kind == kind && can_match(&entry.group, ACK_EKS))
}

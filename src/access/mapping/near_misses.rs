//! Words that almost name something that matters, and so silently do nothing.

use strsim::osa_distance;

use crate::access::grant::{Grant, NODE_GROUPS};
use crate::access::ownership::{ON_DELETE, TYPE_ANNOTATION};
use crate::model::{Note, Reason};
use crate::rbac::MASTERS;

const DOMAIN: &str = "gitops-runtime.io";
const MOST_SLIPS: usize = 2;

/// Whether the two differ by no more than letter case and a slip or two.
fn is_near(written: &str, known: &str) -> bool {
    let written = written.trim();
    let is_of_like_length = written.len().abs_diff(known.len()) <= MOST_SLIPS;
    // Each character that the known word lacks is a slip, which rules out most words cheaply.
    let strangers = || written.bytes().filter(|byte| !known.as_bytes().contains(&byte.to_ascii_lowercase())).count();
    is_of_like_length && strangers() <= MOST_SLIPS && osa_distance(&written.to_lowercase(), known) <= MOST_SLIPS
}

/// The well-known group that `group` almost is.
pub fn meant_group(group: &str) -> Option<&'static str> {
    let known = || [MASTERS].into_iter().chain(NODE_GROUPS);
    if group.len() >= 100 || known().any(|known| known == group) {
        return None;
    }
    group.split([',', ' ']).chain([group]).find_map(|word| known().find(|known| is_near(word, known)))
}

pub fn group(grant: &Grant) -> Option<Note> {
    let (group, known) = grant.groups().find_map(|group| Some((group, meant_group(group)?)))?;
    let message = format!("the group {group:?} is not {known}, and has none of its rights: check the spelling");
    Some(Note::new(Reason::NearMiss, message))
}

/// Whether a label or annotation of a mapping seems to be addressed to us.
pub fn is_meant_for_us(key: &str) -> bool {
    match key.split_once('/') {
        Some((domain, _)) => is_near(domain, DOMAIN) || is_near(domain, DOMAIN.trim_end_matches(".io")),
        None => is_near(key, "on-delete") || is_near(key, "access-entry-type"),
    }
}

pub fn annotation(key: &str) -> Option<Note> {
    let message = || {
        format!(
            "the annotation {key} is ignored: a mapping takes only {ON_DELETE} and {TYPE_ANNOTATION}, \
             and its expiry is the field spec.expiresAt"
        )
    };
    (![ON_DELETE, TYPE_ANNOTATION].contains(&key) && is_meant_for_us(key))
        .then(|| Note::new(Reason::NearMiss, message()))
}

pub fn label(key: &str) -> Option<Note> {
    let name = key.rsplit('/').next().unwrap_or_default();
    let is_meant = |annotation: &&str| annotation.rsplit('/').next().is_some_and(|known| is_near(name, known));
    let annotation = [ON_DELETE, TYPE_ANNOTATION].into_iter().find(is_meant).filter(|_| is_meant_for_us(key))?;
    Some(Note::new(Reason::NearMiss, format!("the label {key} is ignored: use the annotation {annotation}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("system:master", true)]
    #[case("System:Masters", true)]
    #[case("system-masters", true)]
    #[case("system:masters ", true)]
    #[case("sytsem:node", true)]
    #[case("system:bootstrappers,system:nodes", true)]
    #[case("system:masters", false)]
    #[case("system:monitoring", false)]
    #[case("masters", false)]
    fn groups(#[case] name: &str, #[case] is_near_miss: bool) {
        assert_eq!(group(&Grant::new("u", ["g", name])).is_some(), is_near_miss);
    }

    #[rstest]
    #[case("gitops-runtime.io/ondelete", true, true)]
    #[case("gitops-runtime.io/onDelete", true, true)]
    #[case("gitops-runtime/on-delete", true, true)]
    #[case("gitopsruntime.io/on-delete", true, true)]
    #[case("on-delete", true, true)]
    #[case("gitops-runtime.io/expires-at", true, false)]
    #[case("gitops-runtime.io/on-delete", false, true)]
    #[case("gitops-runtime.io/access-entry-type", false, true)]
    #[case("gitops-runtime.io/accessEntryType", true, true)]
    #[case("example.com/on-delete", false, false)]
    fn marks(#[case] key: &str, #[case] as_annotation: bool, #[case] as_label: bool) {
        assert_eq!((annotation(key).is_some(), label(key).is_some()), (as_annotation, as_label));
    }
}

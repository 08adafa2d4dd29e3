//! What others do to the cluster's AccessEntries, for the audit trail.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::known::{Freshness, Objects};
use super::object::AccessEntry;
use crate::access::aws_auth::line::Line;

/// The objects as they were last seen, by namespace and name.
#[derive(Default)]
pub struct LastSeen(Option<BTreeMap<String, Rc<AccessEntry>>>);

#[derive(Debug, PartialEq)]
pub struct Difference {
    /// `NAMESPACE/NAME`
    pub key: String,
    pub before: Option<Line>,
    pub after: Option<Line>,
}

impl LastSeen {
    /// What others have changed since the last call. The first call has nothing to compare with.
    pub fn compare(&mut self, objects: &Objects) -> Vec<Difference> {
        if matches!(objects.freshness, Freshness::Loading | Freshness::Unreadable) {
            return Vec::new();
        }
        let key = |object: &AccessEntry| match object {
            AccessEntry::Ours(ours) => Some(format!("{}/{}", objects.settings.namespace, ours.name)),
            AccessEntry::Foreign(foreign) => Some(foreign.key.clone()),
            AccessEntry::Unrelated => None,
        };
        let mut now = BTreeMap::new();
        now.extend(objects.all.iter().filter_map(|object| Some((key(object)?, object.clone()))));
        let mut differences = Vec::new();
        if let Some(mut before) = self.0.take() {
            for (key, object) in &now {
                differences.extend(between(key, before.remove(key).as_deref(), Some(object)));
            }
            differences.extend(before.iter().filter_map(|(key, object)| between(key, Some(object), None)));
        }
        self.0 = Some(now);
        differences
    }
}

fn between(key: &str, before: Option<&AccessEntry>, after: Option<&AccessEntry>) -> Option<Difference> {
    let is_others_doing = match after.or(before) {
        Some(AccessEntry::Ours(ours)) => after.is_some() && ours.line.digest != ours.claim.grant,
        _ => true,
    };
    let after = after.and_then(entry);
    // When the principal is edited, ACK makes a second entry and leaves the first.
    let before = before.and_then(entry).filter(|before| after.is_none_or(|it| it.principal == before.principal));
    let difference = || Difference { key: key.into(), before: before.cloned(), after: after.cloned() };
    (is_others_doing && before != after).then(difference)
}

fn entry(object: &AccessEntry) -> Option<&Line> {
    match object {
        AccessEntry::Ours(ours) => Some(&ours.line),
        AccessEntry::Foreign(foreign) => Some(&foreign.line),
        AccessEntry::Unrelated => None,
    }
}

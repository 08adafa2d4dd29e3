//! What others do to the cluster's AccessEntries, for the audit trail.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{AccessEntry, Freshness, Ours, StoredEntry};
use crate::access::aws_auth::Line;
use crate::model::Key;

/// The objects as they were last seen.
#[derive(Default)]
pub struct LastSeen(Option<BTreeMap<Key, AccessEntry>>);

#[derive(Debug, PartialEq)]
pub struct Difference {
    pub key: Key,
    pub before: Option<Line>,
    pub after: Option<Line>,
}

#[derive(Default)]
pub struct Changes {
    pub by_others: Vec<Difference>,
    /// Our objects that have gone, as they last were.
    pub gone: Vec<Rc<Ours>>,
}

impl LastSeen {
    /// What has changed since the last call. The first call has nothing to compare with.
    pub fn compare(&mut self, objects: &[Rc<StoredEntry>], freshness: Freshness) -> Changes {
        if matches!(freshness, Freshness::Loading | Freshness::Unreadable) {
            return Changes::default();
        }
        let related = objects.iter().filter(|object| object.body.says().is_some());
        let now: BTreeMap<_, _> = related.map(|object| (object.meta.key(), object.body.clone())).collect();
        let mut changes = Changes::default();
        if let Some(mut before) = self.0.take() {
            for (key, object) in &now {
                changes.by_others.extend(between(key, before.remove(key).as_ref(), Some(object)));
            }
            for (key, object) in before {
                match object {
                    AccessEntry::Ours(object) => changes.gone.push(object),
                    _ => changes.by_others.extend(between(&key, Some(&object), None)),
                }
            }
        }
        self.0 = Some(now);
        changes
    }
}

fn between(key: &Key, before: Option<&AccessEntry>, after: Option<&AccessEntry>) -> Option<Difference> {
    let is_others_doing = match after {
        Some(AccessEntry::Ours(ours)) => ours.line.digest != ours.claim.grant,
        _ => true,
    };
    let after = after.and_then(AccessEntry::says);
    // When the principal is edited, ACK makes a second entry and leaves the first.
    let before =
        before.and_then(AccessEntry::says).filter(|before| after.is_none_or(|it| it.principal == before.principal));
    let difference = || Difference { key: key.clone(), before: before.cloned(), after: after.cloned() };
    (is_others_doing && before != after).then(difference)
}

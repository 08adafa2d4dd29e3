//! Writes of objects that got no answer, and so may have succeeded. The audit trail reports one as
//! soon as its object shows that it did.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::object::Ours;
use super::seen::{Objects, Sight};
use super::write::{Action, Kind, Write};
use crate::access::record::Principal;

/// The server gives up on a write well before this, and a watch that has gone silent is noticed.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Each with the time at which it last failed.
#[derive(Default)]
pub struct Unanswered(BTreeMap<Principal, Vec<(Write, Instant)>>);

impl Unanswered {
    pub fn note(&mut self, write: &Write, now: Instant) {
        if write.effect.is_some() {
            let writes = self.0.entry(write.principal).or_default();
            writes.retain(|(earlier, _)| earlier.effect != write.effect);
            writes.push((write.clone(), now));
        }
    }

    /// A later write has succeeded. It was made from a view that showed all that the earlier ones did.
    pub fn forget(&mut self, principal: &Principal) {
        self.0.remove(principal);
    }

    /// Takes out the writes that `objects` show to have succeeded.
    pub fn confirm(&mut self, objects: &Objects, now: Instant) -> Vec<Write> {
        if self.0.is_empty() || objects.sight != Sight::Current {
            return Vec::new();
        }
        let seen = objects.seen();
        let mut confirmed = Vec::new();
        self.0.retain(|principal, writes| {
            let done = writes.extract_if(.., |(write, _)| has_succeeded(write, seen.living(principal)));
            confirmed.extend(done.map(|(write, _)| write));
            writes.retain(|(_, failed_at)| now < *failed_at + LONGEST_WAIT);
            !writes.is_empty()
        });
        confirmed
    }
}

/// `object` is ours for the write's principal, unless that is being deleted.
fn has_succeeded(write: &Write, object: Option<&Ours>) -> bool {
    let Some(effect) = &write.effect else { return false };
    if write.action == Action::Delete || effect.kind == Kind::Release {
        return object.is_none();
    }
    object.zip(effect.after.as_ref()).is_some_and(|(object, (grant, expires_at))| {
        let digest = grant.digest();
        object.entry.digest == digest && object.claim.grant == digest && object.claim.expires_at == *expires_at
    })
}

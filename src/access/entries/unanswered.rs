//! Writes of objects that got no answer, and so may have succeeded. The audit trail reports one as
//! soon as its object shows that it did.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::object::Ours;
use super::{Action, EntryWrite, Freshness, KnownEntries};
use crate::access::ownership::Principal;
use crate::access::views::audit::Kind;

/// The server gives up on a write well before this, and a watch that has gone silent is noticed.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Unanswered {
    /// Each with the time at which it last failed.
    writes: BTreeMap<Principal, Vec<(EntryWrite, Instant)>>,
    /// What their objects show may be the work of a write that is under way, whose reply will report it.
    awaiting_reply: BTreeSet<Principal>,
}

impl Unanswered {
    pub fn has_any_for(&self, principal: &Principal) -> bool {
        self.writes.contains_key(principal)
    }

    pub fn write_begins(&mut self, principal: Principal) {
        self.awaiting_reply.insert(principal);
    }

    pub fn write_ends(&mut self, principal: &Principal) {
        self.awaiting_reply.remove(principal);
    }

    pub fn note(&mut self, write: &EntryWrite, now: Instant) {
        if write.effect.is_some() {
            let writes = self.writes.entry(write.principal).or_default();
            writes.retain(|(earlier, _)| earlier.effect != write.effect);
            writes.push((write.clone(), now));
        }
    }

    /// A later write has succeeded. It was made from a view that showed all that the earlier ones did.
    pub fn forget(&mut self, principal: &Principal) {
        self.writes.remove(principal);
    }

    /// Takes out the writes that the objects show to have succeeded.
    pub fn confirm(&mut self, known: &KnownEntries, now: Instant) -> Vec<EntryWrite> {
        if self.writes.is_empty() || known.freshness != Freshness::Current {
            return Vec::new();
        }
        let mut confirmed = Vec::new();
        self.writes.retain(|principal, writes| {
            if self.awaiting_reply.contains(principal) {
                return true;
            }
            let done = writes.extract_if(.., |(write, _)| has_succeeded(write, known.living(principal)));
            confirmed.extend(done.map(|(write, _)| write));
            writes.retain(|(_, failed_at)| now < *failed_at + LONGEST_WAIT);
            !writes.is_empty()
        });
        confirmed
    }
}

/// `object` is ours for the write's principal, unless that is being deleted.
fn has_succeeded(write: &EntryWrite, object: Option<&Ours>) -> bool {
    let Some(effect) = &write.effect else { return false };
    if write.action == Action::Delete || effect.kind == Kind::Release {
        return object.is_none();
    }
    // Removing a stranger's policy may leave the grant as it was.
    if let Action::Apply(manifest) = &write.action
        && !object.is_some_and(|object| object.has_the_policies_of(manifest))
    {
        return false;
    }
    object.zip(effect.after.as_ref()).is_some_and(|(object, (grant, expires_at))| {
        let digest = grant.digest();
        object.line.digest == digest && object.claim.grant == digest && object.claim.expires_at == *expires_at
    })
}

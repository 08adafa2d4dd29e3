//! Who the guard counts on to get people back in: those who can log in as admin now, and have no expiry.

use std::collections::{BTreeMap, BTreeSet};

use crate::access::aws_auth::lookup::in_use;
use crate::access::aws_auth::{Located, Lookup};
use crate::access::decide::Input;
use crate::access::entries::{Backend, KnownEntries, Ours};
use crate::access::ownership::Principal;
use crate::access::views::logins::usage::never_matches;

#[derive(Default)]
pub struct Admins {
    by_foreign_access: BTreeSet<Principal>,
    by_our_line: BTreeSet<Principal>,
    /// Each with the cluster that its entry is in.
    by_our_entry: BTreeMap<Principal, String>,
}

impl Admins {
    pub fn of(input: &Input, lookup: &Lookup) -> Self {
        let mut admins = Self::default();
        for lines in lookup.by_principal().filter(|lines| lines.iter().any(|it| it.line.grant.is_admin())) {
            admins.add_by_line(lines, input);
        }
        let Some(known) = &input.entries else { return admins };
        let foreign = known.foreign.iter().filter(|(_, it)| it.is_synced && it.line.grant.is_admin());
        admins.by_foreign_access.extend(foreign.map(|(principal, _)| *principal));
        for (principal, object) in known.ours.iter().filter(|(_, object)| makes_an_admin(object)) {
            if object.deleted_at.is_none() && input.expiry(&object.claim).is_none() {
                admins.by_our_entry.insert(*principal, object.marks.identity.cluster.clone());
            }
        }
        admins
    }

    fn add_by_line(&mut self, lines: &[Located], input: &Input) {
        let used = in_use(lines);
        let is_sure = |it: &Located| it.line.grant.is_a_persons_admin() && !it.line.is_sso;
        let Some(Located { line, .. }) = used.first().filter(|_| used.iter().all(is_sure)) else { return };
        let principal = line.principal;
        let is_overridden = input.entries.as_ref().is_some_and(|known| has_a_lesser_entry(known, &principal));
        if is_overridden || never_matches(line).is_some() {
            return;
        }
        match input.ownership.record.0.get(&principal) {
            None => self.by_foreign_access.insert(principal),
            // We are about to undo or revoke it.
            Some(claim) if claim.grant != line.digest || claim.has_returned() => return,
            Some(claim) if input.expiry(claim).is_some() => return,
            Some(_) => self.by_our_line.insert(principal),
        };
    }

    pub fn is_empty(&self) -> bool {
        self.by_foreign_access.is_empty() && self.by_our_line.is_empty() && self.by_our_entry.is_empty()
    }

    /// ACK's word is no proof that an entry lets anyone in, so ours count only in the cluster where they are
    /// known to. After that move the cluster may ignore aws-auth, so our lines no longer count.
    pub fn sure(&self, entries_work_in: Option<&str>, input: &Input) -> BTreeSet<Principal> {
        let settings = &input.settings.entries;
        let has_moved = settings.backend == Backend::AccessEntries && settings.cluster.as_deref() == entries_work_in;
        let by_line = self.by_our_line.iter().filter(|_| !has_moved);
        let by_entry = self.by_our_entry.iter().filter(|(_, cluster)| Some(cluster.as_str()) == entries_work_in);
        by_line.chain(by_entry.map(|(principal, _)| principal)).chain(&self.by_foreign_access).copied().collect()
    }

    /// The cluster of an admin's entry, if no admin has any other way in.
    pub fn relied_on_cluster(&self, input: &Input) -> Option<&str> {
        let has_no_line = |principal: &Principal| !input.ownership.record.0.contains_key(principal);
        let (_, cluster) = self.by_our_entry.iter().find(|(principal, _)| has_no_line(principal))?;
        (self.by_foreign_access.is_empty() && self.by_our_line.is_empty()).then_some(cluster)
    }
}

fn makes_an_admin(object: &Ours) -> bool {
    object.works() && object.line.grant.is_admin() && object.line.digest == object.claim.grant
}

/// An entry overrides the line, even while it has no policy yet.
fn has_a_lesser_entry(known: &KnownEntries, principal: &Principal) -> bool {
    let ours = known.ours.get(principal).is_some_and(|object| object.has_finalizer && !makes_an_admin(object));
    ours || known.foreign.get(principal).is_some_and(|object| !object.line.grant.is_admin())
}

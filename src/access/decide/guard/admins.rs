//! Who the guard counts on to get people back in: those who can log in as admin now, and have no expiry.

use std::collections::{BTreeMap, BTreeSet};

use crate::access::aws_auth::lookup::in_use;
use crate::access::aws_auth::{Line, Located, Lookup};
use crate::access::decide::Input;
use crate::access::entries::{KnownEntries, Ours};
use crate::access::ownership::Principal;
use crate::access::views::logins::usage::never_matches;

#[derive(Default)]
pub struct Admins {
    by_foreign_line: BTreeSet<Principal>,
    by_foreign_entry: BTreeSet<Principal>,
    by_our_line: BTreeSet<Principal>,
    /// Each with the cluster that its entry is in.
    by_our_entry: BTreeMap<Principal, String>,
    /// An admin has a line of ours, even if an entry overrides it for now.
    has_a_line_of_ours: bool,
}

impl Admins {
    pub fn of(input: &Input, lookup: &Lookup) -> Self {
        let mut admins = Self::default();
        lookup
            .by_principal()
            .filter_map(|lines| admins_line(lines, input))
            .for_each(|line| admins.add_line(line, input));
        let Some(known) = &input.entries else { return admins };
        let foreign = known.foreign.iter().filter(|(_, it)| it.is_synced && is_admin(&it.line, input));
        admins.by_foreign_entry.extend(foreign.map(|(principal, _)| *principal));
        for (principal, object) in known.ours.iter().filter(|(_, object)| makes_an_admin(object, input)) {
            if object.deleted_at.is_none() && input.expiry(&object.claim).is_none() {
                admins.by_our_entry.insert(*principal, object.marks.identity.cluster.clone());
            }
        }
        admins
    }

    fn add_line(&mut self, line: &Line, input: &Input) {
        let principal = line.principal;
        let known = input.entries.as_ref();
        let is_overridden = known.is_some_and(|known| has_a_lesser_entry(known, &principal, input));
        let Some(claim) = input.ownership.record.0.get(&principal) else {
            let has_our_entry = known.is_some_and(|known| known.living(&principal).is_some());
            self.by_foreign_line.extend((!is_overridden && !has_our_entry).then_some(principal));
            return;
        };
        // Otherwise we are about to undo or revoke it.
        let lasts = claim.grant == line.digest && !claim.has_returned() && input.expiry(claim).is_none();
        self.has_a_line_of_ours |= lasts;
        self.by_our_line.extend((lasts && !is_overridden).then_some(principal));
    }

    pub fn is_empty(&self) -> bool {
        let sets = [&self.by_foreign_line, &self.by_foreign_entry, &self.by_our_line];
        sets.iter().all(|set| set.is_empty()) && self.by_our_entry.is_empty()
    }

    /// ACK's word is no proof that an entry lets anyone in, so ours count only in the cluster where they are
    /// known to. After that move the cluster may ignore aws-auth, so lines no longer count.
    pub fn sure(&self, entries_work_in: Option<&str>) -> BTreeSet<Principal> {
        let mut admins = self.by_foreign_entry.clone();
        match entries_work_in {
            None => admins.extend(self.by_our_line.iter().chain(&self.by_foreign_line)),
            Some(cluster) => admins.extend(self.by_our_entry.iter().filter(|it| it.1 == cluster).map(|it| it.0)),
        }
        admins
    }

    /// The cluster of an admin's entry, if none of our admins has any other way in.
    pub fn relied_on_cluster(&self) -> Option<&str> {
        self.by_our_entry.values().next().map(String::as_str).filter(|_| !self.has_a_line_of_ours)
    }
}

/// The one of a principal's lines by which it is sure to log in as admin.
pub fn admins_line<'a>(lines: &[Located<'a>], input: &Input) -> Option<&'a Line> {
    if !lines.iter().any(|it| is_admin(it.line, input)) {
        return None;
    }
    let used = in_use(lines);
    let is_sure = |Located { line, .. }: &Located| input.is_a_persons_admin(&line.arn, &line.grant) && !line.is_sso;
    let line = used.first()?.line;
    (used.iter().all(is_sure) && never_matches(line).is_none()).then_some(line)
}

fn is_admin(line: &Line, input: &Input) -> bool {
    input.is_admin(&line.arn, &line.grant)
}

/// An entry that is being edited may not have its policy yet.
fn makes_an_admin(object: &Ours, input: &Input) -> bool {
    object.is_synced() && is_admin(&object.line, input) && object.line.digest == object.claim.grant
}

/// An entry overrides the line, even while it has no policy yet.
fn has_a_lesser_entry(known: &KnownEntries, principal: &Principal, input: &Input) -> bool {
    let ours = known.ours.get(principal).is_some_and(|object| object.has_finalizer && !makes_an_admin(object, input));
    ours || known.foreign.get(principal).is_some_and(|object| !is_admin(&object.line, input))
}

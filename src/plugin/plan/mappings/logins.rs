//! Who can log in, through a line of aws-auth or an access entry, and the difference between two such lists.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::access::Snapshot;
use crate::access::aws_auth::Lookup;
use crate::access::aws_auth::lookup::in_use;
use crate::access::decide::Input;
use crate::access::decide::guard::LossKind;
use crate::access::entries::{AccessEntry, Backend};
use crate::access::ownership::Principal;
use crate::access::views::Owner;
use crate::access::views::logins::logins;
use crate::access::views::logins::usage::accounts;
use crate::plugin::identity::{Access, account_access, account_pattern};
use crate::plugin::plan::report::{AccessChange, Action, Move};

struct Login {
    arn: String,
    access: Access,
    /// Where the principal has it.
    store: Backend,
}

pub struct Logins(BTreeMap<Principal, Login>);

impl Logins {
    pub fn of(snapshot: &Snapshot, input: &Input) -> Self {
        let record = &input.ownership.record;
        let mut all: BTreeMap<Principal, Login> = BTreeMap::new();
        for line in logins(snapshot.map()) {
            let entry = line.line;
            let claim = record.0.get(&entry.principal).filter(|_| Owner::of(&line, record) != Owner::Foreign);
            let access = Access::of(&entry.grant, claim, input);
            all.insert(entry.principal, Login { arn: entry.arn.to_string(), access, store: Backend::AwsAuth });
        }
        // Of two spellings any request may get either, so each counts.
        for line in Lookup::new(snapshot.map()).by_principal().filter(|lines| lines.len() > 1).flat_map(in_use) {
            let entry = line.line;
            if all.get(&entry.principal).is_some_and(|login| login.access.grant() != entry.grant) {
                let login = Login {
                    arn: entry.arn.to_string(),
                    access: Access::foreign(&entry.grant),
                    store: Backend::AwsAuth,
                };
                all.insert(Principal::of(["spelling", &entry.arn]), login);
            }
        }
        for arn in accounts(snapshot.map()).into_iter().map(account_pattern) {
            all.insert(Principal::of_arn(&arn), Login { arn, access: account_access(), store: Backend::AwsAuth });
        }
        // An access entry overrides the line.
        for stored in &snapshot.entries {
            let (entry, claim) = match &stored.body {
                AccessEntry::Ours(it) if it.marks.established || it.is_synced() => (&it.line, Some(&it.claim)),
                AccessEntry::Foreign(it) => (&it.line, None),
                _ => continue,
            };
            let has_line = all.get(&entry.principal).is_some_and(|login| login.store != Backend::AccessEntries);
            let store = if has_line { Backend::Both } else { Backend::AccessEntries };
            let access = Access::of(&entry.grant, claim, input);
            all.insert(entry.principal, Login { arn: entry.arn.to_string(), access, store });
        }
        Self(all)
    }

    /// `held` are those whose loss of access the guard has begun to hold.
    pub fn changes_to(&self, after: &Self, held: &HashMap<Principal, LossKind>) -> Vec<AccessChange> {
        let principals: BTreeSet<_> = self.0.keys().chain(after.0.keys()).collect();
        let change = |principal: &Principal| {
            let arn = after.0.get(principal).or(self.0.get(principal))?.arn.clone();
            let [before, after] = [self, after].map(|logins| logins.0.get(principal).map(|login| &login.access));
            let held = held.get(principal).copied();
            let action = action(before, after).or(held.map(|_| Action::Hold))?;
            let admin = before.into_iter().chain(after).any(|access| access.grant().is_admin());
            Some(AccessChange { action, held, arn, admin, before: before.cloned(), after: after.cloned() })
        };
        principals.into_iter().filter_map(change).collect()
    }

    /// The changes to `passing` that give other rights than `after` does, and so do not last.
    pub fn passing_changes(&self, passing: &Self, after: &Self) -> Vec<AccessChange> {
        let rights = |access: Option<&Access>| access.map(Access::grant);
        let mut changes = self.changes_to(passing, &HashMap::new());
        changes.retain(|change| {
            let last = after.0.get(&Principal::of_arn(&change.arn)).map(|login| &login.access);
            let is_ours = [change.before.as_ref(), last].into_iter().flatten().any(|access| !access.is_foreign());
            let passing = rights(change.after.as_ref());
            is_ours && passing != rights(change.before.as_ref()) && passing != rights(last)
        });
        changes
    }

    /// Those who have access on both sides, but in another place. Admins first.
    pub fn moves_to(&self, after: &Self) -> Vec<Move> {
        let moved = |(principal, new): (&Principal, &Login)| {
            let old = self.0.get(principal).filter(|old| old.store != new.store)?;
            Some(Move {
                arn: new.arn.clone(),
                admin: new.access.grant().is_admin(),
                before: old.store,
                after: new.store,
            })
        };
        let mut moves: Vec<_> = after.0.iter().filter_map(moved).collect();
        moves.sort_by_cached_key(|it| (!it.admin, it.arn.to_lowercase()));
        moves
    }
}

/// It is no change that access passes from one of our mappings to another, as in a rename.
fn action(before: Option<&Access>, after: Option<&Access>) -> Option<Action> {
    let (before, after) = match (before, after) {
        (None, _) => return Some(Action::Grant),
        (_, None) => return Some(Action::Revoke),
        (Some(before), Some(after)) => (before, after),
    };
    match (before.is_foreign(), after.is_foreign()) {
        _ if before.grant() != after.grant() => Some(Action::Update),
        (true, false) => Some(Action::Adopt),
        (false, true) => Some(Action::Release),
        _ => (before.expires_at != after.expires_at).then_some(Action::Update),
    }
}

//! The logins of one side by their principal, and the difference between two such lists.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::access::decide::Input;
use crate::access::decide::guard::LossKind;
use crate::access::entries::Backend;
use crate::access::inventory::{Login, Origin};
use crate::access::ownership::Principal;
use crate::access::views::Usage;
use crate::model::{Note, Reason};
use crate::plugin::identity::Access;
use crate::plugin::plan::report::{AccessChange, Action, Move};

/// The login that a principal gets.
struct InUse {
    principal: Principal,
    arn: String,
    access: Access,
    /// Where the principal has it.
    store: Backend,
}

pub struct Logins {
    pub all: Vec<Login>,
    in_use: BTreeMap<Principal, InUse>,
}

impl Logins {
    pub fn new(all: Vec<Login>, input: &Input) -> Self {
        let overridden = all.iter().filter(|login| matches!(login.usage, Usage::Overridden(_)));
        let overridden: HashSet<_> = overridden.map(|login| login.principal).collect();
        let mut working: Vec<_> =
            all.iter().rev().filter(|it| it.works() && !matches!(it.origin, Origin::Key(_))).collect();
        working.sort_by_key(|login| !login.grant.is_admin());
        let mut in_use: BTreeMap<Principal, InUse> = BTreeMap::new();
        for login @ Login { principal, arn, grant, origin, .. } in working {
            // Of two spellings any request may get either, so each counts.
            let key = match in_use.get(principal) {
                Some(first) if first.access.grant() == *grant => continue,
                Some(_) => Principal::of(["spelling", arn]),
                None => *principal,
            };
            let store = match (origin.is_entry(), overridden.contains(principal)) {
                (false, _) => Backend::AwsAuth,
                (true, true) => Backend::Both,
                (true, false) => Backend::AccessEntries,
            };
            in_use.insert(
                key,
                InUse { principal: *principal, arn: arn.to_string(), access: Access::of(login, input), store },
            );
        }
        Self { all, in_use }
    }

    /// `held` are those whose loss of access the guard has begun to hold.
    pub fn changes_to(&self, after: &Self, held: &HashMap<Principal, LossKind>) -> Vec<AccessChange> {
        let keys: BTreeSet<_> = self.in_use.keys().chain(after.in_use.keys()).collect();
        let change = |key: &Principal| {
            let InUse { principal, arn, .. } = after.in_use.get(key).or(self.in_use.get(key))?;
            let [before, after] = [self, after].map(|logins| logins.in_use.get(key).map(|login| login.access.clone()));
            let held = held.get(key).copied();
            let action = action(before.as_ref(), after.as_ref()).or(held.map(|_| Action::Hold))?;
            let admin = before.iter().chain(&after).any(|access| access.grant().is_admin());
            Some(AccessChange { action, held, principal: *principal, arn: arn.clone(), admin, before, after })
        };
        keys.into_iter().filter_map(change).collect()
    }

    /// The changes to `passing` that give other rights than `after` does, and so do not last.
    pub fn passing_changes(&self, passing: &Self, after: &Self) -> Vec<AccessChange> {
        let rights = |access: Option<&Access>| access.map(Access::grant);
        let mut changes = self.changes_to(passing, &HashMap::new());
        changes.retain(|change| {
            let last = after.in_use.get(&change.principal).map(|login| &login.access);
            let is_ours = [change.before.as_ref(), last].into_iter().flatten().any(|access| !access.is_foreign());
            let passing = rights(change.after.as_ref());
            is_ours && passing != rights(change.before.as_ref()) && passing != rights(last)
        });
        changes
    }

    /// Those who have access on both sides, but in another place.
    pub fn moves_to(&self, after: &Self) -> Vec<Move> {
        let moved = |(key, new): (&Principal, &InUse)| {
            let old = self.in_use.get(key).filter(|old| old.store != new.store)?;
            let admin = new.access.grant().is_admin();
            Some(Move { principal: new.principal, arn: new.arn.clone(), admin, before: old.store, after: new.store })
        };
        after.in_use.iter().filter_map(moved).collect()
    }

    /// A warning for each foreign line that `after` adds, and that does nothing.
    pub fn new_unused_lines(&self, after: &Self) -> Vec<Note> {
        let is_a_line = |login: &&Login| matches!(login.origin, Origin::Line { .. });
        let text = |login: &Login| (login.arn.clone(), login.grant.digest());
        let known: HashSet<_> = self.all.iter().filter(is_a_line).map(text).collect();
        let new = after.all.iter().filter(is_a_line).filter(|it| it.claim.is_none() && !known.contains(&text(it)));
        let note = |login: &Login| {
            let cause = login.usage.cause().filter(|_| !login.works())?;
            Some(Note::new(
                Reason::UnusedLine,
                format!("{}, for {:?}, does nothing: {cause}", login.origin.position(), login.arn),
            ))
        };
        new.filter_map(note).collect()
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

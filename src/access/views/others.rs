//! The audit trail of what others change, and the warnings that some of that deserves.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::audit::{ACCESS_ENTRY, AWS_AUTH, Kind, for_ever};
use super::logins::logins;
use super::{AuditLine, Notice, Owner, Remaining};
use crate::access::Grant;
use crate::access::aws_auth::{ACCOUNTS, AwsAuth, Key, Line, List, Located, Lookup, Map, Reading};
use crate::access::decide::guard::Admins;
use crate::access::decide::{Input, Placed, Plan};
use crate::access::entries::Difference;
use crate::access::ownership::{Principal, Record};
use crate::access::quoted::Quoted;
use crate::model::{self, Note, Reason};
use crate::rbac::AdminNames;

/// A change that we found, and did not make.
#[derive(Debug, PartialEq)]
pub struct ForeignChange {
    pub line: AuditLine,
    place: Place,
    pub makes_an_admin: bool,
    ends_an_admin: bool,
    ends_a_node: bool,
}

#[derive(Debug, PartialEq)]
enum Place {
    /// Of aws-auth.
    Key(&'static str),
    AccessEntry(model::Key),
}

impl ForeignChange {
    /// None if the two give the same.
    fn between(before: Option<&Line>, after: Option<&Line>, place: Place, admins: &AdminNames) -> Option<Self> {
        let [old, new] = [before, after].map(|line| line.map(|line| &line.grant));
        let kind = match (old, new) {
            _ if old == new => return None,
            (None, _) => Kind::Grant,
            (_, None) => Kind::Revoke,
            _ => Kind::Update,
        };
        let line = AuditLine::new(kind, &after.or(before)?.arn, String::new(), old.map(for_ever), new.map(for_ever));
        let store = if matches!(place, Place::Key(_)) { AWS_AUTH } else { ACCESS_ENTRY };
        let [was_admin, is_admin] = line.is_an_admins(admins);
        Some(Self {
            line: AuditLine { store, ..line },
            place,
            makes_an_admin: is_admin && !was_admin,
            ends_an_admin: was_admin && !is_admin,
            ends_a_node: old.is_some_and(Grant::is_for_nodes) && !new.is_some_and(Grant::is_for_nodes),
        })
    }

    pub fn of_entry(Difference { key, before, after }: &Difference, admins: &AdminNames) -> Option<Self> {
        Self::between(before.as_ref(), after.as_ref(), Place::AccessEntry(key.clone()), admins)
    }

    fn manager<'a>(&self, aws_auth: &'a AwsAuth) -> &'a str {
        match self.place {
            Place::Key(key) => aws_auth.writer_of(key),
            Place::AccessEntry(_) => "unknown",
        }
    }

    fn new_admin(&self, manager: &str) -> Note {
        let AuditLine { arn, after, .. } = &self.line;
        let message = match &self.place {
            Place::Key(key) => format!(
                "{} became cluster admin through a line in {key} that no mapping asks for, \
                 written by the field manager {manager:?}: it is now {after}",
                Quoted(arn)
            ),
            Place::AccessEntry(key) => {
                format!("{arn} became cluster admin through the AccessEntry {key}, which no mapping asks for")
            }
        };
        Note::new(Reason::ForeignAdmin, message)
    }

    fn lost_node(&self, manager: &str) -> Note {
        let AuditLine { arn, before, .. } = &self.line;
        let message = format!(
            "the field manager {manager:?} took the access of a node from {}. If nodes still use that role, \
             put it back: it was {before}",
            Quoted(arn)
        );
        Note::new(Reason::NodeAccessRemoved, message)
    }

    fn lost_last_admin(&self, manager: &str) -> Note {
        let AuditLine { arn, before, .. } = &self.line;
        let message = format!(
            "the field manager {manager:?} took the rights of an admin from {}, and no admin was left. Unless a mapping \
             asks for it, or you have another way in, put it back: it was {before}",
            Quoted(arn)
        );
        Note::new(Reason::LastAdminRemoved, message)
    }
}

/// `map` is as the changes leave it.
pub fn notices(changes: Vec<ForeignChange>, aws_auth: &AwsAuth, map: &Map, input: &Input) -> Vec<Notice> {
    if changes.is_empty() {
        return Vec::new();
    }
    let remaining = Remaining::new(input, map);
    let mut warnings = Vec::new();
    let last_admin = changes.iter().rfind(|change| change.ends_an_admin);
    if let Some(change) = last_admin.filter(|_| Admins::of(input, &Lookup::new(map)).is_empty()) {
        warnings.push(change.lost_last_admin(change.manager(aws_auth)));
    }
    let mut notices = Vec::new();
    for mut change in changes {
        let manager = change.manager(aws_auth);
        warnings.extend(change.makes_an_admin.then(|| change.new_admin(manager)));
        warnings.extend(change.ends_a_node.then(|| change.lost_node(manager)));
        remaining.correct(&mut change.line);
        notices.push(change.line.notice(manager, &input.admins));
    }
    notices.into_iter().chain(warnings.into_iter().map(Notice::Warning)).collect()
}

/// The foreign lines that take effect through a plan's revocations. Until then they changed no access.
pub fn uncovered(plan: &Plan) -> Vec<ForeignChange> {
    let change = |Placed { key, line, .. }: &Placed| {
        ForeignChange::between(None, Some(line), Place::Key(key.name()), &plan.input.admins)
    };
    plan.decision.uncovered.iter().filter_map(change).collect()
}

/// aws-auth as we last saw it, or wrote it.
#[derive(Default)]
pub struct LastMap {
    map: Option<Map>,
    /// Each key as it was when it could last be read.
    readable: BTreeMap<Key, Rc<List>>,
}

impl LastMap {
    /// What has changed since the last call. The first call has nothing to compare with.
    pub fn compare(&mut self, map: &Map, record: &Record, admins: &AdminNames) -> Vec<ForeignChange> {
        let after = self.with_known_lists(map);
        let mut changes = Vec::new();
        if let Some(before) = &self.map {
            changes = self.login_changes(before, &after, record, admins);
            changes.extend(accounts_change(&before.accounts, &after.accounts));
        }
        self.set(after);
        changes
    }

    /// Takes in lists that we wrote ourselves.
    pub fn include(&mut self, lists: &[Rc<List>]) {
        if let Some(map) = &self.map {
            self.set(map.with(lists));
        }
    }

    fn set(&mut self, map: Map) {
        self.readable.extend(map.lists.iter().flatten().map(|list| (list.key, list.clone())));
        self.map = Some(map);
    }

    /// A key that is beyond our limits counts as unchanged, since its lines may well work.
    fn with_known_lists(&self, map: &Map) -> Map {
        let mut map = map.clone();
        for key in Key::BOTH {
            if let (Some(before), Err(broken)) = (&self.map, map.list(key))
                && !broken.is_lost
            {
                map.lists[key as usize] = before.list(key).clone();
            }
        }
        map
    }

    fn login_changes(&self, before: &Map, after: &Map, record: &Record, admins: &AdminNames) -> Vec<ForeignChange> {
        let has_changed = |key: &Key| !is_same(before.list(*key), after.list(*key));
        if !Key::BOTH.iter().any(has_changed) {
            return Vec::new();
        }
        let mut pairs: BTreeMap<Principal, (Option<Located>, Option<Located>)> = BTreeMap::new();
        for login in logins(before) {
            pairs.entry(login.line.principal).or_default().0 = Some(login);
        }
        for login in logins(after) {
            pairs.entry(login.line.principal).or_default().1 = Some(login);
        }
        let change = |(old, new): (Option<Located>, Option<Located>)| {
            let key = [new, old].into_iter().flatten().map(|login| login.list.key).find(has_changed)?;
            let change =
                ForeignChange::between(old.map(|it| it.line), new.map(|it| it.line), Place::Key(key.name()), admins)?;
            let is_news = |login: Located| {
                Owner::of(&login, record) == Owner::Foreign && !self.was_admin_before_it_broke(login, before, admins)
            };
            Some(ForeignChange { makes_an_admin: change.makes_an_admin && new.is_some_and(is_news), ..change })
        };
        pairs.into_values().filter_map(change).collect()
    }

    /// If the key broke before we first saw it, the broken text is all that there is to go by.
    fn was_admin_before_it_broke(
        &self,
        Located { list, line, .. }: Located,
        before: &Map,
        admins: &AdminNames,
    ) -> bool {
        let Err(broken) = before.list(list.key) else { return false };
        match self.readable.get(&list.key) {
            Some(list) => list
                .lines()
                .any(|(_, old)| old.principal == line.principal && old.grant.is_admin_among(admins, &old.arn)),
            None => broken.mention_of(&line.principal).is_some(),
        }
    }
}

fn is_same(one: &Reading, other: &Reading) -> bool {
    match (one, other) {
        (Ok(one), Ok(other)) => one.text == other.text,
        _ => one.is_err() && other.is_err(),
    }
}

/// It names no principal and gives no group, so its text is shown as it is.
fn accounts_change(before: &str, after: &str) -> Option<ForeignChange> {
    (before != after).then(|| ForeignChange {
        line: AuditLine {
            before: Quoted(before).to_string(),
            after: Quoted(after).to_string(),
            ..AuditLine::new(Kind::Update, ACCOUNTS, String::new(), None, None)
        },
        place: Place::Key(ACCOUNTS),
        makes_an_admin: false,
        ends_an_admin: false,
        ends_a_node: false,
    })
}

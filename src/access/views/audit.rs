//! The audit trail: one line for each change of access, ours or anybody else's.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use jiff::Timestamp;
use strum::Display;

use super::logins::logins;
use super::{Notice, Owner, warnings};
use crate::access::Grant;
use crate::access::aws_auth::{ACCOUNTS, AwsAuth, Key, Line, List, Located, Map, Reading};
use crate::access::decide::{Input, LineChange, MappingOutcome, Placed, Plan, Removal, Request};
use crate::access::entries::{Difference, Effect, EntryWrite};
use crate::access::mapping::{Mapping, Wanted, audit_name};
use crate::access::ownership::{Principal, Record};
use crate::access::quoted::Quoted;
use crate::model::{FIELD_MANAGER, Note, Reason};

/// The two places that hold access.
pub const AWS_AUTH: &str = "aws-auth";
pub const ACCESS_ENTRY: &str = "access-entry";
/// An Event is a request to the API server, and a first start may make thousands of changes.
const MOST_EVENTS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Display)]
pub enum Kind {
    Grant,
    Update,
    Revoke,
    Release,
    Adopt,
    /// A move between backends writes the access here. It was in force already.
    Copy,
    /// A move between backends removes the access from here. It stays in force.
    Retire,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AuditLine {
    pub change: Kind,
    /// [`AWS_AUTH`] or [`ACCESS_ENTRY`].
    pub store: &'static str,
    pub arn: String,
    /// Empty for another writer's change, and for a mapping that was deleted while we were down.
    pub mapping: String,
    /// The username, groups and any expiry, as JSON. Empty if there was no line.
    pub before: String,
    pub after: String,
    /// It has `system:masters`, before or after.
    pub concerns_an_admin: bool,
}

/// A grant, and when it expires.
type Access<'a> = (&'a Grant, Option<Timestamp>);

fn shown(access: Option<Access>) -> String {
    match access {
        None => String::new(),
        Some((grant, None)) => grant.to_string(),
        Some((grant, Some(time))) => format!(r#"{},"expiresAt":"{time}"}}"#, grant.to_string().trim_end_matches('}')),
    }
}

impl AuditLine {
    fn new(change: Kind, arn: &str, mapping: String, before: Option<Access>, after: Option<Access>) -> Self {
        let concerns_an_admin = before.into_iter().chain(after).any(|(grant, _)| grant.is_admin());
        let before = shown(before);
        let after = shown(after);
        Self { change, store: AWS_AUTH, arn: arn.into(), mapping, before, after, concerns_an_admin }
    }

    /// The line for a write of an AccessEntry.
    pub fn of_entry(effect: &Effect) -> Self {
        let [before, after] = [&effect.before, &effect.after].map(|it| it.as_ref().map(|(grant, time)| (grant, *time)));
        Self { store: ACCESS_ENTRY, ..Self::new(effect.kind, &effect.arn, effect.mapping.clone(), before, after) }
    }

    /// A move of a thousand mappings would otherwise bury the Events that matter.
    fn deserves_an_event(&self) -> bool {
        self.concerns_an_admin || !matches!(self.change, Kind::Copy | Kind::Retire)
    }

    fn event(&self) -> Note {
        let Self { change, store, arn, mapping, before, after, .. } = self;
        let place = if *store == AWS_AUTH { "a line in aws-auth" } else { "an AccessEntry" };
        let whose = if mapping.is_empty() { "a deleted mapping".into() } else { format!("the mapping {mapping:?}") };
        let (reason, message) = match change {
            Kind::Grant => (Reason::Granted, format!("{arn} is now {after}, for {whose}")),
            Kind::Update => (Reason::Updated, format!("{arn} is now {after}, for {whose}; it was {before}")),
            Kind::Revoke => (Reason::Revoked, format!("{arn} is no longer {before}, as it was for {whose}")),
            Kind::Release => (Reason::Released, format!("{arn} stays {after}, but no longer belongs to {whose}")),
            Kind::Adopt => (Reason::Adopted, format!("{arn} stays {after}, and now belongs to {whose}")),
            Kind::Copy => return Note::new(Reason::Moved, format!("{arn} stays {after}, and now has {place} too")),
            Kind::Retire => return Note::new(Reason::Moved, format!("{arn} stays {after}, with no need of {place}")),
        };
        Note::new(reason, if *store == AWS_AUTH { message } else { format!("through {place}, {message}") })
    }
}

/// What there is to say once the plan has been written over `aws_auth`.
pub fn of_plan(plan: &Plan, aws_auth: &AwsAuth) -> Vec<Notice> {
    let mut notices = of_our_write(our_changes(plan));
    notices.extend(uncovered(plan).into_iter().flat_map(|change| change.notices(aws_auth)));
    notices.extend(warnings::after_writing(plan).into_iter().map(Notice::Warning));
    notices
}

/// What there is to say once the write has succeeded.
pub fn of_entry_write(write: &EntryWrite) -> Vec<Notice> {
    let mut notices = of_our_write(write.effect.iter().map(AuditLine::of_entry).collect());
    notices.extend(write.warnings.iter().cloned().map(Notice::Warning));
    notices
}

fn of_our_write(lines: Vec<AuditLine>) -> Vec<Notice> {
    let events = events(&lines).into_iter().map(Notice::Done);
    lines.into_iter().map(|line| Notice::Audit(line, FIELD_MANAGER.into())).chain(events).collect()
}

pub fn our_changes(plan: &Plan) -> Vec<AuditLine> {
    let Plan { decision, input, .. } = plan;
    let changed: HashSet<_> =
        decision.lines.iter().filter_map(|change| Some(change.request()?.mapping.owner)).collect();
    let new_expiry = |(_, outcome): (&Mapping, &MappingOutcome)| match outcome {
        MappingOutcome::Owns(request) if !changed.contains(&request.mapping.owner) => {
            let before = stored_expiry(request, input);
            (before != request.wanted.expires_at)
                .then(|| granted(Kind::Update, request, Some((&request.wanted.grant, before))))
        }
        _ => None,
    };
    let of_lines = decision.lines.iter().filter_map(|change| our_change(change, input));
    of_lines.chain(plan.outcomes().filter_map(new_expiry)).collect()
}

/// The Normal Events for the lines of one write, those about admins first.
pub fn events(lines: &[AuditLine]) -> Vec<Note> {
    let lines: Vec<_> = lines.iter().filter(|line| line.deserves_an_event()).collect();
    let admins = lines.iter().filter(|line| line.concerns_an_admin);
    let others = lines.iter().filter(|line| !line.concerns_an_admin);
    let mut events: Vec<_> = admins.chain(others).take(MOST_EVENTS).map(|line| line.event()).collect();
    if lines.len() > MOST_EVENTS {
        let more = lines.len() - MOST_EVENTS;
        let message =
            format!("{more} more changes were in the same write: see \"access changed\" in the operator's log");
        events.push(Note::new(Reason::MoreChanges, message));
    }
    events
}

fn our_change(change: &LineChange, input: &Input) -> Option<AuditLine> {
    Some(match change {
        LineChange::Add(request) => granted(Kind::Grant, request, None),
        LineChange::Restore(request) => {
            let Wanted { principal, grant, expires_at, .. } = &*request.wanted;
            let of_entry = &input.entries.as_ref()?.living(principal)?.line.grant;
            granted(if of_entry == grant { Kind::Copy } else { Kind::Update }, request, Some((of_entry, *expires_at)))
        }
        LineChange::Replace(request, ours) => {
            granted(Kind::Update, request, Some((&ours.line.grant, stored_expiry(request, input))))
        }
        LineChange::Adopt(request) => granted(Kind::Adopt, request, Some(for_ever(&request.wanted.grant))),
        LineChange::Retire(request, _) => {
            granted(Kind::Retire, request, Some((&request.wanted.grant, request.wanted.expires_at)))
        }
        LineChange::Revoke(removal, _) => removed(Kind::Revoke, removal, input),
        LineChange::Release(removal) => removed(Kind::Release, removal, input),
        LineChange::Forget(_) => return None,
    })
}

fn stored_expiry(Request { wanted, .. }: &Request, Input { ownership, .. }: &Input) -> Option<Timestamp> {
    ownership.stored_expiry(&wanted.principal, ownership.record.0.get(&wanted.principal)?)
}

fn granted(kind: Kind, Request { mapping, wanted, .. }: &Request, before: Option<Access>) -> AuditLine {
    AuditLine::new(kind, &wanted.arn.text, mapping.audit_name(), before, Some((&wanted.grant, wanted.expires_at)))
}

fn removed(kind: Kind, removal: &Removal, input: &Input) -> AuditLine {
    let deleted = input.deleted.get(&removal.owner).map(|deleted| deleted.name.as_str());
    let name = deleted.or_else(|| Some(&input.mappings.get(&removal.owner)?.name)).unwrap_or_default();
    let before = Some((&removal.line.grant, removal.expires_at));
    let after = if kind == Kind::Release { before } else { None };
    AuditLine::new(kind, &removal.line.arn, audit_name(removal.from_chart, name), before, after)
}

/// A change that we found, and did not make.
#[derive(Debug, PartialEq)]
pub struct ForeignChange {
    pub line: AuditLine,
    /// The key of aws-auth that changed.
    pub key: &'static str,
    pub makes_an_admin: bool,
}

impl ForeignChange {
    pub fn notices(self, aws_auth: &AwsAuth) -> impl Iterator<Item = Notice> {
        let manager = aws_auth.writer_of(self.key);
        let warning = self.warning(manager).map(Notice::Warning);
        std::iter::once(Notice::Audit(self.line, manager.into())).chain(warning)
    }

    fn warning(&self, manager: &str) -> Option<Note> {
        let AuditLine { arn, after, .. } = &self.line;
        let message = || {
            format!(
                "{} gained system:masters through a line in {} that no mapping asks for, \
                 written by the field manager {manager:?}: it is now {after}",
                Quoted(arn),
                self.key
            )
        };
        self.makes_an_admin.then(|| Note::new(Reason::ForeignAdmin, message()))
    }
}

/// Another writer's change to an AccessEntry, with a warning if that makes an admin.
pub fn of_foreign_entry(Difference { key, before, after }: &Difference) -> Vec<Notice> {
    let [old, new] = [before, after].map(|line| line.as_ref().map(|line| &line.grant));
    let (Some(kind), Some(Line { arn, .. })) = (kind_of(old, new), after.as_ref().or(before.as_ref())) else {
        return Vec::new();
    };
    let line = AuditLine::new(kind, arn, String::new(), old.map(for_ever), new.map(for_ever));
    let warning = becomes_admin(old, new).then(|| {
        let message = format!("{arn} became cluster admin through the AccessEntry {key}, which no mapping asks for");
        Notice::Warning(Note::new(Reason::ForeignAdmin, message))
    });
    std::iter::once(Notice::Audit(AuditLine { store: ACCESS_ENTRY, ..line }, "unknown".into())).chain(warning).collect()
}

fn kind_of(old: Option<&Grant>, new: Option<&Grant>) -> Option<Kind> {
    match (old, new) {
        _ if old == new => None,
        (None, _) => Some(Kind::Grant),
        (_, None) => Some(Kind::Revoke),
        _ => Some(Kind::Update),
    }
}

fn becomes_admin(old: Option<&Grant>, new: Option<&Grant>) -> bool {
    new.is_some_and(Grant::is_admin) && !old.is_some_and(Grant::is_admin)
}

/// The foreign lines that take effect through a plan's revocations. Until then they changed no access.
pub fn uncovered(plan: &Plan) -> Vec<ForeignChange> {
    let foreign_change = |Placed { key, line, .. }: &Placed| ForeignChange {
        line: AuditLine::new(Kind::Grant, &line.arn, String::new(), None, Some(for_ever(&line.grant))),
        key: key.name(),
        makes_an_admin: line.grant.is_admin(),
    };
    plan.decision.uncovered.iter().map(foreign_change).collect()
}

/// aws-auth as we last saw it, or wrote it.
#[derive(Default)]
pub struct LastMap(Option<Map>);

impl LastMap {
    /// What has changed since the last call. The first call has nothing to compare with.
    pub fn compare(&mut self, map: &Map, record: &Record) -> Vec<ForeignChange> {
        let Some(before) = self.replace(map) else { return Vec::new() };
        let Some(after) = &self.0 else { return Vec::new() };
        let mut changes = login_changes(&before, after, record);
        changes.extend(accounts_change(&before.accounts, &after.accounts));
        changes
    }

    /// Takes in lists that we wrote ourselves.
    pub fn include(&mut self, lists: &[Rc<List>]) {
        self.0 = self.0.as_ref().map(|map| map.with(lists));
    }

    /// Returns what was seen before. A key that is beyond our limits counts as unchanged, since
    /// its lines may well work.
    fn replace(&mut self, map: &Map) -> Option<Map> {
        let mut map = map.clone();
        for key in Key::BOTH {
            if let (Some(before), Err(broken)) = (&self.0, map.list(key))
                && !broken.is_lost
            {
                map.lists[key as usize] = before.list(key).clone();
            }
        }
        self.0.replace(map)
    }
}

fn is_same(one: &Reading, other: &Reading) -> bool {
    match (one, other) {
        (Ok(one), Ok(other)) => one.text == other.text,
        _ => one.is_err() && other.is_err(),
    }
}

fn login_changes(before: &Map, after: &Map, record: &Record) -> Vec<ForeignChange> {
    let changed: Vec<_> = Key::BOTH.into_iter().filter(|key| !is_same(before.list(*key), after.list(*key))).collect();
    if changed.is_empty() {
        return Vec::new();
    }
    let mut pairs: BTreeMap<Principal, (Option<Located>, Option<Located>)> = BTreeMap::new();
    for login in logins(before) {
        pairs.entry(login.line.principal).or_default().0 = Some(login);
    }
    for login in logins(after) {
        pairs.entry(login.line.principal).or_default().1 = Some(login);
    }
    pairs.into_values().filter_map(|(before, after)| login_change(before, after, &changed, record)).collect()
}

fn login_change(
    before: Option<Located>,
    after: Option<Located>,
    changed: &[Key],
    record: &Record,
) -> Option<ForeignChange> {
    let old = before.map(|login| &login.line.grant);
    let new = after.map(|login| &login.line.grant);
    let kind = kind_of(old, new)?;
    let key = [after, before].into_iter().flatten().map(|login| login.list.key).find(|key| changed.contains(key))?;
    let is_foreign = after.is_some_and(|login| Owner::of(&login, record) == Owner::Foreign);
    Some(ForeignChange {
        line: AuditLine::new(kind, &after.or(before)?.line.arn, String::new(), old.map(for_ever), new.map(for_ever)),
        key: key.name(),
        makes_an_admin: is_foreign && becomes_admin(old, new),
    })
}

fn for_ever(grant: &Grant) -> Access<'_> {
    (grant, None)
}

/// It names no principal and gives no group, so its text is shown as it is.
fn accounts_change(before: &str, after: &str) -> Option<ForeignChange> {
    let line = || AuditLine {
        change: Kind::Update,
        store: AWS_AUTH,
        arn: ACCOUNTS.into(),
        mapping: String::new(),
        before: Quoted(before).to_string(),
        after: Quoted(after).to_string(),
        concerns_an_admin: false,
    };
    (before != after).then(|| ForeignChange { line: line(), key: ACCOUNTS, makes_an_admin: false })
}

//! The audit trail: one line for each change of access. This file has ours, and `others` everyone else's.

use std::collections::HashSet;
use std::rc::Rc;

use jiff::Timestamp;
use strum::Display;

use super::{Notice, Remaining, others, warnings};
use crate::access::Grant;
use crate::access::aws_auth::{AwsAuth, Map};
use crate::access::decide::{Input, LineChange, MappingOutcome, Plan, Removal, Request};
use crate::access::entries::{Effect, EntryWrite, Ours};
use crate::access::mapping::{Mapping, Wanted, audit_name};
use crate::model::{FIELD_MANAGER, Note, Reason};
use crate::rbac::AdminNames;

/// The two places that hold access.
pub const AWS_AUTH: &str = "aws-auth";
pub const ACCESS_ENTRY: &str = "access-entry";
/// An Event is a request to the API server, and a first start may make thousands of changes.
const MOST_EVENTS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Display)]
pub enum Kind {
    Grant,
    Update,
    /// The access has ended.
    Revoke,
    /// A line or an object was removed to end the access, but something else still gives that.
    Remove,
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
    /// Those of `before` and `after`.
    pub grants: [Option<Grant>; 2],
}

/// A grant, and when it expires.
pub type Access<'a> = (&'a Grant, Option<Timestamp>);

fn shown(access: Option<Access>) -> String {
    match access {
        None => String::new(),
        Some((grant, None)) => grant.to_string(),
        Some((grant, Some(time))) => format!(r#"{},"expiresAt":"{time}"}}"#, grant.to_string().trim_end_matches('}')),
    }
}

impl AuditLine {
    pub fn new(change: Kind, arn: &str, mapping: String, before: Option<Access>, after: Option<Access>) -> Self {
        let grants = [before, after].map(|access| access.map(|(grant, _)| grant.clone()));
        let before = shown(before);
        let after = shown(after);
        Self { change, store: AWS_AUTH, arn: arn.into(), mapping, before, after, grants }
    }

    /// The line for a write of an AccessEntry.
    pub fn of_entry(effect: &Effect) -> Self {
        let [before, after] = [&effect.before, &effect.after].map(|it| it.as_ref().map(|(grant, time)| (grant, *time)));
        Self { store: ACCESS_ENTRY, ..Self::new(effect.kind, &effect.arn, effect.mapping.clone(), before, after) }
    }

    /// Before and after.
    pub fn is_an_admins(&self, admins: &AdminNames) -> [bool; 2] {
        self.grants.each_ref().map(|grant| grant.as_ref().is_some_and(|it| it.is_admin_among(admins, &self.arn)))
    }

    /// `manager` is the field manager that made the change.
    pub fn notice(self, manager: &str, admins: &AdminNames) -> Notice {
        let [was_admin, is_admin] = self.is_an_admins(admins);
        Notice::Audit { line: self.into(), manager: manager.into(), was_admin, is_admin }
    }

    fn event(&self) -> Note {
        let Self { change, store, arn, mapping, before, after, .. } = self;
        let place = if *store == AWS_AUTH { "a line in aws-auth" } else { "an AccessEntry" };
        let whose = if mapping.is_empty() { "a deleted mapping".into() } else { format!("the mapping {mapping:?}") };
        let (reason, message) = match change {
            Kind::Grant => (Reason::Granted, format!("{arn} is now {after}, for {whose}")),
            Kind::Update => (Reason::Updated, format!("{arn} is now {after}, for {whose}; it was {before}")),
            Kind::Revoke => (Reason::Revoked, format!("{arn} is no longer {before}, as it was for {whose}")),
            Kind::Remove => {
                return Note::new(
                    Reason::Removed,
                    format!("{place} was removed for {arn}, whose access has yet to end"),
                );
            }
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
    if plan.decision.lines.is_empty() && plan.record == plan.input.ownership.record {
        return Vec::new();
    }
    let map = aws_auth.map.with(&plan.lists);
    let (lines, still_mapped) = our_changes(plan, &map);
    let mut notices = of_our_write(lines, &plan.input.admins);
    notices.extend(others::notices(others::uncovered(plan), aws_auth, &map, &plan.input));
    notices.extend(warnings::after_writing(plan).into_iter().chain(still_mapped).map(Notice::Warning));
    notices
}

/// What there is to say once the write has succeeded. An entry lasts until ACK has let its object go.
pub fn of_entry_write(write: &EntryWrite, admins: &AdminNames) -> Vec<Notice> {
    let change = |line: AuditLine| if write.revokes() { AuditLine { change: Kind::Remove, ..line } } else { line };
    let mut notices = of_our_write(write.effect.iter().map(AuditLine::of_entry).map(change).collect(), admins);
    notices.extend(write.warnings.iter().cloned().map(Notice::Warning));
    notices
}

/// What there is to say of our objects that have gone. One that a mapping still owns, someone else has deleted.
pub fn of_gone_entries(objects: &[Rc<Ours>], input: &Input, map: &Map) -> Vec<Notice> {
    if objects.is_empty() {
        return Vec::new();
    }
    let remaining = Remaining::new(input, map);
    let (mut ours, mut notices) = (Vec::new(), Vec::new());
    for object in objects.iter().filter(|object| !object.may_leave_its_entry()) {
        let mut line = AuditLine::of_entry(&object.effect(Kind::Revoke));
        remaining.correct(&mut line);
        let is_wanted = input.is_still_wanted(&object.line.principal, &object.claim);
        match line.change {
            Kind::Revoke if is_wanted => notices.push(line.notice("unknown", &input.admins)),
            Kind::Revoke => ours.push(line),
            _ => {}
        }
    }
    notices.extend(of_our_write(ours, &input.admins));
    notices
}

fn of_our_write(lines: Vec<AuditLine>, admins: &AdminNames) -> Vec<Notice> {
    let events = events(&lines, admins).into_iter().map(Notice::Done);
    lines.into_iter().map(|line| line.notice(FIELD_MANAGER, admins)).chain(events).collect()
}

/// With a warning for each revocation that ends no access. `map` is as the plan leaves it.
pub fn our_changes(plan: &Plan, map: &Map) -> (Vec<AuditLine>, Vec<Note>) {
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
    let mut lines: Vec<_> = of_lines.chain(plan.outcomes().filter_map(new_expiry)).collect();
    let remaining = Remaining::new(input, map);
    let warnings = lines.iter_mut().filter_map(|line| remaining.correct(line)).collect();
    (lines, warnings)
}

/// The Normal Events for the lines of one write, those about admins first.
pub fn events(lines: &[AuditLine], admins: &AdminNames) -> Vec<Note> {
    let (mut lines, mut others): (Vec<_>, Vec<_>) =
        lines.iter().partition(|line| line.is_an_admins(admins).contains(&true));
    // A move of a thousand mappings would otherwise bury the Events that matter.
    others.retain(|line| !matches!(line.change, Kind::Copy | Kind::Remove | Kind::Retire));
    lines.extend(others);
    let mut events: Vec<_> = lines.iter().take(MOST_EVENTS).map(|line| line.event()).collect();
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
    ownership.record.0.get(&wanted.principal)?.expires_at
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

pub fn for_ever(grant: &Grant) -> Access<'_> {
    (grant, None)
}

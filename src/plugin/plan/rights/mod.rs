//! What each subject gains and loses: the inventories before and after, side by side.

pub mod layout;
mod teams;

pub use teams::Team;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::rc::Rc;

use serde::Serialize;

use super::{Comparison, Edit, Finding, Level as Severity, Report};
use crate::access::inventory::{self, Change, Inventory, Level, Login, Subject};
use crate::model::{Note, Reason};
use crate::plugin::rights::shown::{Held, Named, PRINCIPAL, Step};
use crate::plugin::rights::{has_ack, roles_and_bindings, surroundings};
use crate::plugin::{Kind, Manifest};
use crate::rbac::{Binding, Missing, Objects, Rbac, RoleId, Rule};

/// What the subjects have in common.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RightsChange {
    pub subjects: Vec<Named>,
    pub before: Level,
    pub after: Level,
    /// The way to admin, for those who newly have one.
    pub step: Option<Step>,
    pub gains: Vec<Delta>,
    pub losses: Vec<Delta>,
}

#[derive(Serialize)]
pub struct Delta {
    #[serde(flatten)]
    pub held: Held,
    /// We cannot see the role's rules.
    pub unknown: bool,
    /// The other side has some of the role's rights.
    pub partial: bool,
    /// None where the role's name says it better.
    pub rules: Option<Vec<Rule>>,
}

impl RightsChange {
    pub fn raises(&self) -> bool {
        self.after > self.before
    }

    pub fn gains_the_unknown(&self) -> bool {
        self.gains.iter().any(|delta| delta.unknown)
    }

    pub fn concerns_admins(&self) -> bool {
        self.before.max(self.after) == Level::Admin
    }

    /// The worst has the highest.
    fn weight(&self) -> impl Ord + use<> {
        let is_cluster_wide = self.gains.iter().any(|delta| delta.held.namespace.is_none());
        let raised_to = self.raises().then_some(self.after);
        (raised_to, self.gains_the_unknown(), self.concerns_admins(), is_cluster_wide, !self.gains.is_empty())
    }
}

/// Before and after.
pub fn rbac(comparison: &Comparison, report: &mut Report) -> Result<[Rc<Rbac>; 2], String> {
    let missing = comparison.missing_roles;
    let mut before = roles_and_bindings(&comparison.before.objects, missing)?;
    let mut after = roles_and_bindings(&comparison.after.objects, missing)?;
    after.forget_aggregated(&before);
    if missing == Missing::IsUnknown {
        let edited: HashSet<_> = comparison.edits(Kind::ClusterRole).map(|edit| edit.id.name.as_str()).collect();
        let unseen = after.for_unseen_roles().into_iter().filter(|name| edited.contains(name));
        let notice = |name| {
            format!(
                "the ClusterRole {name} is labelled to be aggregated into a role that was not read, whose holders get its rights"
            )
        };
        report.notices.extend(unseen.map(notice));
    }
    // A role that the change makes or deletes gives nothing on the other side. If it is newly bound, it may have moved.
    let newly_bound: HashSet<_> = binding_edits(comparison).filter_map(|edit| bound_role(&edit, edit.after)).collect();
    let deleted: Vec<_> = before.roles.keys().filter(|id| !newly_bound.contains(id)).cloned().collect();
    add_as_empty(&mut before, after.roles.keys().cloned());
    add_as_empty(&mut after, deleted.into_iter());
    Ok([before, after].map(|objects| Rbac::aggregated(objects, missing).into()))
}

fn add_as_empty(objects: &mut Objects, roles: impl Iterator<Item = RoleId>) {
    for id in roles {
        objects.roles.entry(id).or_default();
    }
}

fn binding_edits(comparison: &Comparison) -> impl Iterator<Item = Edit<'_>> {
    [Kind::ClusterRoleBinding, Kind::RoleBinding].into_iter().flat_map(|kind| comparison.edits(kind))
}

fn bound_role(edit: &Edit, side: Option<&Manifest>) -> Option<RoleId> {
    Some(serde_json::from_str::<Binding>(&side?.json).ok()?.role(&edit.id.namespace))
}

pub fn compare(
    comparison: &Comparison,
    [old_logins, new_logins]: [Vec<Login>; 2],
    [old_rbac, new_rbac]: [Rc<Rbac>; 2],
    teams: &[Vec<Team>; 2],
    report: &mut Report,
) {
    let crds = comparison.is_live().then_some(&comparison.crds);
    let has_ack =
        [&comparison.before, &comparison.after].iter().any(|side| has_ack(crds, &side.objects, &side.settings));
    let before = Inventory::new(old_logins, old_rbac, surroundings(&comparison.before.settings, has_ack));
    let after = Inventory::new(new_logins, new_rbac, surroundings(&comparison.after.settings, has_ack));
    report.rights = inventory::changes(&before, &after).into_iter().map(|it| shown(it, [&after, &before])).collect();
    report.rights.extend(teams::changes(teams, [&before, &after]));
    report.rights.sort_by_cached_key(|change| (Reverse(change.weight()), change.subjects.first().cloned()));

    let is_admin = |principal, inventory: &Inventory| {
        inventory.standing(&inventory.rights(&Subject::Principal(principal))).level == Level::Admin
    };
    for change in &mut report.access {
        change.admin |= is_admin(change.principal, &before) || is_admin(change.principal, &after);
    }
    report.moves.iter_mut().for_each(|moved| moved.admin |= is_admin(moved.principal, &after));
    report.access.sort_by_cached_key(|change| (!change.admin, change.action, change.arn.to_lowercase()));
    report.moves.sort_by_cached_key(|moved| (!moved.admin, moved.arn.to_lowercase()));
    report.add_findings(comparison, &[], changed_role_refs(comparison));
}

/// Groups come first, since the others may be there as their members.
fn shown(Change { subjects, before, after, gains, losses }: Change, inventories: [&Inventory; 2]) -> RightsChange {
    let named = |subject| inventories.iter().find_map(|inventory| Named::of_subject(subject, inventory));
    let mut subjects: Vec<_> = subjects.iter().filter_map(named).collect();
    subjects.sort_by_cached_key(|it| (it.kind != "Group", it.kind != PRINCIPAL, it.clone()));
    let delta = |inventory::Delta { basis, is_unknown, is_partial, rules }: &inventory::Delta| Delta {
        held: Held::of(basis),
        unknown: *is_unknown,
        partial: *is_partial,
        rules: (!rules.is_empty()).then(|| rules.to_vec()),
    };
    let [gains, losses] = [gains, losses].map(|deltas| {
        let mut shown: Vec<_> = deltas.iter().map(delta).collect();
        shown.sort_by_key(|delta| !delta.unknown);
        shown
    });
    RightsChange { subjects, before, after: after.level, step: after.route.as_ref().map(Step::of), gains, losses }
}

/// Some tools get past the refusal by deleting the binding, so the plan shows the rights of the new role too.
fn changed_role_refs(comparison: &Comparison) -> Vec<Finding> {
    let is_changed = |edit: &Edit| {
        bound_role(edit, edit.before).zip(bound_role(edit, edit.after)).is_some_and(|(old, new)| old != new)
    };
    let changed = binding_edits(comparison).filter(is_changed);
    let message = "the API server refuses a change of roleRef: give the binding a new name, or delete it first. \
                   The plan shows the rights as they are then";
    changed.map(|edit| Finding::new(Severity::Refusal, edit.id, Note::new(Reason::InvalidSpec, message))).collect()
}

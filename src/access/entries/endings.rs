//! The objects that no mapping is to have: revoked, released, on their way out, or waiting.

use jiff::SignedDuration;

use super::marks::{Holder, Marks};
use super::notes;
use super::object::Ours;
use super::planner::{Planner, deletion, effect_on, write_to};
use super::write::{Action, marking};
use crate::access::aws_auth::map::Map;
use crate::access::decide::change::{Change, Removal};
use crate::access::mapping::Mapping;
use crate::access::views::audit::Kind;

const LONGEST_DELETION: SignedDuration = SignedDuration::from_secs(30);

impl Planner<'_> {
    pub fn revoke_and_release(&mut self, changes: &[Change], map: &Map) {
        let known = self.known;
        let object = |removal: &Removal| known.living(&removal.ours.line.principal);
        for change in changes {
            match change {
                Change::RevokeEntry(removal) => object(removal).into_iter().for_each(|it| self.revoke(it, map)),
                Change::ReleaseEntry(removal) => object(removal).into_iter().for_each(|it| self.release(it)),
                Change::Revoke(removal) => {
                    let foreign = known.foreign.get(&removal.ours.line.principal);
                    self.plan.after_writing.extend(foreign.map(|object| notes::entry_remains(object)));
                }
                _ => {}
            }
        }
    }

    fn revoke(&mut self, object: &Ours, map: &Map) {
        let mut write = deletion(object, effect_on(object, Kind::Revoke));
        if write.action == Action::Delete {
            let mut lines = map.readable().flat_map(|list| list.lines());
            let has_line = lines.any(|(_, line)| line.principal == object.line.principal);
            let is_unmanaged = !object.has_finalizer && (object.marks.established || object.ack.is_terminal);
            write.warnings.extend(has_line.then(|| notes::line_remains(&object.line.arn)));
            write.warnings.extend(is_unmanaged.then(|| notes::not_managed(&object.line.arn)));
        }
        self.remove(object, write);
    }

    pub fn look_after_the_rest(&mut self) {
        let owners = self.input.owners();
        for (principal, object) in &self.known.ours {
            if let Some(deleted_at) = object.deleted_at {
                // The error of one that was never synced may be from before its deletion.
                let has_failed = object.ack.has_failed && object.marks.established;
                if has_failed || self.has_passed(deleted_at, LONGEST_DELETION) {
                    self.note_stuck(notes::stuck(object));
                }
            } else if !self.handled.contains(principal) {
                self.keep_last_terms(object, owners.get(&object.claim.owner).copied());
            }
        }
    }

    /// An object that only waits must not forget, over a restart, what its mapping last said.
    fn keep_last_terms(&mut self, object: &Ours, owner: Option<&Mapping>) {
        let claim = &object.claim;
        let next = self.input.with_last_terms(&object.line.principal, claim, owner);
        if next != *claim || !object.is_well_marked {
            let holder = Holder::new(object.marks.holder.mapping.clone(), &next);
            let marks = Marks { holder, ..object.marks.clone() };
            self.plan.writes.push(write_to(object, Action::Patch(marking(&marks)), None));
        }
    }
}

//! What aws-auth needs so that a mapping has its access: an entry written, kept, or left to an AccessEntry.

use super::change::{Change, LineState, Request};
use super::input::Input;
use super::notes;
use super::removals::{Decider, Ours};
use crate::access::aws_auth::lookup::Located;
use crate::access::aws_auth::map::Broken;
use crate::access::aws_auth::splice::spell;
use crate::access::entries::known::Need;
use crate::access::mapping::Wanted;
use crate::access::ownership::record::{Claim, claim_bytes};
use crate::access::recovery::search::Step;
use crate::model::Note;

/// Whether writing `wanted` undoes another writer's change, since we wrote the same before.
pub fn is_repair(input: &Input, wanted: &Wanted) -> bool {
    let records = [&input.ownership.record, &input.ownership.last_written];
    records.iter().any(|record| record.0.get(&wanted.principal).is_some_and(|claim| claim.grant == wanted.digest))
}

/// None if the mapping does not get its access after all.
pub fn line_state(change: &Change) -> Option<LineState> {
    match change {
        Change::Keep(_) | Change::Adopt(_) | Change::AlreadyPresent(_) => Some(LineState::Present),
        Change::Moved(request) if request.has_foreign_copy => Some(LineState::Present),
        Change::Grant(_) | Change::Update(..) | Change::Restore(_) => Some(LineState::Coming),
        Change::Moved(_) | Change::Retire(..) | Change::Hold(..) => Some(LineState::Absent),
        _ => None,
    }
}

impl<'a> Decider<'a, '_> {
    /// `line` is our entry in aws-auth.
    pub fn write_or_hold(
        &mut self,
        request: Request<'a>,
        line: Option<Ours<'a, '_>>,
        foreign: &[Located],
    ) -> Change<'a> {
        let Request { mapping, wanted, .. } = request;
        let input = self.input;
        let has_object = self.object(&wanted.principal).is_some();
        let need = input.entries.as_ref().map_or(Need::Line, |known| known.need(mapping, wanted));
        let is_contested = input.repairs_are_paused && input.has_retired(&wanted.principal);
        // With two copies, removing one would revoke nothing, and eksctl counts them.
        let can_adopt = input.adopt && !is_contested && matches!(foreign, [only] if !only.line.has_other_fields);
        let request =
            Request { has_foreign_copy: request.has_foreign_copy && (line.is_some() || !can_adopt), ..request };
        let change = match (line, need) {
            (Some((_, entry)), Need::NoLine) if self.can_retire(entry) && !is_contested => {
                return Change::Retire(request, entry);
            }
            (Some((_, entry)), _) if entry.line.grant == wanted.grant => Change::Keep(request),
            (Some((_, entry)), _) => Change::Update(request, entry),
            (None, Need::Unknown(None)) => return Change::Skip(mapping),
            (None, Need::Unknown(Some(note))) => return Change::Hold(mapping, note),
            _ if can_adopt => Change::Adopt(request),
            _ if !foreign.is_empty() && (!has_object || wanted.expires_at.is_some()) => {
                return self.already_present(request);
            }
            (None, Need::Line) if !has_object => Change::Grant(request),
            (None, Need::Line) if foreign.is_empty() => Change::Restore(request),
            (None, _) => return self.moved(request),
        };
        let room = self.make_room(&change, wanted, input.ownership.record.0.get(&wanted.principal));
        room.map_or_else(|note| Change::Hold(mapping, note), |()| change)
    }

    fn can_retire(&self, line: Located) -> bool {
        !line.is_aliased() && !self.held.contains_key(&Step::Retire(line.line.principal))
    }

    fn moved(&mut self, request: Request<'a>) -> Change<'a> {
        // An entry of ours may be in a key that we cannot read.
        if self.map.broken().next().is_none() {
            self.forget(&request.wanted.principal);
        }
        Change::Moved(request)
    }

    /// The key that the mapping's entry belongs in or may be in, if that cannot be read.
    pub fn broken_key(&self, wanted: &Wanted) -> Option<&'a Broken> {
        let own_key = self.map.list(wanted.arn.key).as_ref().err().map(AsRef::as_ref);
        own_key.or_else(|| self.lookup.broken_mentioning(&wanted.principal))
    }

    fn already_present(&mut self, request: Request<'a>) -> Change<'a> {
        self.forget(&request.wanted.principal);
        match request.wanted.expires_at {
            Some(_) => Change::Refuse(request.mapping, notes::cannot_expire(request.wanted)),
            None => Change::AlreadyPresent(request),
        }
    }

    /// Sets aside the room that the change needs, or says why it has to wait.
    fn make_room(&mut self, change: &Change, wanted: &Wanted, claim: Option<&Claim>) -> Result<(), Note> {
        if let Change::Restore(_) | Change::Adopt(_) = change {
            self.broken_key(wanted).map_or(Ok(()), |broken| Err(broken.note.clone()))?;
        }
        if let Some(step) = change.step() {
            self.held.get(&step).map_or(Ok(()), |note| Err(note.clone()))?;
            if matches!(change, Change::Update(_, ours) if ours.is_aliased()) {
                return Err(notes::aliased(&wanted.arn.text));
            }
            // Paused, an entry that must end would be revoked, and be foreign when the rival writes it again.
            let cannot_wait =
                matches!((change, claim), (Change::Update(_, ours), Some(claim)) if self.must_end(*ours, claim));
            if self.input.repairs_are_paused && is_repair(self.input, wanted) && !cannot_wait {
                return Err(notes::contested());
            }
        }
        let (freed, needed) = match (change, self.map.list(wanted.arn.key)) {
            (Change::Update(_, ours), _) => (ours.size(), spell(ours.list, wanted.line()).len()),
            (Change::Grant(_) | Change::Restore(_), Ok(list)) => (0, spell(list, wanted.line()).len() + ",".len()),
            _ => (0, 0),
        };
        let data_room = (self.data_room + freed).checked_sub(needed).ok_or_else(notes::full)?;
        let record_room = self.record_room + claim.map_or(0, Claim::bytes);
        self.record_room = record_room.checked_sub(claim_bytes(wanted.expires_at)).ok_or_else(notes::full)?;
        self.data_room = data_room;
        Ok(())
    }
}

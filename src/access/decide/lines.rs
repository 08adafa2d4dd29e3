//! What aws-auth needs so that a mapping has its access: a line written, kept, or left to an entry.

use super::decider::{Decider, Owned};
use super::guard::LossKind;
use super::{Claiming, Input, LineChange, LineState, MappingOutcome, Request, Room, notes};
use crate::access::aws_auth::splice::spell;
use crate::access::aws_auth::{Broken, Located, letter_case};
use crate::access::entries::Need;
use crate::access::mapping::Wanted;
use crate::access::ownership::record::claim_bytes;
use crate::access::ownership::{Claim, Ending};
use crate::access::recovery::ChangeId;
use crate::model::Note;

/// Whether writing `wanted` undoes another writer's change, since we wrote the same before.
pub fn is_repair(input: &Input, wanted: &Wanted) -> bool {
    input.ownership.record.0.get(&wanted.principal).is_some_and(|claim| claim.grant == wanted.digest)
}

/// The state of the line is None if the mapping does not get its access after all.
type Served = (MappingOutcome, Option<LineState>);

impl<'a> Decider<'a> {
    /// `ours` is our line.
    pub fn write_or_hold(&mut self, request: Request, ours: Option<Located<'a>>, foreign: &[Located]) -> Served {
        let input = self.input;
        let wanted = request.wanted.clone();
        let has_entry = self.entry(&wanted.principal).is_some();
        let need = self.need(&request, ours);
        let is_contested = input.repairs_are_paused && input.has_retired(&wanted.principal);
        // With two copies, removing one would revoke nothing, and eksctl counts them.
        let can_adopt =
            input.settings.adopt && !is_contested && matches!(foreign, [only] if !only.line.has_other_fields);
        let request =
            Request { has_foreign_copy: request.has_foreign_copy && (ours.is_some() || !can_adopt), ..request };
        let (change, state) = match (ours, need) {
            (Some(ours), Need::NoLine) if self.can_retire(ours) && !is_contested => {
                self.note_ending(Owned::Line(ours), Ending::Moved);
                self.decision.lines.push(LineChange::Retire(request.clone(), ours.into()));
                return (MappingOutcome::Moved(request), Some(LineState::Absent));
            }
            (Some(ours), _) if ours.line.grant == wanted.grant && letter_case::can_match(&ours.line.arn) => {
                (None, LineState::Present)
            }
            (Some(ours), _) => (Some(LineChange::Replace(request.clone(), ours.into())), LineState::Coming),
            (None, Need::Unknown(None)) => return (MappingOutcome::Unread, None),
            (None, Need::Unknown(Some(note))) => return held(note),
            _ if can_adopt => (Some(LineChange::Adopt(request.clone())), LineState::Present),
            _ if !foreign.is_empty() && (!has_entry || wanted.expires_at.is_some()) => {
                return self.already_present(request);
            }
            (None, Need::Line) if !has_entry => (Some(LineChange::Add(request.clone())), LineState::Coming),
            (None, Need::Line) if foreign.is_empty() => (Some(LineChange::Restore(request.clone())), LineState::Coming),
            (None, _) => return self.moved(request),
        };
        let is_written = change.as_ref().is_some_and(|change| !matches!(change, LineChange::Adopt(_)));
        let hindrance = change.as_ref().and_then(|change| self.hindrance(change, &wanted, ours));
        if hindrance.is_none()
            && let Err(note) = self.take_room(change.as_ref(), &wanted, ours)
        {
            return held(note);
        }
        self.decision.intents.extend(is_written.then(|| request.clone()));
        if let Some(note) = hindrance {
            return held(note);
        }
        if is_written && let Some(outcome) = self.wait_for_ledger(&wanted, ours) {
            return (outcome, Some(LineState::Coming));
        }
        self.decision.lines.extend(change);
        (MappingOutcome::Owns(request), Some(state))
    }

    /// Until an entry is known to let an admin in, taking an admin's line away is a loss.
    fn need(&mut self, Request { mapping, wanted, .. }: &Request, ours: Option<Located<'a>>) -> Need {
        let input = self.input;
        let Some(known) = &input.entries else { return Need::Line };
        let need = known.need(mapping, wanted);
        let entries_work = input.ownership.ledger.guard.entries_work_in == known.settings.cluster;
        // Someone may have removed the line, which must not end a hold.
        let owned = ours.map(Owned::Line).or_else(|| self.entry(&wanted.principal));
        match (&need, owned, input.ownership.record.0.get(&wanted.principal)) {
            (Need::NoLine, Some(owned), Some(claim)) if !entries_work && self.is_an_admin(owned, claim) => {
                if self.may_lose(LossKind::Retirement, owned, claim, false) { need } else { Need::Line }
            }
            _ => need,
        }
    }

    /// None once the line may be written. One that takes rights away does not wait for its claim if that cannot be stored.
    fn wait_for_ledger(&self, wanted: &Wanted, ours: Option<Located>) -> Option<MappingOutcome> {
        let Claiming { stored, problem } = self.input.claiming.as_ref()?;
        match problem {
            _ if stored.as_ref().is_some_and(|ledger| ledger.covers(&wanted.principal, wanted.digest)) => None,
            None => Some(MappingOutcome::Unread),
            Some(_) if ours.is_some_and(|ours| wanted.grant.reduces(&ours.line.grant)) => None,
            Some(problem) => Some(MappingOutcome::Held(problem.clone())),
        }
    }

    fn can_retire(&self, ours: Located) -> bool {
        !ours.is_aliased() && !self.held.contains_key(&ChangeId::Retire(ours.line.principal))
    }

    fn moved(&mut self, request: Request) -> Served {
        // A line of ours may be in a key that we cannot read.
        if self.lookup.map.broken().next().is_none() {
            self.forget(&request.wanted.principal);
        }
        let state = if request.has_foreign_copy { LineState::Present } else { LineState::Absent };
        (MappingOutcome::Moved(request), Some(state))
    }

    /// The key that the mapping's line belongs in or may be in, if that cannot be read.
    pub fn broken_key(&self, wanted: &Wanted) -> Option<&'a Broken> {
        let own_key = self.lookup.map.list(wanted.arn.key).as_ref().err().map(AsRef::as_ref);
        own_key.or_else(|| self.lookup.broken_mentioning(&wanted.principal))
    }

    fn already_present(&mut self, request: Request) -> Served {
        self.forget(&request.wanted.principal);
        match request.wanted.expires_at {
            Some(_) => (MappingOutcome::Refused(notes::cannot_expire(&request.wanted)), None),
            None => (MappingOutcome::AlreadyPresent(request), Some(LineState::Present)),
        }
    }

    /// Why the change has to wait.
    fn hindrance(&self, change: &LineChange, wanted: &Wanted, ours: Option<Located>) -> Option<Note> {
        if let (LineChange::Restore(_) | LineChange::Adopt(_), Some(broken)) = (change, self.broken_key(wanted)) {
            return Some(broken.note.clone());
        }
        if let Some(note) = self.held.get(&change.id()?) {
            return Some(note.clone());
        }
        if ours.is_some_and(|ours| ours.is_aliased()) {
            return Some(notes::aliased(&wanted.arn.text));
        }
        // Paused, a line that must end would stay for as long as the rival goes on.
        let claim = self.input.ownership.record.0.get(&wanted.principal);
        let cannot_wait = ours.zip(claim).is_some_and(|(ours, claim)| self.must_end(Owned::Line(ours), claim));
        (self.input.repairs_are_paused && is_repair(self.input, wanted) && !cannot_wait).then(notes::contested)
    }

    /// Sets aside what the change and the mapping's claim need.
    fn take_room(&mut self, change: Option<&LineChange>, wanted: &Wanted, ours: Option<Located>) -> Result<(), Note> {
        let (freed, needed) = match (change, ours, self.lookup.map.list(wanted.arn.key)) {
            (Some(LineChange::Replace(..)), Some(ours), _) => (ours.size(), spell(ours.list, wanted.line()).len()),
            (Some(LineChange::Add(_) | LineChange::Restore(_)), _, Ok(list)) => {
                (0, spell(list, wanted.line()).len() + ",".len())
            }
            _ => (0, 0),
        };
        let old_claim = self.input.ownership.record.0.get(&wanted.principal).map_or(0, Claim::bytes);
        self.room = Room {
            data: (self.room.data + freed).checked_sub(needed).ok_or_else(notes::full)?,
            record: (self.room.record + old_claim)
                .checked_sub(claim_bytes(wanted.expires_at))
                .ok_or_else(notes::full)?,
        };
        Ok(())
    }
}

fn held(note: Note) -> Served {
    (MappingOutcome::Held(note), Some(LineState::Absent))
}

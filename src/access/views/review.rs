//! The webhook's verdict on a mapping, from the same decisions as the controller's.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::access::aws_auth::{Lookup, Map};
use crate::access::decide::guard::{Admins, LossKind, Losses};
use crate::access::decide::{Input, MappingOutcome, Room, decide_outcomes};
use crate::access::entries::Backend;
use crate::access::mapping::{Mapping, MappingId, StoredMapping, Wanted, stored};
use crate::access::ownership::{OnDelete, Principal};
use crate::model::{Note, Reason};

/// Judges any number of mappings against one snapshot, each at the cost of its own principal's rivals.
pub struct Reviewer<'a> {
    input: Input,
    lookup: Lookup<'a>,
    room: Room,
    by_principal: HashMap<Principal, Vec<Rc<Mapping>>>,
    /// The mappings that own a line or an entry.
    owners: HashSet<MappingId>,
}

impl<'a> Reviewer<'a> {
    pub fn new(input: Input, map: &'a Map) -> Self {
        let mut by_principal: HashMap<_, Vec<_>> = HashMap::new();
        for mapping in input.mappings.iter() {
            if let Some(wanted) = mapping.valid() {
                by_principal.entry(wanted.principal).or_default().push(mapping.clone());
            }
        }
        let owners = input.claims().map(|(_, claim)| claim.owner).collect();
        Self { lookup: Lookup::new(map), room: Room::of(map, &input.ownership.record), by_principal, owners, input }
    }

    /// Why the object is refused, or else its warnings.
    pub fn review(&self, candidate: &StoredMapping) -> Result<Vec<Note>, Note> {
        candidate.spec()?;
        let warning = self.judge(stored::as_mapping(candidate).into())?;
        Ok(warning.into_iter().chain(stored::warnings(candidate)).collect())
    }

    /// Decides with the mapping as the newest.
    pub fn judge(&self, mapping: Rc<Mapping>) -> Result<Option<Note>, Note> {
        let others = self.rivals(&mapping).into_iter().filter(|other| other.owner != mapping.owner);
        let input = Input { mappings: Rc::new(others.chain([mapping.clone()]).collect()), ..self.input.clone() };
        let decision = decide_outcomes(&input, &self.lookup, self.room);
        match decision.outcome_of(&mapping).clone() {
            MappingOutcome::Refused(note) if !self.ends_its_access(&mapping) => Err(note),
            MappingOutcome::Refused(note) | MappingOutcome::Expired(note) => Ok(Some(note)),
            _ => Ok(self.last_admin(&mapping, &decision.losses).or_else(|| self.not_representable(&mapping))),
        }
    }

    /// The edit is admitted, since it can only be confirmed once it is stored.
    fn last_admin(&self, mapping: &Mapping, losses: &Losses) -> Option<Note> {
        let is_its_doing = |kind: &LossKind| matches!(kind, LossKind::Demotion | LossKind::Replacement);
        let ((_, principal), _) = losses.iter().find(|((kind, _), loss)| is_its_doing(kind) && loss.ends_an_admin)?;
        let Input { settings, ownership, .. } = &self.input;
        let entries_work_in = ownership.ledger.guard.entries_work_in.as_deref();
        let admins = Admins::of(&self.input, &self.lookup).sure(entries_work_in);
        let is_held = settings.guard.enabled && mapping.on_delete != OnDelete::Remove;
        let message = "this edit would leave no admin, so the revocation guard will hold it until it is confirmed";
        (is_held && admins.iter().all(|admin| admin == principal)).then(|| Note::new(Reason::WaitingForGuard, message))
    }

    /// Those that ask for the mapping's principal, and the one that owns it.
    fn rivals(&self, mapping: &Mapping) -> Vec<Rc<Mapping>> {
        let Some(Wanted { principal, .. }) = mapping.valid() else { return Vec::new() };
        let mut rivals = self.by_principal.get(principal).cloned().unwrap_or_default();
        let owner = self.input.claim(principal).and_then(|claim| self.input.mappings.get(&claim.owner));
        rivals.extend(owner.filter(|owner| owner.valid().is_none_or(|wanted| wanted.principal != *principal)).cloned());
        rivals
    }

    fn not_representable(&self, mapping: &Mapping) -> Option<Note> {
        let known = self.input.entries.as_ref().filter(|known| known.settings.backend != Backend::AwsAuth)?;
        known.target(mapping, mapping.valid()?).err()
    }

    /// A time in the past is the way to revoke at once, so nothing else about the mapping may bar that edit.
    fn ends_its_access(&self, mapping: &Mapping) -> bool {
        mapping.expires_at().is_some_and(|time| time <= self.input.now) && self.owners.contains(&mapping.owner)
    }
}

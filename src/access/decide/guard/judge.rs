//! The steps of one review, each of which moves losses between fresh, held and cleared.

use std::collections::BTreeSet;

use jiff::Timestamp;
use strum::VariantArray;

use super::state::{Batch, later};
use super::wait::Phase;
use super::{Admins, Hold, Loss, LossId, LossKind, Losses, Settings, State, verdict};
use crate::access::aws_auth::{Lookup, Map};
use crate::access::decide::Plan;
use crate::access::ownership::Principal;
use crate::model::Note;

type Principals = BTreeSet<Principal>;

pub struct Judge<'a> {
    plan: &'a Plan,
    losses: &'a Losses,
    settings: &'a Settings,
    now: Timestamp,
    state: &'a mut State,
    /// Without those whose loss passes.
    admins: Principals,
}

impl<'a> Judge<'a> {
    pub fn new(plan: &'a Plan, map: &Map, state: &'a mut State) -> Self {
        let Plan { input, decision, .. } = plan;
        let losses = &decision.losses;
        let matters = !losses.is_empty() || input.entries.is_some();
        let all = if matters { Admins::of(input, &Lookup::new(map)) } else { Admins::default() };
        if !losses.keys().any(|(kind, _)| kind.is_of_a_move()) {
            state.note_reliance(all.relied_on_cluster(), input);
        }
        let mut admins = all.sure(state.entries_work_in.as_deref());
        for ((_, principal), _) in losses.iter().filter(|(_, loss)| loss.passes && loss.ends_an_admin) {
            admins.remove(principal);
        }
        state.note_confirmations(&input.settings.guard.confirm, input.now);
        Self { plan, losses, settings: &input.settings.guard, now: input.now, state, admins }
    }

    /// An open batch remembers who has left it, or a mapping that comes and goes would keep it open for ever.
    pub fn forget_what_is_over(&mut self) {
        let Self { plan, now, .. } = *self;
        self.state.cleared.retain(|loss| !is_over(loss, plan));
        for batch in &mut self.state.held {
            batch.open_until.take_if(|until| *until <= now);
            let kind = batch.kind;
            if batch.open_until.is_none() {
                batch.principals.retain(|principal| !is_over(&(kind, *principal), plan));
            }
        }
        self.state.held.retain(|batch| !batch.principals.is_empty());
    }

    /// Demotions pass or wait together, since they may be one slip. In a move only the last admin's line waits,
    /// which is the chart's if that has one.
    pub fn pass_beside_admins(&mut self) {
        let demoted = self.fresh(LossKind::Demotion);
        if self.has_an_admin_after_all_fresh() {
            self.clear(LossKind::Demotion, demoted);
        }
        let mut retiring = Vec::from_iter(self.fresh(LossKind::Retirement));
        retiring.sort_by_key(|principal| self.loss(LossKind::Retirement, principal).map(|loss| loss.from_chart));
        if !self.has_an_admin_after_all_fresh() {
            let last = retiring.iter().rposition(|principal| self.admins.contains(principal));
            match last {
                Some(last) => drop(retiring.remove(last)),
                None => retiring.clear(),
            }
        }
        self.clear(LossKind::Retirement, retiring.into_iter().collect());
    }

    fn has_an_admin_after_all_fresh(&self) -> bool {
        let is_leaving = |admin: &Principal| {
            let ends = |kind: &LossKind| self.ends_an_admin(*kind, admin) && !self.state.holds(&(*kind, *admin));
            LossKind::VARIANTS.iter().any(ends)
        };
        !self.admins.iter().all(is_leaving)
    }

    pub fn extend_open_batches(&mut self) {
        for kind in LossKind::VARIANTS {
            let fresh = self.fresh(*kind);
            let open = self.state.held.iter_mut().find(|batch| batch.kind == *kind && batch.open_until.is_some());
            if let Some(batch) = open.filter(|_| !fresh.is_empty()) {
                batch.principals.extend(fresh);
                batch.open_until = Some(later(self.now, self.settings.settle));
            }
        }
    }

    pub fn judge_fresh(&mut self, phase: Phase) {
        for kind in LossKind::VARIANTS.iter().copied() {
            let principals = self.fresh(kind);
            if principals.is_empty() {
                continue;
            }
            let leaves_no_admin = self.leaves_no_admin(kind, &principals);
            let Settings { max, window, settle, .. } = *self.settings;
            let are_too_many = kind.is_counted() && self.state.passed_within(window, self.now) + principals.len() > max;
            if leaves_no_admin || are_too_many || kind.is_always_held() {
                let open_until = Some(later(self.now, settle));
                self.state.held.push(Batch { kind, principals, leaves_no_admin, open_until });
                continue;
            }
            if kind.is_counted() {
                self.state.count_as_passed(principals.len(), window, self.now);
            }
            self.clear(kind, principals);
        }
        if phase == Phase::Settled {
            self.state.held.iter_mut().for_each(|batch| batch.open_until = None);
        }
    }

    /// The digest of an open batch may be that of a set which a larger prune is only passing through.
    pub fn let_confirmed_through(&mut self) -> Vec<Note> {
        let mut confirmed = Vec::new();
        for batch in std::mem::take(&mut self.state.held) {
            let hold = self.hold(&batch).filter(|_| batch.open_until.is_none());
            match hold.filter(|hold| self.settings.confirm.contains(&hold.digest)) {
                Some(hold) => {
                    self.state.spend(&hold.digest);
                    self.confirm(batch);
                    confirmed.push(hold.confirmed());
                }
                None => self.state.held.push(batch),
            }
        }
        confirmed
    }

    /// A confirmation covers only those that its digest stands for.
    fn confirm(&mut self, batch: Batch) {
        let is_named = |principal: &Principal| self.waiting_loss(batch.kind, principal).is_some();
        let (named, others): (Principals, Principals) = batch.principals.into_iter().partition(is_named);
        self.clear(batch.kind, named);
        // Both leave the entries that were relied on, and bring the lines back.
        if matches!(batch.kind, LossKind::GoingBack | LossKind::OtherCluster) {
            self.state.entries_work_in = None;
        }
        if !others.is_empty() {
            self.state.held.push(Batch { principals: others, ..batch });
        }
    }

    pub fn holds(&self) -> Vec<Hold> {
        self.state.held.iter().filter_map(|batch| self.hold(batch)).collect()
    }

    fn hold(&self, Batch { kind, principals, leaves_no_admin, .. }: &Batch) -> Option<Hold> {
        let losses = principals.iter().filter_map(|principal| self.waiting_loss(*kind, principal));
        let mut arns: Vec<_> = losses.clone().map(|loss| loss.arn.to_lowercase()).collect();
        arns.sort();
        let targets: BTreeSet<_> = losses.filter_map(|loss| loss.target.as_deref()).collect();
        let covered: Vec<_> = arns.iter().map(String::as_str).chain(targets).collect();
        let digest = self.state.digest(*kind, &covered, self.now);
        (!arns.is_empty()).then(|| Hold {
            kind: *kind,
            digest,
            arns,
            leaves_no_admin: *leaves_no_admin || self.leaves_no_admin(*kind, principals),
            is_steady: false,
        })
    }

    /// A value may be for what is being carried out, or for what has yet to be judged.
    pub fn stale_confirm(&self, holds: &[Hold]) -> Option<Note> {
        let is_busy = !self.state.cleared.is_empty() || self.undecided().iter().any(|loss| !self.state.holds(loss));
        let mut values = self.settings.confirm.iter().filter(|_| !is_busy);
        values.find(|value| !holds.iter().any(|hold| hold.digest == **value)).map(|value| verdict::stale_confirm(value))
    }

    /// Fresh or held.
    pub fn undecided(&self) -> BTreeSet<LossId> {
        self.losses.keys().filter(|(kind, principal)| self.waiting_loss(*kind, principal).is_some()).copied().collect()
    }

    fn fresh(&self, kind: LossKind) -> Principals {
        let is_fresh = |loss: &LossId| loss.0 == kind && !self.state.holds(loss);
        self.undecided().into_iter().filter(is_fresh).map(|(_, principal)| principal).collect()
    }

    fn loss(&self, kind: LossKind, principal: &Principal) -> Option<&'a Loss> {
        self.losses.get(&(kind, *principal))
    }

    fn waiting_loss(&self, kind: LossKind, principal: &Principal) -> Option<&'a Loss> {
        self.loss(kind, principal).filter(|loss| !loss.passes && !self.state.cleared.contains(&(kind, *principal)))
    }

    fn ends_an_admin(&self, kind: LossKind, principal: &Principal) -> bool {
        self.loss(kind, principal).is_some_and(|loss| loss.ends_an_admin)
    }

    /// An admin whose loss another batch holds is still one.
    fn leaves_no_admin(&self, kind: LossKind, principals: &Principals) -> bool {
        let ends = |principal: &Principal| principals.contains(principal) && self.ends_an_admin(kind, principal);
        principals.iter().any(ends) && self.admins.iter().all(ends)
    }

    fn clear(&mut self, kind: LossKind, principals: Principals) {
        for principal in principals {
            if self.ends_an_admin(kind, &principal) {
                self.admins.remove(&principal);
            }
            self.state.cleared.insert((kind, principal));
        }
    }
}

/// Whether the loss has been carried out or taken back. One that is only out of sight is neither.
fn is_over(loss: &LossId, Plan { input, decision, .. }: &Plan) -> bool {
    let (kind, principal) = loss;
    let sees_all = input.entries.as_ref().is_none_or(|known| known.are_all_known());
    match input.claim(principal) {
        _ if decision.losses.contains_key(loss) => false,
        Some(claim) if *kind == LossKind::Revocation => {
            let request = input.owner(claim).and_then(|owner| decision.outcome_of(owner).served());
            request.is_some_and(|request| request.wanted.principal == *principal)
        }
        _ => sees_all,
    }
}

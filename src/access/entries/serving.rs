//! The next step for the object of a mapping that is to have access.

use std::rc::Rc;

use jiff::SignedDuration;

use super::marks::{Holder, Marks, object_name};
use super::object::Ours;
use super::planner::{Planner, deletion, write_to};
use super::withdrawals::Withdrawal;
use super::write::{dropping_node_names, manifest, marking_again};
use super::{Action, Backend, Effect, EntryState, EntryWrite, Freshness, Progress, Target, notes};
use crate::access::decide::guard::LossKind;
use crate::access::decide::{LineState, Request};
use crate::access::views::audit::Kind;
use crate::model::Note;

/// ACK's times are whole seconds.
const ONE_TICK: SignedDuration = SignedDuration::from_secs(1);
/// After a pass that began before an edit, the pass for that edit has been seen to end up to 5 s later.
const NEXT_PASS: SignedDuration = SignedDuration::from_secs(6);

impl Planner<'_> {
    pub fn serve(&mut self, request: &Request, line: LineState) {
        let known = self.known;
        let principal = request.wanted.principal;
        let object = known.ours.get(&principal).map(Rc::as_ref);
        let is_going = object.is_some_and(|object| object.deleted_at.is_some()) || !self.handled.insert(principal);
        let target = known.target(&request.mapping, &request.wanted);
        let fitting = |object: &Ours| target.as_ref().ok().filter(|it| object.can_become(it));
        let state = match (self.plan.backend, object, &target) {
            (Backend::AwsAuth, None, _) => {
                let Some(foreign) = known.foreign.get(&principal) else { return };
                Progress::Overridden(notes::foreign(foreign)).at_rest()
            }
            (Backend::AwsAuth, Some(object), _) if is_going => Progress::Leaving(notes::leaving(object)).at_rest(),
            (_, Some(object), _) if !is_going && self.waits_for_guard(object) => {
                self.keep(request, line, object, fitting(object))
            }
            (Backend::AwsAuth, Some(object), _) => self.go_back(request, line, object, fitting(object)),
            (_, Some(object), Ok(_)) if !is_going => match fitting(object) {
                Some(target) if !known.is_in_another_cluster(object) => self.maintain(request, line, object, target),
                _ => self.replace(request, line, object),
            },
            (_, Some(object), Err(note)) if !is_going => self.give_up(request, line, object, note),
            (_, going, Ok(target)) => self.create(request, line, going, target),
            (_, _, Err(note)) => Progress::NotRepresentable(note.clone()).at_rest(),
        };
        self.plan.states.insert(principal, state);
    }

    fn waits_for_guard(&self, object: &Ours) -> bool {
        let waits = |kind| self.decision.waits(kind, &object.line.principal);
        let is_in_the_old_cluster = self.keeps_to_the_old_cluster && self.known.is_in_another_cluster(object);
        is_in_the_old_cluster || waits(LossKind::Replacement) || waits(LossKind::GoingBack)
    }

    /// The object may not go yet, so it follows its mapping as far as it can. `target` is what it can be edited into.
    fn keep(&mut self, request: &Request, line: LineState, object: &Ours, target: Option<&Target>) -> EntryState {
        let note = notes::waiting_for_guard(object);
        match target {
            Some(target) => self.follow(request, line, object, target, note),
            None => {
                self.keep_last_terms(object);
                Progress::Waiting(note).at_rest()
            }
        }
    }

    /// For an object that is not what the settings ask for. An edit that it has yet to show is the more urgent news.
    fn follow(&mut self, request: &Request, line: LineState, object: &Ours, target: &Target, note: Note) -> EntryState {
        let state = self.maintain(request, line, object, target);
        match (&state.progress, self.plan.backend) {
            (Progress::Synced(_), Backend::AwsAuth) => Progress::Leaving(note).at_rest(),
            (Progress::Synced(_), _) => Progress::Waiting(note).at_rest(),
            _ => state,
        }
    }

    /// `going` is an object that has to go first.
    fn create(&mut self, request: &Request, line: LineState, going: Option<&Ours>, target: &Target) -> EntryState {
        let wait = going.map(|object| Progress::Waiting(notes::replacing(object)));
        if let Some(progress) = self.obstacle(request, target).or(wait) {
            return progress.at_rest();
        }
        let Request { mapping, wanted, .. } = request;
        let name = object_name(&wanted.arn.text);
        if line != LineState::Coming {
            let marks = Marks::new(self.known.identity(target), self.holder(request), self.input.now);
            let after = Some((wanted.grant.clone(), wanted.expires_at));
            let before = after.clone().filter(|_| line == LineState::Present);
            let kind = if before.is_some() { Kind::Copy } else { Kind::Grant };
            let effect = Effect { kind, arn: wanted.arn.text.clone(), mapping: mapping.audit_name(), before, after };
            let action = Action::Create(manifest(target, &marks, None));
            self.write_in_turn(request, EntryWrite::new(wanted.principal, &name, action, Some(effect)));
        }
        Progress::Waiting(notes::waiting(&name)).then("create")
    }

    fn holder(&self, Request { mapping, wanted, .. }: &Request) -> Holder {
        Holder::new(mapping.audit_name(), &self.input.claim_for(mapping, wanted))
    }

    /// Why no object may be made now.
    fn obstacle(&mut self, Request { wanted, .. }: &Request, target: &Target) -> Option<Progress> {
        let arn = &wanted.arn.text;
        let bars = |it: &&Withdrawal| it.bars(&self.known.identity(target), wanted.digest, self.input.now);
        if let Some(withdrawal) = self.withdrawn.get(arn).filter(bars).cloned() {
            let note = notes::withdrawn(arn, &withdrawal);
            withdrawal.retry_at().inspect(|time| self.plan_again_at(*time));
            self.plan.withdrawals.insert(arn, withdrawal);
            return Some(Progress::Problem(note));
        }
        match self.known.freshness {
            _ if self.keeps_to_the_old_cluster => Some(Progress::Waiting(notes::waiting_for_the_new_name())),
            Freshness::NoCrd => Some(Progress::Waiting(notes::no_crd())),
            Freshness::Unreadable => Some(Progress::Waiting(notes::unreadable())),
            _ => self.known.foreign.get(&wanted.principal).map(|object| Progress::Problem(notes::foreign(object))),
        }
    }

    /// The object cannot be edited into what is wanted, so the line takes over while it goes.
    fn replace(&mut self, request: &Request, line: LineState, object: &Ours) -> EntryState {
        match line {
            // Where aws-auth is ignored, an admin has no rights from now until the new entry is synced.
            LineState::Present if object.marks.established => self.write_in_turn(request, hand_over(request, object)),
            LineState::Present => self.remove(object, hand_over(request, object)),
            LineState::Coming | LineState::Absent => {}
        }
        Progress::Waiting(notes::replacing(object)).then("replace")
    }

    /// The mapping has been edited into something that can be no entry.
    fn give_up(&mut self, request: &Request, line: LineState, object: &Ours, cause: &Note) -> EntryState {
        if self.known.is_vital(object, &request.mapping, &request.wanted) {
            return Progress::Problem(notes::old_entry_stays(object, cause)).at_rest();
        }
        if line == LineState::Present {
            self.remove(object, hand_over(request, object));
        }
        Progress::NotRepresentable(cause.clone()).then("delete")
    }

    /// `target` is what the object can be edited into.
    fn go_back(&mut self, request: &Request, line: LineState, object: &Ours, target: Option<&Target>) -> EntryState {
        let stays = object.works() && self.known.stays_beside_its_line(&request.mapping);
        match target {
            Some(target) if stays => {
                return self.follow(request, line, object, target, notes::stays(object, request.mapping.from_chart));
            }
            _ if line == LineState::Present => self.remove(object, hand_over(request, object)),
            Some(target) => drop(self.maintain(request, line, object, target)),
            None => {}
        }
        Progress::Leaving(notes::leaving(object)).then("delete")
    }

    fn maintain(&mut self, request: &Request, line: LineState, object: &Ours, target: &Target) -> EntryState {
        let mut marks = Marks { holder: self.holder(request), ..object.marks.clone() };
        marks.established |= object.is_synced();
        if !object.says(target) {
            self.edit(request, object, target, marks);
            return Progress::Waiting(notes::waiting(&object.name)).then("update");
        }
        marks.overlaps &= !self.has_outlasted_its_overlap(object);
        if marks != object.marks || !object.is_well_marked {
            // A line has its own place in the audit trail.
            let is_news = line == LineState::Absent && object.claim.expires_at != request.wanted.expires_at;
            let effect = is_news.then(|| update(request, object));
            if !object.is_read_only || self.can_tell_next_pass(object) {
                self.plan.writes.push(write_to(object, Action::Patch(marking_again(object, marks)), effect));
            }
        } else if object.is_a_node_that_cannot_come_back() {
            self.plan.writes.push(write_to(object, Action::Patch(dropping_node_names()), None));
        }
        let progress = match object.is_synced() {
            true => Progress::Synced(notes::synced(object)),
            false if object.ack.has_failed => Progress::Problem(notes::not_synced(object)),
            false => Progress::Waiting(notes::not_synced(object)),
        };
        progress.at_rest()
    }

    fn edit(&mut self, request: &Request, object: &Ours, target: &Target, marks: Marks) {
        if !self.can_tell_next_pass(object) {
            return;
        }
        // Applying our fields would leave another writer's annotation.
        if object.is_read_only {
            let patch = marking_again(object, object.marks.clone());
            return self.plan.writes.push(write_to(object, Action::Patch(patch), None));
        }
        let was_edited_by_another = object.line.digest != object.claim.grant;
        let marks = Marks {
            stale_pass: object.ack.passed_at.clone().filter(|_| object.ack.is_synced),
            overlaps: was_edited_by_another || (!object.is_synced() && !object.ack.has_failed),
            ..marks
        };
        let action = Action::Apply(manifest(target, &marks, Some(object)));
        self.plan.writes.push(write_to(object, action, Some(update(request, object))));
    }

    /// Whether ACK's last word has stood for so long that no pass can be missing.
    fn has_outlasted_its_overlap(&mut self, object: &Ours) -> bool {
        let is_answered = object.marks.overlaps && object.ack.is_synced && object.has_had_a_new_pass();
        is_answered && object.ack.passed_at().is_none_or(|time| !self.wait_for(time, NEXT_PASS))
    }

    /// Whether ACK's next pass will carry another time than its last. If not, that is a second away.
    fn can_tell_next_pass(&mut self, object: &Ours) -> bool {
        let last_pass = object.ack.passed_at().filter(|time| object.ack.is_synced && *time <= self.input.now);
        last_pass.is_none_or(|time| !self.wait_for(time, ONE_TICK))
    }
}

fn update(Request { mapping, wanted, .. }: &Request, object: &Ours) -> Effect {
    let after = Some((wanted.grant.clone(), wanted.expires_at));
    Effect { mapping: mapping.audit_name(), after, ..object.effect(Kind::Update) }
}

/// Deletes the object, so that the mapping's line applies.
fn hand_over(request: &Request, object: &Ours) -> EntryWrite {
    let is_same = object.line.grant == request.wanted.grant;
    deletion(object, if is_same { object.effect(Kind::Retire) } else { update(request, object) })
}

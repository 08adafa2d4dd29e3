//! A new entry overrides its line before it has its policy, so admins take turns, and no turn lasts for ever.

use std::rc::Rc;

use jiff::SignedDuration;

use super::object::Ours;
use super::planner::{Planner, Queued, deletion};
use super::withdrawals::Withdrawal;
use super::{Action, EntryWrite, Progress, notes};
use crate::access::decide::Request;
use crate::access::views::audit::Kind;

const LONGEST_SYNC: SignedDuration = SignedDuration::from_mins(5);
/// ACK works on one object at a time, so an admin's policy would wait behind more objects than these.
const LONGEST_BACKLOG: usize = 10;

impl Planner<'_> {
    pub fn withdraw_overdue_admins(&mut self) {
        let now = self.input.now;
        for object in self.known.ours.values().filter(|object| object.is_an_unfinished_admin()) {
            if object.deleted_at.is_some() || self.handled.contains(&object.line.principal) {
                continue;
            }
            // ACK never returns to a Terminal object by itself, but would after its own restart.
            if !self.wait_for(object.marks.created(), LONGEST_SYNC) || object.ack.is_terminal {
                let earlier = self.withdrawn.get(&object.line.arn);
                if !earlier.is_some_and(|it| it.bars(&object.marks.identity, object.claim.grant, now)) {
                    self.withdrawn.insert(&object.line.arn, Withdrawal::of(object, &notes::overdue(object), now));
                }
                self.remove(object, deletion(object, object.effect(Kind::Retire)));
            }
        }
    }

    pub fn write_in_turn(&mut self, request: &Request, write: EntryWrite) {
        if request.wanted.grant.is_admin() {
            let write = EntryWrite { takes_the_turn: true, ..write };
            self.queue.push(Queued { from_chart: request.mapping.from_chart, write });
        } else {
            self.plan.writes.push(write);
        }
    }

    pub fn give_turn(&mut self) {
        let mut queue = std::mem::take(&mut self.queue);
        let may_start = !queue.is_empty() && !self.is_an_admin_moving() && self.backlog() <= LONGEST_BACKLOG;
        // One whose write was rejected holds up no other, and one whose old object has gone is finished first.
        let rank = |Queued { from_chart, write }: &Queued| {
            let rejection = self.known.rejections.get(&write.principal).map(|rejection| rejection.number);
            (rejection, !matches!(write.action, Action::Create(_)), *from_chart)
        };
        let first = (0..queue.len()).min_by_key(|index| rank(&queue[*index])).filter(|_| may_start);
        self.plan.writes.extend(first.map(|index| queue.swap_remove(index).write));
        let has_given_it = first.is_some();
        for Queued { write, .. } in queue {
            if let Some(state) = self.plan.states.get_mut(&write.principal) {
                state.progress = Progress::Waiting(notes::waiting_for_turn());
            }
            self.plan.waiting_for_turn.extend(has_given_it.then_some(write));
        }
    }

    fn is_an_admin_moving(&self) -> bool {
        let is_moving = |object: &Rc<Ours>| match object.deleted_at {
            Some(_) => object.line.grant.is_admin() && self.plan.states.contains_key(&object.line.principal),
            None => object.is_an_unfinished_admin(),
        };
        self.known.ours.values().any(is_moving)
    }

    /// The objects that ACK has yet to look at.
    fn backlog(&self) -> usize {
        let known = self.known;
        let gives_ack_work = |write: &&EntryWrite| {
            !matches!(write.action, Action::Patch(_)) && !known.rejections.contains_key(&write.principal)
        };
        let unwritten = self.plan.writes.iter().filter(gives_ack_work).count();
        unwritten + known.ours.values().filter(|object| object.awaits_ack()).count() + known.others_awaiting_ack
    }
}

//! The revocation guard: judges every loss of access, and holds what could lock people out until it is confirmed.
//!
//! The planner names each loss, and leaves out those that have not been cleared. One that is neither cleared nor
//! held is *fresh*. The fresh losses of a kind are judged together: they pass, or become a held batch.

mod admins;
mod judge;
mod loss;
mod state;
mod verdict;
mod wait;

pub use admins::{Admins, admins_line};
pub use loss::{Cleared, Loss, LossId, LossKind, Losses};
pub use state::State;
pub use verdict::{CONFIRM, Hold, Verdict};

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::Plan;
use crate::access::aws_auth::Map;
use judge::Judge;
use wait::{Phase, Wait};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub enabled: bool,
    pub max: usize,
    pub window: Duration,
    pub settle: Duration,
    /// Digests, in lower case.
    pub confirm: Vec<String>,
}

/// What need not outlast a restart. The rest is in [`State`].
#[derive(Default)]
pub struct Guard {
    wait: Option<Wait>,
    /// The digests of the holds that have been announced.
    announced: HashSet<String>,
}

impl Guard {
    /// Judges the losses of a plan that was made with what `state` had cleared.
    pub fn review(&mut self, plan: &Plan, map: &Map, state: &mut State, now: Instant) -> Verdict {
        let settings = &plan.input.settings.guard;
        if !settings.enabled {
            state.held.clear();
            state.cleared.clear();
            settings.confirm.iter().for_each(|value| state.spend(value));
            let stale_confirm = settings.confirm.first().map(|value| verdict::stale_confirm(value));
            return Verdict { stale_confirm, ..Verdict::default() };
        }
        let mut judge = Judge::new(plan, map, state);
        judge.forget_what_is_over();
        judge.pass_beside_admins();
        judge.extend_open_batches();

        let earlier = self.wait.take();
        let was_waiting = earlier.as_ref().is_some_and(|wait| wait.phase == Phase::Changing);
        let mut wait = Wait::after(earlier, judge.undecided(), settings.settle, now);
        let mut confirmed = Vec::new();
        if wait.phase >= Phase::Overdue {
            judge.judge_fresh(wait.phase);
            confirmed = judge.let_confirmed_through();
            wait.losses = judge.undecided();
        }
        let holds = self.steady(judge.holds(), wait.phase);
        self.wait = Some(wait).filter(|wait| !wait.losses.is_empty());
        Verdict {
            stale_confirm: judge.stale_confirm(&holds),
            holds,
            confirmed,
            has_begun_to_wait: !was_waiting && self.wait.as_ref().is_some_and(|wait| wait.phase == Phase::Changing),
            due: self.wait.as_ref().and_then(|wait| wait.due(settings.settle)),
        }
    }

    /// A batch that is being restored has another digest with each mapping, and not each deserves an Event.
    fn steady(&mut self, mut holds: Vec<Hold>, phase: Phase) -> Vec<Hold> {
        for hold in &mut holds {
            hold.is_steady = phase >= Phase::Overdue || self.announced.contains(&hold.digest);
        }
        self.announced = holds.iter().filter(|hold| hold.is_steady).map(|hold| hold.digest.clone()).collect();
        holds
    }
}

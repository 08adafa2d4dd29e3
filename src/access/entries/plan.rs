//! Turns the planner's changes into writes of objects, one step for each at a time.
//!
//! - An object is made only after its line, and goes in a move only after its line is back (`serving`).
//! - A revocation reaches the object once its line is gone, or cannot be removed (`endings`).
//! - Only one admin at a time has an entry that may lack its policy (`admins`).

use std::collections::HashSet;

use super::notes;
use super::planner::{EntryPlan, Planner};
use super::progress::Progress;
use super::seen::{Seen, Sight};
use super::settings::Backend;
use crate::access::aws_auth::map::Map;
use crate::access::decide::change::Change;
use crate::access::decide::input::Input;
use crate::access::views::audit::Kind;

pub fn plan_entries(changes: &[Change], input: &Input, seen: &Seen, map: &Map) -> EntryPlan {
    let backend = seen.settings.backend;
    let mut planner = Planner {
        input,
        seen,
        withdrawn: seen.stored_withdrawals.with(&seen.unsaved_withdrawals),
        handled: HashSet::new(),
        queue: Vec::new(),
        plan: EntryPlan { backend, is_loading: seen.sight == Sight::Loading, ..EntryPlan::default() },
    };
    planner.revoke_and_release(changes, map);
    planner.withdraw_overdue_admins();
    for change in changes {
        if let Change::Serve(request, line) = change {
            planner.serve(request, *line);
        }
    }
    planner.give_turn();
    planner.look_after_the_rest();
    finish(planner)
}

fn finish(Planner { seen, withdrawn, mut plan, .. }: Planner) -> EntryPlan {
    for (principal, rejection) in &seen.rejections {
        let waiting = plan.states.get_mut(principal).filter(|state| matches!(state.progress, Progress::Waiting(_)));
        waiting.into_iter().for_each(|state| state.progress = Progress::Problem(rejection.note.clone()));
    }
    if seen.sight != Sight::Current {
        plan.withdrawals = withdrawn;
        // A write to an object names its version, but only a revocation is worth an old view of the others.
        plan.writes.retain(|write| write.effect.as_ref().is_some_and(|effect| effect.kind == Kind::Revoke));
    }
    plan.standing.extend(match (seen.sight, plan.backend) {
        (Sight::Unreadable, _) => Some(notes::unreadable()),
        (_, Backend::AwsAuth) => (!seen.ours.is_empty()).then(notes::moving_back),
        (sight, _) => (sight == Sight::NoCrd).then(notes::no_crd),
    });
    plan
}

//! Turns the planner's changes into writes of objects, one step for each at a time.
//!
//! - An object is made only after its line, and goes in a move only after its line is back (`serving`).
//! - A revocation reaches the object once its line is gone, or cannot be removed (`endings`).
//! - Only one admin at a time has an entry that may lack its policy (`admins`).

use std::collections::HashSet;

use super::planner::Planner;
use super::{Backend, EntryPlan, Freshness, KnownEntries, Progress, notes};
use crate::access::aws_auth::Map;
use crate::access::decide::guard::LossKind::OtherCluster;
use crate::access::decide::{Decision, Input};

pub fn plan_entries(decision: &Decision, input: &Input, known: &KnownEntries, map: &Map) -> EntryPlan {
    let backend = known.settings.backend;
    let mut planner = Planner {
        input,
        known,
        decision,
        keeps_to_the_old_cluster: decision.losses.iter().any(|((kind, _), it)| *kind == OtherCluster && !it.passes),
        withdrawn: known.stored_withdrawals.with(&known.unsaved_withdrawals),
        handled: HashSet::new(),
        queue: Vec::new(),
        plan: EntryPlan { backend, is_loading: known.freshness == Freshness::Loading, ..EntryPlan::default() },
    };
    planner.revoke_and_release(map);
    planner.withdraw_overdue_admins();
    for (request, line) in decision.served_entries(&input.mappings) {
        planner.serve(request, line);
    }
    planner.give_turn();
    planner.look_after_the_rest();
    finish(planner)
}

fn finish(Planner { known, withdrawn, mut plan, .. }: Planner) -> EntryPlan {
    for (principal, rejection) in &known.rejections {
        let waiting = plan.states.get_mut(principal).filter(|state| matches!(state.progress, Progress::Waiting(_)));
        waiting.into_iter().for_each(|state| state.progress = Progress::Problem(rejection.note.clone()));
    }
    if known.freshness != Freshness::Current {
        plan.withdrawals = withdrawn;
        plan.waiting_for_turn.clear();
        // A write to an object names its version, but only a revocation is worth an old view of the others.
        plan.writes.retain(|write| write.revokes());
    }
    plan.standing.extend(match (known.freshness, plan.backend) {
        (Freshness::Unreadable, _) => Some(notes::unreadable()),
        (_, Backend::AwsAuth) if known.ours.values().all(|object| object.claim.is_from_chart()) => None,
        (_, Backend::AwsAuth) if known.settings.cluster.is_none() => Some(notes::no_cluster()),
        (_, Backend::AwsAuth) => Some(notes::moving_back()),
        (freshness, _) => (freshness == Freshness::NoCrd).then(notes::no_crd),
    });
    plan
}

//! Which mappings may ask for a line at all, and which of them gets each ARN.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Input, MappingOutcome, Request};
use crate::access::mapping::{Mapping, Wanted};
use crate::access::ownership::Principal;
use crate::model::Note;

/// What a mapping amounts to, before any other is looked at.
pub enum Standing<'a> {
    Undecodable,
    Invalid(Note),
    NotAllowed(Note),
    Expired(&'a Wanted, Timestamp),
    Eligible(&'a Arc<Wanted>),
}

pub fn standing<'a>(mapping: &'a Mapping, input: &Input) -> Standing<'a> {
    let wanted = match &mapping.wanted {
        None => return Standing::Undecodable,
        Some(Err(note)) => return Standing::Invalid(note.clone()),
        Some(Ok(wanted)) => wanted,
    };
    if !mapping.from_chart
        && let Err(note) = input.settings.allow.check(&wanted.arn.text, &wanted.grant)
        && !is_an_old_grant(wanted, input)
    {
        return Standing::NotAllowed(note);
    }
    match wanted.expires_at {
        Some(time) if time <= input.now => Standing::Expired(wanted, time),
        _ => Standing::Eligible(wanted),
    }
}

fn is_an_old_grant(wanted: &Wanted, input: &Input) -> bool {
    let is_in_force = input.claim(&wanted.principal).is_some_and(|claim| claim.grant == wanted.digest);
    is_in_force && input.settings.allow.lets_stay(&wanted.arn.text, &wanted.grant)
}

/// For each principal that is asked for: the chart's mapping, else the present owner, else the oldest.
pub fn winners(input: &Input) -> HashMap<Principal, &Mapping> {
    let mut winners = HashMap::new();
    for mapping in input.mappings.iter().map(Rc::as_ref) {
        let Standing::Eligible(wanted) = standing(mapping, input) else { continue };
        let winner = winners.entry(wanted.principal).or_insert(mapping);
        if !winner.from_chart && input.claim(&wanted.principal).is_some_and(|claim| claim.owner == mapping.owner) {
            *winner = mapping;
        }
    }
    winners
}

/// A twin fares as the mapping that it equals.
pub fn outcome_of_twin(twin: &Rc<Mapping>, of_winner: &MappingOutcome) -> MappingOutcome {
    let as_its_own = |request: &Request| Request { mapping: twin.clone(), ..request.clone() };
    match of_winner {
        MappingOutcome::AlreadyPresent(request) => MappingOutcome::AlreadyPresent(as_its_own(request)),
        MappingOutcome::Owns(request) | MappingOutcome::Moved(request) => MappingOutcome::Shares(as_its_own(request)),
        other => other.clone(),
    }
}

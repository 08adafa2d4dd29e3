//! Which mappings may ask for an entry at all, and which of them gets each ARN.

use std::collections::HashMap;

use jiff::Timestamp;

use super::change::{Change, Request};
use super::input::Input;
use crate::access::mapping::{Mapping, Wanted};
use crate::access::ownership::record::Principal;
use crate::model::Note;

/// What a mapping amounts to, before any other is looked at.
pub enum Standing<'a> {
    Undecodable,
    Invalid(&'a Note),
    NotAllowed(Note),
    Expired(&'a Wanted, Timestamp),
    Eligible(&'a Wanted),
}

pub fn standing<'a>(mapping: &Mapping<'a>, input: &Input) -> Standing<'a> {
    let wanted = match mapping.wanted {
        None => return Standing::Undecodable,
        Some(Err(note)) => return Standing::Invalid(note),
        Some(Ok(wanted)) => wanted,
    };
    if !mapping.from_chart
        && let Err(note) = input.allow.check(&wanted.arn.text, &wanted.grant)
    {
        return Standing::NotAllowed(note);
    }
    match wanted.expires_at {
        Some(time) if time <= input.now => Standing::Expired(wanted, time),
        _ => Standing::Eligible(wanted),
    }
}

/// For each principal that is asked for, the index of the chart's mapping, else of the present
/// owner, else of the oldest.
pub fn winners(input: &Input, standings: &[Standing]) -> HashMap<Principal, usize> {
    let mut winners = HashMap::with_capacity(input.mappings.len());
    for (index, (mapping, standing)) in input.mappings.iter().zip(standings).enumerate() {
        let Standing::Eligible(wanted) = standing else { continue };
        let winner = winners.entry(wanted.principal).or_insert(index);
        let owns = || input.claim(&wanted.principal).is_some_and(|claim| claim.owner == mapping.owner);
        if *winner != index && !input.mappings[*winner].from_chart && owns() {
            *winner = index;
        }
    }
    winners
}

/// A twin fares as the mapping that it equals.
pub fn change_of_twin<'a>(twin: &'a Mapping<'a>, winners_change: &Change<'a>) -> Change<'a> {
    match winners_change {
        Change::AlreadyPresent(request) => Change::AlreadyPresent(Request { mapping: twin, ..*request }),
        Change::Hold(_, note) => Change::Hold(twin, note.clone()),
        Change::Refuse(_, note) => Change::Refuse(twin, note.clone()),
        other => other.winning().map_or(Change::Skip(twin), |it| Change::Share(Request { mapping: twin, ..*it })),
    }
}

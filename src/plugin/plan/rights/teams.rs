//! The teams that can become admin through what their sources let them deploy.

use std::collections::BTreeMap;

use super::RightsChange;
use crate::access::inventory::{Inventory, Level, Route};
use crate::plugin::Kind;
use crate::plugin::rights::shown::{Named, Step};
use crate::sources::glob;

pub struct Team {
    /// That of its source.
    pub name: String,
    /// The patterns for the namespaces of this cluster in which it may run Pods.
    pub namespaces: Vec<String>,
    /// The warning, if its source leaves it a way past those.
    pub escape: Option<String>,
}

impl Team {
    fn route(&self, inventory: &Inventory) -> Option<Route> {
        let by_deploying = self.namespaces.iter().find_map(|pattern| {
            inventory.route_by_deploying(&glob::matcher(pattern), glob::is_literal(pattern).then_some(pattern))
        });
        let action = |warning| format!("leave its namespaces, since {warning}");
        by_deploying.or_else(|| Some(Route { action: action(self.escape.as_ref()?), basis: None, acts_as: None }))
    }
}

pub fn changes(teams: &[Vec<Team>; 2], inventories: [&Inventory; 2]) -> Vec<RightsChange> {
    let routes = |teams: &[Team], inventory| -> BTreeMap<_, _> {
        teams.iter().filter_map(|team| Some((team.name.clone(), team.route(inventory)?))).collect()
    };
    let ([old_teams, new_teams], [before, after]) = (teams, inventories);
    let (old, new) = (routes(old_teams, before), routes(new_teams, after));
    let gained =
        new.iter().filter(|(name, _)| !old.contains_key(*name)).map(|(name, route)| (name, Some(Step::of(route))));
    let lost = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name, None));
    let mut by_step: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, step) in gained.chain(lost) {
        by_step.entry(step).or_default().push(Named::new(Kind::Source.name(), name));
    }
    let change = |(step, subjects): (Option<Step>, _)| {
        let [before, after] =
            [step.is_none(), step.is_some()].map(|can| if can { Level::CanBecomeAdmin } else { Level::Neither });
        RightsChange { subjects, before, after, step, gains: Vec::new(), losses: Vec::new() }
    };
    by_step.into_iter().map(change).collect()
}

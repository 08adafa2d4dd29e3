//! Counts a team's Applications.

use std::collections::BTreeMap;

use super::Application;
use super::api::{Failure, Tally};
use crate::model::Object;

const MOST_FAILURES: usize = 5;

/// None if there is no Application.
pub fn count<'a>(apps: impl Iterator<Item = &'a Object<Application>>) -> Option<Box<Tally>> {
    let mut tally = Tally::default();
    for Object { meta, body: Application { summary, .. } } in apps {
        tally.total += 1;
        add_one(&mut tally.sync, summary.sync.into());
        add_one(&mut tally.health, summary.health.into());
        let Some(message) = summary.failure.as_deref() else { continue };
        tally.failing += 1;
        if tally.failures.len() < MOST_FAILURES {
            let failure =
                Failure { namespace: meta.namespace.clone(), name: meta.name.clone(), message: message.into() };
            tally.failures.push(failure);
        }
    }
    (tally.total > 0).then(|| tally.into())
}

fn add_one(counts: &mut BTreeMap<String, i64>, state: &str) {
    match counts.get_mut(state) {
        Some(count) => *count += 1,
        None => drop(counts.insert(state.into(), 1)),
    }
}

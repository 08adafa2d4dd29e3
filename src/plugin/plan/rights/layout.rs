//! Puts changes of rights into words, at a length that a reviewer can read. JSON has them all.

use super::{Delta, RightsChange};
use crate::access::inventory::Level;
use crate::plugin::output::page::{Item, Line, and_more, bounded};
use crate::plugin::rights::shown::{Step, rules_words};

const MOST_CHANGES: usize = 50;
const MOST_SUBJECTS: usize = 10;
const MOST_DELTAS: usize = 10;

pub fn items(changes: &[RightsChange]) -> Vec<Item> {
    let mut items: Vec<_> = changes.iter().take(MOST_CHANGES).map(item).collect();
    let more: usize = changes.iter().skip(MOST_CHANGES).map(|change| change.subjects.len()).sum();
    items.extend((more > 0).then(|| Item::remark('*', and_more(more))));
    items
}

fn item(change: &RightsChange) -> Item {
    let RightsChange { subjects, before, after, step, gains, losses } = change;
    let (sign, one, several) = match (before, after) {
        (_, Level::Admin) if change.raises() => ('+', "becomes admin", "become admin"),
        _ if change.raises() => ('+', "gains a way to admin", "gain a way to admin"),
        (Level::Admin, _) if after < before => ('-', "stops being admin", "stop being admin"),
        _ if after < before && gains.is_empty() => ('-', "loses its way to admin", "lose their way to admin"),
        _ if losses.is_empty() => ('+', "gains rights", "gain rights"),
        _ if gains.is_empty() => ('-', "loses rights", "lose rights"),
        _ => ('~', "gains and loses rights", "gain and lose rights"),
    };
    let start = Line::of_level(*before.max(after)).text(subjects.first().map(|it| it.words()).unwrap_or_default());
    let others = subjects.get(1..).unwrap_or_default();
    let headline = match others.len() {
        0 => start.words(&format!(" {one}")),
        count => start.words(&format!(" and {count} more {several}")),
    };
    let mut details = bounded(others, MOST_SUBJECTS, |subject| Line::new("also: ").text(subject.words()));
    details.extend(step.iter().map(Step::line));
    details.extend(bounded(gains, MOST_DELTAS, |delta| line("gains ", delta)));
    details.extend(bounded(losses, MOST_DELTAS, |delta| line("loses ", delta)));
    Item { sign, headline, details }
}

fn line(verb: &str, Delta { held, unknown, partial, rules }: &Delta) -> Line {
    let start = match rules {
        Some(rules) => Line::new(verb).text(rules_words(rules)).words(", from "),
        None if *unknown => Line::new(verb).words("unknown rights, from "),
        None if *partial => Line::new(verb).words("part of "),
        None => Line::new(verb),
    };
    held.with_place(start.text(held.role_words()))
}

//! Finds the patterns that can match a namespace, and the namespaces that a pattern can match,
//! without trying every pair.
//!
//! Every match of a pattern contains one of its literal *fragments*: `*-team7` has `-team7`. So
//! patterns are filed under their fragments, and namespaces under each of their endings.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::glob::{can_match, fragments, matcher};

/// A source's name, a namespace or a pattern.
pub type Text = Rc<str>;

/// The first bytes of a text, padded so that those which start alike sort together.
type Start = [u8; START_BYTES];
const START_BYTES: usize = 16;

fn start(text: &[u8], padding: u8) -> Start {
    std::array::from_fn(|index| text.get(index).copied().unwrap_or(padding))
}

/// Source namespaces, and the patterns of destinations on this cluster. Both are sorted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reach {
    pub namespaces: Vec<Text>,
    pub patterns: Vec<Text>,
}

impl Reach {
    pub fn new(namespaces: impl IntoIterator<Item: Into<Text>>, patterns: impl IntoIterator<Item: Into<Text>>) -> Self {
        Self { namespaces: sorted(namespaces), patterns: sorted(patterns) }
    }

    pub fn has_namespace(&self, namespace: &str) -> bool {
        self.namespaces.binary_search_by(|own| (**own).cmp(namespace)).is_ok()
    }

    pub fn has_pattern(&self, pattern: &str) -> bool {
        self.patterns.binary_search_by(|own| (**own).cmp(pattern)).is_ok()
    }
}

fn sorted(texts: impl IntoIterator<Item: Into<Text>>) -> Vec<Text> {
    texts.into_iter().map(Into::into).collect::<BTreeSet<_>>().into_iter().collect()
}

#[derive(Default)]
pub struct Index {
    namespaces: Filed,
    patterns: Filed,
}

impl Index {
    pub fn insert(&mut self, name: &Text, reach: &Reach) {
        reach.namespaces.iter().for_each(|namespace| self.namespaces.insert(name, namespace, endings));
        reach.patterns.iter().for_each(|pattern| self.patterns.insert(name, pattern, fragment_starts));
    }

    pub fn remove(&mut self, name: &Text, reach: &Reach) {
        reach.namespaces.iter().for_each(|namespace| self.namespaces.remove(name, namespace, endings));
        reach.patterns.iter().for_each(|pattern| self.patterns.remove(name, pattern, fragment_starts));
    }

    /// The names that have `namespace` in their reach, in order.
    pub fn living_in(&self, namespace: &str) -> &[Text] {
        self.namespaces.names.get(namespace).map_or(&[], Vec::as_slice)
    }

    /// Each pattern that can match `namespace`, with a name that has it.
    pub fn deploying_to<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = (&'a Text, &'a Text)> {
        let bytes = namespace.as_bytes();
        let windows = (1..=START_BYTES).flat_map(|length| bytes.windows(length));
        let parts = windows.chain([&[][..]]).map(|part| start(part, 0));
        let candidates: BTreeSet<_> = parts.flat_map(|part| self.patterns.between(part, part)).collect();
        let matching = candidates.into_iter().filter(move |pattern| can_match(pattern, namespace));
        matching.flat_map(|pattern| self.patterns.with_names(pattern))
    }

    /// Each namespace that `pattern` can match, with a name that has it.
    pub fn matched_by<'a>(&'a self, pattern: &'a str) -> impl Iterator<Item = (&'a Text, &'a Text)> {
        let containing =
            |fragment: String| self.namespaces.between(start(fragment.as_bytes(), 0), start(fragment.as_bytes(), 0xff));
        let matches = matcher(pattern);
        let matching = fragments(pattern).into_iter().flat_map(containing).filter(move |namespace| matches(namespace));
        matching.flat_map(|namespace| self.namespaces.with_names(namespace))
    }
}

fn endings(namespace: &str) -> Vec<Start> {
    (0..namespace.len()).map(|from| start(&namespace.as_bytes()[from..], 0)).collect()
}

fn fragment_starts(pattern: &str) -> Vec<Start> {
    fragments(pattern).iter().map(|fragment| start(fragment.as_bytes(), 0)).collect()
}

/// Texts, each with the names that have it, and each filed under some starts.
#[derive(Default)]
struct Filed {
    names: BTreeMap<Text, Vec<Text>>,
    by_start: BTreeSet<(Start, Option<Text>)>,
}

impl Filed {
    fn insert(&mut self, name: &Text, text: &Text, starts: fn(&str) -> Vec<Start>) {
        let names = self.names.entry(text.clone()).or_insert_with(|| {
            self.by_start.extend(starts(text).into_iter().map(|start| (start, Some(text.clone()))));
            Vec::with_capacity(1)
        });
        if let Err(place) = names.binary_search(name) {
            names.insert(place, name.clone());
        }
    }

    fn remove(&mut self, name: &Text, text: &Text, starts: fn(&str) -> Vec<Start>) {
        let Some(names) = self.names.get_mut(text) else { return };
        names.retain(|other| other != name);
        if names.is_empty() {
            self.names.remove(text);
            for start in starts(text) {
                self.by_start.remove(&(start, Some(text.clone())));
            }
        }
    }

    /// `None` sorts before every text, so it marks where a range begins.
    fn between(&self, first: Start, last: Start) -> impl Iterator<Item = &Text> + use<'_> {
        let entries = self.by_start.range((first, None)..).take_while(move |(start, _)| *start <= last);
        entries.filter_map(|(_, text)| text.as_ref())
    }

    fn with_names<'a>(&'a self, text: &'a Text) -> impl Iterator<Item = (&'a Text, &'a Text)> {
        self.names.get(text).into_iter().flatten().map(move |name| (text, name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const PATTERN: &str = "(a|b|-|é|aaaaaaaab-aaaaaaa|\\*|\\?|\\[a-b\\]|\\{a,b-\\}|\\{,\\*\\}|\\{){0,4}";
    const NAMESPACE: &str = "(a|b|-|aaaaaaaab-aaaaaaa){1,4}";

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn the_index_finds_what_trying_every_pair_finds(
            patterns in prop::collection::vec(PATTERN, 1..8),
            namespaces in prop::collection::vec(NAMESPACE, 1..8),
        ) {
            let name = Text::from("name");
            let reach = Reach::new(namespaces, patterns);
            let mut index = Index::default();
            index.insert(&name, &reach);
            for namespace in &reach.namespaces {
                for pattern in &reach.patterns {
                    let expected = can_match(pattern, namespace);
                    prop_assert_eq!(index.deploying_to(namespace).any(|(found, _)| found == pattern), expected);
                    prop_assert_eq!(index.matched_by(pattern).any(|(found, _)| found == namespace), expected);
                }
            }
            index.remove(&name, &reach);
            prop_assert!(index.namespaces.by_start.is_empty() && index.patterns.by_start.is_empty());
        }
    }
}

//! One rule of a role: which requests it allows, and what is left of it beside other rules.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

const ALL: &str = "*";

/// It has either groups and resources, or URLs.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    pub verbs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub api_groups: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    /// Empty for every name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "Vec::is_empty")]
    pub urls: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// `resource` includes any subresource, as in `pods/exec`. `name` is empty for a list or a creation.
    Resource {
        verb: String,
        group: String,
        resource: String,
        name: String,
    },
    Url {
        verb: String,
        path: String,
    },
}

#[derive(Clone, Copy)]
enum List {
    Groups,
    Resources,
    Names,
    Urls,
    Verbs,
}

const LISTS: [List; 5] = [List::Groups, List::Resources, List::Names, List::Urls, List::Verbs];

impl Rule {
    pub fn new(verbs: &[&str], groups: &[&str], resources: &[&str]) -> Self {
        let [verbs, api_groups, resources] = [verbs, groups, resources].map(owned);
        Self { verbs, api_groups, resources, ..Self::default() }
    }

    pub fn every_url() -> Self {
        Self { verbs: owned(&[ALL]), urls: owned(&[ALL]), ..Self::default() }
    }

    pub fn every_resource() -> Self {
        Self::new(&[ALL], &[ALL], &[ALL])
    }

    pub fn allows(&self, request: &Request) -> bool {
        match request {
            Request::Resource { verb, group, resource, name } => {
                self.allows_some(verb, group, resource) && self.has(List::Names, name)
            }
            Request::Url { verb, path } => self.has(List::Verbs, verb) && self.has(List::Urls, path),
        }
    }

    /// Whether it allows that on any object, if only on those that it names.
    pub fn allows_some(&self, verb: &str, group: &str, resource: &str) -> bool {
        self.has(List::Groups, group) && self.has(List::Resources, resource) && self.has(List::Verbs, verb)
    }

    pub fn allows_everything(&self) -> bool {
        self.allows_some(ALL, ALL, ALL) && self.resource_names.is_empty()
    }

    /// As in Kubernetes, only a wildcard covers a wildcard.
    fn has(&self, list: List, wanted: &str) -> bool {
        let covers = |own: &String| match list {
            _ if own == wanted => true,
            List::Names => false,
            List::Urls => own.ends_with('*') && wanted.starts_with(own.trim_end_matches('*')),
            _ if own == ALL => true,
            List::Resources => own.strip_prefix("*/").is_some_and(|own| Some(own) == subresource(wanted)),
            List::Groups | List::Verbs => false,
        };
        let own = self.list(list);
        own.iter().any(covers) || (matches!(list, List::Names) && own.is_empty())
    }

    fn list(&self, list: List) -> &Vec<String> {
        match list {
            List::Groups => &self.api_groups,
            List::Resources => &self.resources,
            List::Names => &self.resource_names,
            List::Urls => &self.urls,
            List::Verbs => &self.verbs,
        }
    }

    fn with(mut self, list: List, values: Vec<String>) -> Self {
        match list {
            List::Groups => self.api_groups = values,
            List::Resources => self.resources = values,
            List::Names => self.resource_names = values,
            List::Urls => self.urls = values,
            List::Verbs => self.verbs = values,
        }
        self
    }

    fn is_partly_covered_by(&self, other: &Self) -> bool {
        let is_covered = |list: List| match (list, &self.list(list)[..]) {
            (List::Names, []) => other.resource_names.is_empty(),
            (_, []) => true,
            (_, values) => values.iter().any(|value| other.has(list, value)),
        };
        LISTS.into_iter().all(is_covered)
    }

    /// A rule is every combination of its lists. Each list in turn splits off what `other` lacks.
    fn split_off(mut self, other: &Self) -> Vec<Self> {
        let mut rest = Vec::new();
        for list in LISTS {
            let (covered, left): (Vec<_>, Vec<_>) = self.list(list).iter().cloned().partition(|it| other.has(list, it));
            if !left.is_empty() {
                rest.push(self.clone().with(list, left));
                self = self.with(list, covered);
            }
        }
        rest
    }

    /// Why the API server would not store it.
    pub(super) fn flaw(&self, is_namespaced: bool) -> Option<&'static str> {
        let has_resource_fields =
            [&self.api_groups, &self.resources, &self.resource_names].iter().any(|it| !it.is_empty());
        match self.urls.is_empty() {
            _ if self.verbs.is_empty() => Some("needs verbs"),
            false if is_namespaced => Some("has nonResourceURLs, which only a ClusterRole may have"),
            false if has_resource_fields => Some("is for both resources and nonResourceURLs: make two rules of it"),
            true if self.api_groups.is_empty() => Some(r#"needs apiGroups: the core group is """#),
            true if self.resources.is_empty() => Some("needs resources"),
            _ => None,
        }
    }
}

/// What `rules` allow, and `others` do not. However the two are spelt, it is empty if they allow the same.
pub fn without<'a>(rules: &[Rule], others: impl Iterator<Item = &'a Rule> + Clone) -> Vec<Rule> {
    let equal: HashSet<_> = others.clone().collect();
    let mut all = Vec::new();
    for rule in rules.iter().filter(|rule| !equal.contains(rule)) {
        let mut left = vec![rule.clone()];
        for other in others.clone() {
            let covered: Vec<_> = left.extract_if(.., |part| part.is_partly_covered_by(other)).collect();
            left.extend(covered.into_iter().flat_map(|part| part.split_off(other)));
        }
        all.extend(left);
    }
    all
}

fn subresource(resource: &str) -> Option<&str> {
    resource.split_once('/').map(|(_, subresource)| subresource).filter(|it| !it.is_empty())
}

fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().copied().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::subsequence;

    use super::*;

    const VERBS: [&str; 3] = ["get", "list", "*"];
    const GROUPS: [&str; 3] = ["", "apps", "*"];
    const RESOURCES: [&str; 5] = ["pods", "pods/exec", "*/exec", "jobs", "*"];
    const URLS: [&str; 4] = ["/a", "/a/b", "/a/*", "*"];

    fn rule() -> impl Strategy<Value = Rule> {
        let some = |values: &[&'static str], least| subsequence(values.to_vec(), least..3).prop_map(|it| owned(&it));
        let of_resources = (some(&VERBS, 1), some(&GROUPS, 1), some(&RESOURCES, 1), some(&["a", "b"], 0));
        prop_oneof![
            3 => of_resources.prop_map(|(verbs, api_groups, resources, resource_names)| {
                Rule { verbs, api_groups, resources, resource_names, urls: Vec::new() }
            }),
            1 => (some(&VERBS, 1), some(&URLS, 1)).prop_map(|(verbs, urls)| Rule { verbs, urls, ..Rule::default() }),
        ]
    }

    /// A wildcard stands for a value that no rule names.
    fn requests() -> Vec<Request> {
        let mut all = Vec::new();
        for verb in VERBS {
            all.extend(URLS.map(|path| Request::Url { verb: verb.into(), path: path.into() }));
            for (group, resource) in GROUPS.into_iter().flat_map(|group| RESOURCES.map(|it| (group, it))) {
                let named = |name: &str| {
                    let [verb, group, resource, name] = [verb, group, resource, name].map(String::from);
                    Request::Resource { verb, group, resource, name }
                };
                all.extend(["", "a", "b"].map(named));
            }
        }
        all
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn what_is_left_is_all_that_is_gained_and_is_empty_if_nothing_is(
            rules in prop::collection::vec(rule(), 0..3),
            others in prop::collection::vec(rule(), 0..8),
        ) {
            let left = without(&rules, others.iter());
            let allow = |rules: &[Rule], request| rules.iter().any(|rule| rule.allows(request));
            let requests = requests();
            let gained: Vec<_> = requests.iter().filter(|it| allow(&rules, it) && !allow(&others, it)).collect();
            prop_assert!(gained.iter().all(|request| allow(&left, request)));
            prop_assert!(requests.iter().all(|request| !allow(&left, request) || allow(&rules, request)));
            prop_assert_eq!(left.is_empty(), gained.is_empty());
        }
    }
}

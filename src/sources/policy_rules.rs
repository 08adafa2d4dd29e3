//! What the chart's admission policy lets a team's Applications do. Argo CD checks repositories and clusters only
//! when it refreshes an Application, which a team can skip, and it never checks delete hooks.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use regex::Regex;

use super::argo::ProjectSpec;
use super::glob::to_regex;
use super::{Project, Settings, marks, rules};
use crate::model::{Note, Object, Reason};

/// The API server pays for each byte of a rule, for each repository of each sync.
pub const LONGEST_RULE: usize = 24 << 10;
const ANYTHING: &str = ".*";

#[derive(Debug, Hash, PartialEq)]
pub struct PolicyRules {
    /// A regular expression for URLs that are [`normalised`].
    pub repositories: String,
    /// A regular expression for a destination's server, or else its name.
    pub clusters: String,
    pub allows_delete_hooks: bool,
}

impl PolicyRules {
    pub fn new(settings: &Settings, project: &ProjectSpec, allows_delete_hooks: bool) -> Self {
        Self {
            repositories: format!("^(?:{})$", any_of(repositories(&project.source_repos))),
            // Argo CD ignores slashes at the end of a server.
            clusters: format!("^(?:{})/*$", any_of(clusters(settings, project))),
            allows_delete_hooks,
        }
    }

    /// A deny window does not stop a delete hook, so the rules do.
    pub fn of(settings: &Settings, project: &Object<Project>) -> Self {
        let allows_delete_hooks = marks::allows_delete_hooks(&project.meta) && project.body.blocked_by().is_none();
        Self::new(settings, &project.body.spec, allows_delete_hooks)
    }

    pub fn allows_repository(&self) -> impl Fn(&str) -> bool + use<> {
        let rule = matcher(&self.repositories);
        move |url| rule(&normalised(url))
    }

    pub fn allows_cluster(&self) -> impl Fn(&str) -> bool + use<> {
        matcher(&self.clusters)
    }
}

/// Most rules are never asked, so each is compiled when it first is.
fn matcher(rule: &str) -> impl Fn(&str) -> bool + use<> {
    let rule = rule.to_owned();
    let compiled = LazyCell::new(move || Regex::new(&rule));
    move |text| compiled.as_ref().is_ok_and(|rule| rule.is_match(text))
}

pub fn sync_ended(source: &str, url: &str) -> Note {
    let message =
        format!("its sync from {url:?} was ended, since that is not in the sourceRepos of the source {source:?}");
    Note::new(Reason::SyncEnded, message)
}

pub fn hooks_refused(source: &str) -> Note {
    let message = format!(
        "its delete hooks do not run, since Argo CD would not hold them to the project of the source {source:?}. \
         A source can allow them for its team's Applications, with allowDeleteHooks"
    );
    Note::new(Reason::DeleteHooksRefused, message)
}

/// As Argo CD's `NormalizeGitURL`, for the URLs that Git accepts. The policy takes the same steps.
pub fn normalised(url: &str) -> String {
    let mut url = url.trim().to_ascii_lowercase().replace(' ', "%20");
    let is_like_scp =
        |(user, rest): (&str, &str)| !user.contains(['/', ':']) && !rest.is_empty() && !rest.contains('@');
    if url.split_once('@').is_some_and(is_like_scp) {
        url = url.replacen(':', "/", 1);
    }
    let url = url.strip_prefix("ssh://").unwrap_or(&url);
    url.strip_suffix(".git").unwrap_or(url).into()
}

/// Whether one rule can hold them all.
pub fn repositories_fit(patterns: &[String]) -> bool {
    repositories(patterns).iter().map(|rule| rule.len() + 1).sum::<usize>() <= LONGEST_RULE
}

fn repositories(patterns: &[String]) -> Vec<String> {
    let rule = |pattern: String| if pattern == "*" { Some(ANYTHING.into()) } else { to_regex(&pattern, true) };
    patterns.iter().map(|pattern| normalised(pattern)).filter_map(rule).collect()
}

/// While it syncs, Argo CD checks the cluster of each namespaced object, and of no other.
fn clusters(settings: &Settings, project: &ProjectSpec) -> Vec<String> {
    if project.cluster_resource_whitelist.is_empty() {
        return vec![ANYTHING.into()];
    }
    let has_local = project.destinations.iter().any(|destination| rules::is_local(settings, destination));
    let local = if has_local { &settings.local[..] } else { &[] };
    let listed = project.destinations.iter().flat_map(|destination| [&destination.server, &destination.name]);
    let patterns: BTreeSet<_> = listed.chain(local).filter(|pattern| !pattern.is_empty()).collect();
    patterns.into_iter().filter_map(|pattern| to_regex(pattern, false)).collect()
}

/// What does not fit is left out, and so refused.
fn any_of(rules: Vec<String>) -> String {
    let mut length = 0;
    let fitting = rules.into_iter().take_while(|rule| {
        length += rule.len() + 1;
        length <= LONGEST_RULE
    });
    fitting.collect::<Vec<_>>().join("|")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::LOCAL_SERVER;
    use crate::sources::fixtures::Objects;
    use regex::Regex;
    use rstest::rstest;
    use serde_json::{Value, json};

    fn rules(fields: Value) -> PolicyRules {
        let objects = Objects::of(fields);
        PolicyRules::of(&objects.settings, objects.observed().projects.team.as_ref().unwrap())
    }

    /// `tests/cluster/boundary` gives the same cases to the policy, and to Argo CD.
    #[test]
    fn a_repository_is_matched_as_argo_cd_matches_it() {
        let cases = include_str!("../../tests/samples/repositories.json");
        let cases: Vec<(String, String, bool)> = serde_json::from_str(cases).unwrap();
        assert!(cases.len() > 20);
        for (pattern, url, is_allowed) in cases {
            let rule = Regex::new(&rules(json!({"sourceRepos": [pattern]})).repositories).unwrap();
            assert_eq!(rule.is_match(&normalised(&url)), is_allowed, "{pattern} {url}");
        }
    }

    #[rstest]
    #[case("https://a.example", true)]
    #[case("https://a.example/", true)]
    #[case("https://aXexample", false)]
    #[case("prod-eu", true)]
    #[case("test-us", true)]
    #[case("prod-asia", false)]
    #[case(LOCAL_SERVER, false)]
    fn a_team_with_cluster_scoped_kinds_is_held_to_its_clusters(#[case] cluster: &str, #[case] is_allowed: bool) {
        let destinations = json!([{"server": "https://a.example"}, {"name": "{prod,test}-[a-z]?"}]);
        let allows = |kinds: Value| {
            let rules = rules(json!({"destinations": destinations, "clusterResourceWhitelist": kinds}));
            Regex::new(&rules.clusters).unwrap().is_match(cluster)
        };
        assert_eq!([allows(json!([{"group": "", "kind": "Node"}])), allows(json!([]))], [is_allowed, true]);
    }

    #[rstest]
    #[case(json!({}), false)]
    #[case(json!({"allowDeleteHooks": true}), true)]
    #[case(json!({"allowDeleteHooks": true, "suspend": true}), false)]
    fn delete_hooks_need_the_sources_leave_and_a_team_that_is_not_stopped(#[case] fields: Value, #[case] run: bool) {
        assert_eq!(rules(fields).allows_delete_hooks, run);
    }
}

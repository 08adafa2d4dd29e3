//! The allow-lists.

use proptest::prelude::*;
use rstest::rstest;

use super::world::{World, expiring, full, mapping};
use crate::access::Grant;
use crate::access::decide::Input;
use crate::access::mapping::{AllowLists, placeholders};
use crate::access::views::Reviewer;

fn list(patterns: &[&str]) -> Option<Vec<String>> {
    Some(patterns.iter().map(|pattern| pattern.to_string()).collect())
}

fn groups(patterns: &[&str]) -> AllowLists {
    AllowLists { groups: list(patterns), ..AllowLists::default() }
}

fn allows_group(lists: &AllowLists, group: &str) -> bool {
    lists.check(&full("R/a"), &Grant::new("u", [group])).is_ok()
}

#[rstest]
#[case("team-*", "team-a", true)]
#[case("team-*", "Team-a", false)]
#[case("team-?", "team-é", true)]
#[case("team-?", "team-", false)]
#[case("*-dev", "a-dev-dev", true)]
#[case("a*a", "a", false)]
#[case("[a]", "a", false)]
#[case("*", "system:masters", false)]
#[case("*", " system:masters", false)]
#[case("sys*", "system:masters", false)]
#[case("?ystem:*", "system:masters", false)]
#[case("system:*", "system:masters", true)]
#[case("*", "eks:service-operations", false)]
#[case("*", "e{{SessionName}}:x", false)]
#[case("eks:*", "eks:kube-proxy-windows", true)]
#[case("dev:*", "dev:{{SessionName}}", true)]
#[case("dev:*:x", "dev:{{SessionName}}:x", true)]
#[case("dev:?*", "dev:{{SessionName}}", false)]
#[case("dev:*}", "dev:{{SessionName}}", false)]
#[case("dev:{{SessionName}}", "dev:{{SessionName}}", false)]
#[case("dev:{{Literal}}", "dev:{{Literal}}", true)]
#[case("*", "{{SessionName}}:masters", false)]
#[case("*", "sys{{SessionNameRaw}}:masters", false)]
#[case("*", "{{AccountID}}:{{SessionName}}", true)]
#[case("a?????????*", "a{{Session{{SessionName}}}}", false)]
#[case("system:node:*", "system:node:{{EC2PrivateDNSName}}", true)]
fn a_name_is_allowed_only_whatever_its_placeholders_become(
    #[case] pattern: &str,
    #[case] group: &str,
    #[case] expected: bool,
) {
    assert_eq!(allows_group(&groups(&[pattern]), group), expected);
}

#[test]
fn an_unset_list_allows_all_but_system_names_and_an_empty_one_nothing() {
    assert!(allows_group(&AllowLists::default(), "system:masters"));
    let accounts = AllowLists { accounts: list(&["1111*"]), ..AllowLists::default() };
    assert!(allows_group(&accounts, "any") && !allows_group(&accounts, "system:masters"));
    assert!(accounts.check(&full("R/a"), &Grant::new("system:admin", [])).is_err());
    assert!(!allows_group(&groups(&[]), "any"));
}

#[rstest]
#[case(AllowLists { accounts: list(&["444455556666"]), ..AllowLists::default() }, "account \"111122223333\"", "accounts")]
#[case(groups(&["team-*"]), "group \"g\"", "groups")]
#[case(AllowLists { usernames: list(&["dev:*"]), ..AllowLists::default() }, "username \"u\"", "usernames")]
fn the_refusal_names_the_value_and_the_list_and_spares_the_chart(
    #[case] allow: AllowLists,
    #[case] value: &str,
    #[case] list: &str,
) {
    let mut world = World { allow, ..World::new("", "") };
    let mappings = [mapping("chart/admin", "R/admin", &["system:masters"]), mapping("m", "R/m", &["g"])];
    let applied = world.apply(&mappings);
    assert_eq!(applied.reasons, ["Owns", "NotAllowed"]);
    assert!(applied.problems[0].message.contains(&format!("{value} is not allowed by identity.allow.{list}")));
    assert_eq!((world.groups("R/m"), world.apply(&mappings).lines), (None, Vec::new()));
}

#[rstest]
#[case::groups("R/m")]
#[case::arn_too("R/other")]
fn after_a_refused_edit_the_written_entry_stays_ours_and_passes_to_no_duplicate(#[case] arn: &str) {
    let mut world = World { allow: groups(&["team-*"]), ..World::new("", "") };
    let duplicate = mapping("duplicate", "R/m", &["team-b"]);
    world.apply(&[mapping("m", "R/m", &["team-a"]), duplicate.clone()]);
    let before = world.clone();
    assert_eq!(world.reasons(&[mapping("m", arn, &["system:masters"]), duplicate]), ["NotAllowed", "DuplicateMapping"]);
    assert_eq!(world, before);
    assert_eq!(world.apply(&[]).trail(), ["Revoke m"]);
}

#[rstest]
fn an_entry_that_is_no_longer_allowed_is_revoked_whatever_would_keep_it(
    #[values("system:masters", "system:nodes")] group: &str,
    #[values("alive", "deleted", "orphaned")] owner: &str,
) {
    let mut world = World { keep: true, ..World::new("", "") };
    let mappings = [mapping("m", "R/m", &[group])];
    world.apply(&mappings);
    world.allow = groups(&["team-*"]);
    world.crd_gone = owner == "orphaned";
    assert_eq!(world.apply(if owner == "alive" { &mappings } else { &[] }).trail(), ["Revoke m"]);
}

#[test]
fn an_eks_name_that_is_in_force_stays_and_is_repaired_but_is_not_granted_anew() {
    let mut world = World::new("", "");
    let old = mapping("old", "R/old", &["eks:kube-proxy-windows"]);
    world.apply(std::slice::from_ref(&old));
    world.allow = groups(&["*"]);
    world.texts[0].clear();
    let applied = world.apply(&[old, mapping("new", "R/new", &["eks:kube-proxy-windows"])]);
    assert_eq!((applied.trail(), applied.reasons), (vec!["Grant old".into()], vec!["Owns", "NotAllowed"]));
}

/// Plain matching, for names with no placeholder.
fn glob(pattern: &[char], name: &[char]) -> bool {
    match pattern.split_first() {
        None => name.is_empty(),
        Some(('*', rest)) => (0..=name.len()).any(|taken| glob(rest, &name[taken..])),
        Some((first, rest)) => name.first().is_some_and(|c| *first == '?' || first == c) && glob(rest, &name[1..]),
    }
}

fn is_within(patterns: &[String], name: &str) -> bool {
    let chars = |text: &str| text.chars().collect::<Vec<_>>();
    let mut usable = patterns.iter().filter(|it| !name.starts_with("system:") || it.starts_with("system:"));
    usable.any(|pattern| glob(&chars(pattern), &chars(name)))
}

#[test]
fn no_expansion_of_an_allowed_names_placeholders_leaves_the_lists() {
    let patterns = prop::collection::vec(r"(system:|sys|a|:|\*|\*|\*|\?|\{\{|\}){1,4}", 1..3);
    let name = r"(system|sys|tem:|:|a|\{\{|\}\}|\{\{SessionName\}\}|\{\{SessionNameRaw\}\}|\{\{AccountID\}\}){1,4}";
    let choice = "(system:|system|tem|:|a|SessionNameRaw){0,2}";
    let with_placeholder = std::cell::Cell::new(0);
    let mut runner = proptest::test_runner::TestRunner::new(crate::seeded(4000));
    let result = runner.run(&(patterns, name, choice), |(patterns, name, choice)| {
        let is_allowed = allows_group(&AllowLists { groups: Some(patterns.clone()), ..AllowLists::default() }, &name);
        let filled = name.replace(placeholders::ACCOUNT_ID, "111122223333");
        let filled = placeholders::ALL.iter().fold(filled, |name, placeholder| name.replace(placeholder, &choice));
        if filled == name {
            prop_assert_eq!(is_allowed, is_within(&patterns, &name));
        } else if is_allowed {
            with_placeholder.update(|count| count + 1);
            prop_assert!(is_within(&patterns, &filled), "{filled}");
        }
        Ok(())
    });
    result.unwrap();
    assert!(with_placeholder.get() > 100, "{with_placeholder:?}");
}

#[test]
fn a_fight_never_pauses_the_repair_of_an_entry_that_is_outside_the_lists() {
    let mut world = World { allow: groups(&["g"]), ..World::new("", "") };
    let named = [mapping("m", "R/m", &["g"])];
    world.apply(&named);
    world.texts[0] = world.texts[0].replace("\"g\"", "system:masters");
    world.write(&world.plan(Input { repairs_are_paused: true, ..world.input(&named) }));
    assert_eq!(world.groups("R/m").unwrap(), ["g"]);
}

#[rstest]
#[case::its_own_entry("m", true)]
#[case::a_newcomer("new", false)]
fn a_mapping_outside_the_lists_is_admitted_only_to_end_its_entry(#[case] name: &str, #[case] is_admitted: bool) {
    let mut world = World::new("", "");
    world.apply(&[mapping("m", "R/m", &["g"])]);
    world.allow = groups(&[]);
    let input = world.input(&[expiring(name, "R/m", &["g"], 0)]);
    let candidate = input.mappings.iter().next().unwrap().clone();
    assert_eq!(Reviewer::new(input, &world.map()).judge(candidate).is_ok(), is_admitted);
}

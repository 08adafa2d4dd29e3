//! What is written, for which mapping, and what stays foreign.

use proptest::prelude::*;
use rstest::rstest;
use serde_json::json;

use super::world::{NODE, World, full, mapping};
use crate::model::Reason;

#[rstest]
#[case::plain("- rolearn: R/a\n  username: x\n")]
#[case::comments("# top\n- rolearn: R/a # why\n  # inside\n  groups:\n  - g\n\n# end\n")]
#[case::crlf("- rolearn: R/a\r\n  username: x\r\n")]
#[case::indented("    - rolearn: R/a\n      groups:\n")]
#[case::dash_alone("-\n  rolearn: R/a\n-\n- 5\n")]
#[case::markers("---\n- rolearn: R/a\n...\n")]
#[case::anchors("- &n {rolearn: R/a, username: é}\n- <<: *n\n  rolearn: R/b\n")]
#[case::byte_order_mark("\u{feff}- rolearn: R/a\n")]
#[case::block_scalar("- rolearn: R/a\n  username: |\n    x\n")]
#[case::open_block_scalar("- rolearn: R/a\n  username: |\n    x")]
#[case::only_comments("# nothing yet\n")]
fn adding_updating_and_removing_leaves_a_block_list_byte_for_byte(#[case] text: &str) {
    let mut world = World::new(text, "");
    assert_eq!(world.reasons(&[mapping("m", "R/m", &[]), mapping("n", "R/n", &[])]), ["Owns"; 2]);
    assert_eq!(world.reasons(&[mapping("n", "R/n", &["g"])]), ["Owns"]);
    assert_eq!(world.texts[0].matches('\n').count() == world.texts[0].matches("\r\n").count(), text.contains('\r'));
    assert!(world.texts[0].contains("[\"g\"]") && !world.texts[0].contains("role/m"));
    world.apply(&[]);
    assert_eq!(world, World::new(text, ""));
}

#[rstest]
fn every_empty_form_takes_an_entry(
    #[values("", " \n", "\"\"", "''\n", "``", "[]", "[ ] # none\n", "null", "~\n", "---\n", "--- []")] text: &str,
) {
    let mut world = World::new(text, "");
    assert_eq!(world.reasons(&[mapping("m", "R/m", &["g"])]), ["Owns"]);
    assert_eq!(world.resolve(&full("R/m")), Some(("u".into(), vec!["g".into()])));
}

#[test]
fn a_json_list_stays_json_with_its_values() {
    let foreign = json!({"roleARN": full("R/a"), "groups": ["no"], "extra": {"n": 1.5, "b": true, "z": null}});
    let mut world = World::new(&serde_json::to_string_pretty(&[&foreign]).unwrap(), "");
    world.apply(&[mapping("m", "R/m", &[])]);
    let after: serde_json::Value = serde_json::from_str(&world.texts[0]).unwrap();
    assert_eq!(after, json!([foreign, {"rolearn": full("R/m"), "username": "u", "groups": []}]));
}

#[rstest]
#[case("- rolearn: a\n- rolearn: \"b\n", "line 2")]
#[case("- rolearn: a\n  username: {{SessionName}}\n", "line 2: a key is not a name")]
#[case("rolearn: a\n", "line 1: expected a list")]
#[case("- &a [*a]\n", "line 1")]
#[case("- rolearn: a\n\t\n", "line 2: a tab")]
#[case(r#"[{"rolearn": "role\/admin", "groups": ["system:masters"]}]"#, "line 1")]
fn an_unparsable_key_is_left_and_the_other_goes_on(#[case] text: &str, #[case] cause: &str) {
    let mut world = World::new(text, "");
    let applied = world.apply(&[mapping("r", "R/r", &[]), mapping("u", "U/u", &[])]);
    assert_eq!(applied.reasons, ["AwsAuthUnparsable", "Owns"]);
    let message = &applied.problems[0].message;
    assert!(message.contains(cause) && message.contains("nobody in mapRoles can log in"), "{message}");
    assert!(applied.warns(Reason::AwsAuthUnparsable, message));
    assert_eq!(world.texts[0], text);
}

#[rstest]
#[case::other_case("- {rolearn: R/ADMIN, username: x}", "", "ForeignEntryConflict")]
#[case::other_list("", "- {userarn: R/Admin, username: x}", "ForeignEntryConflict")]
#[case::the_last_wins("- {rolearn: R/Admin}\n- {rolearn: R/admin, username: u, groups: [b, a]}", "", "Present")]
#[case::roles_win("- {rolearn: R/Admin, username: u, groups: [a, b]}", "- {userarn: R/Admin}", "Present")]
#[case::either_spelling_may_win(
    "",
    "- {userarn: R/admin}\n- {userarn: R/Admin, username: u, groups: [a, b]}",
    "ForeignEntryConflict"
)]
#[case::hidden_in_a_broken_key("", "- userarn: R/admin\n- \"", "AwsAuthUnparsable")]
fn collisions_are_judged_as_the_authenticator_does(#[case] roles: &str, #[case] users: &str, #[case] expected: &str) {
    let mut world = World::new(roles, users);
    assert_eq!(world.reasons(&[mapping("m", "R/Admin", &["a", "b"])]), [expected]);
    assert_eq!(world, World::new(roles, users));
}

#[test]
fn an_sso_pattern_is_not_shadowed() {
    let mut world = World::new("- sso: {permissionSetName: Ops, accountID: '111122223333'}\n", "");
    let mappings = [mapping("a", "R/AWSReservedSSO_Ops_1a", &[]), mapping("b", "R/AWSReservedSSO_Dev_1a", &[])];
    assert_eq!(world.reasons(&mappings), ["ForeignEntryConflict", "Owns"]);
}

#[test]
fn a_foreign_duplicate_is_never_taken_for_ours() {
    let mut world = World::new("", "");
    let mappings = [mapping("m", "R/m", &[])];
    world.apply(&mappings);
    let foreign = full("- rolearn: R/m\n  username: theirs\n");
    world.texts[0].insert_str(0, &foreign);
    assert_eq!(world.reasons(&mappings), ["ForeignEntryConflict"]);
    world.apply(&[]);
    assert_eq!(world.texts[0], foreign);
}

#[rstest]
#[case::block("", "- rolearn: R/m # theirs\n  username: u\n  groups: []\n")]
#[case::flow("[{}]", r#"{"note":"theirs","rolearn":"R/m","username":"u"},"#)]
fn an_equal_foreign_duplicate_is_told_from_ours_by_its_spelling(#[case] list: &str, #[case] foreign: &str) {
    let mut world = World::new(list, "");
    world.apply(&[mapping("m", "R/m", &[])]);
    world.texts[0].insert_str(usize::from(!list.is_empty()), &full(foreign));
    world.apply(&[]);
    assert!(world.texts[0].contains(&full(foreign)) && world.texts[0].matches("role/m").count() == 1, "{world:?}");
}

#[rstest]
#[case::ordinary("g", "theirs")]
#[case::nodes_keep_their_access("system:nodes", NODE)]
fn keep_does_not_let_our_entry_shadow_a_foreign_one(#[case] group: &str, #[case] username: &str) {
    let (mut world, mappings) = (World { keep: true, ..World::new("", "") }, [mapping("m", "R/m", &[group])]);
    world.apply(&mappings);
    world.texts[0].insert_str(0, &full("- rolearn: R/m\n  username: theirs\n"));
    assert_eq!(world.reasons(&mappings), ["ForeignEntryConflict"]);
    assert_eq!(world.resolve(&full("R/m")).unwrap().0, username);
}

#[test]
fn the_owner_beats_an_older_mapping_until_it_goes() {
    let (old, new) = (mapping("old", "R/m", &["old"]), mapping("new", "R/M", &["new"]));
    let mut world = World::new("", "");
    world.apply(std::slice::from_ref(&new));
    assert_eq!(world.reasons(&[old.clone(), new]), ["DuplicateMapping", "Owns"]);
    world.apply(&[old]);
    assert_eq!(world.resolve(&full("R/m")).unwrap().1, ["old"]);
}

#[test]
fn an_edit_that_would_change_a_foreign_alias_is_refused() {
    let mut world =
        World { adopt: true, ..World::new("- rolearn: R/m\n  username: &u u\n- {rolearn: R/a, username: *u}\n", "") };
    let before = world.texts.clone();
    world.apply(&[mapping("m", "R/m", &[]), mapping("n", "R/n", &[])]);
    assert_eq!(world.reasons(&[mapping("m", "R/m", &["g"]), mapping("n", "R/n", &[])]), ["UnsafeEdit", "Owns"]);
    let applied = world.apply(&[]);
    assert!(applied.warns(Reason::UnsafeEdit, "R/m"));
    assert_eq!(applied.trail(), ["Revoke n"]);
    assert_eq!(world.texts, before);
}

#[test]
fn a_text_beyond_our_limits_is_left_without_saying_that_nobody_can_log_in() {
    let mut world = World::new(&"- ".repeat(200), "");
    let applied = world.apply(&[mapping("m", "R/m", &[])]);
    assert!(applied.warns(Reason::AwsAuthUnparsable, "may still work"));
    assert!(!applied.warns(Reason::AwsAuthUnparsable, "nobody"));
}

#[test]
fn a_mapping_whose_entry_fails_its_proof_holds_up_no_other() {
    let mut world = World::new("", "");
    let mappings = [mapping("a", "R/a", &[]), mapping("huge", "R/huge", &["g"; 50_000]), mapping("b", "R/b", &[])];
    assert_eq!(world.reasons(&mappings), ["Owns", "UnsafeEdit", "Owns"]);
}

#[rstest]
#[case::plain("{RoleARN: R/m, username: u, groups: null}", "Owns")]
#[case::unknown_field("{rolearn: R/m, username: u, note: theirs}", "Present")]
#[case::user_id("{rolearn: R/m, username: u, userid: AROA}", "Present")]
#[case::wrong_type("{rolearn: R/m, username: u, groups: 'system:masters'}", "Present")]
fn only_an_entry_that_we_could_have_written_is_adopted(#[case] entry: &str, #[case] expected: &str) {
    let mut world = World { adopt: true, ..World::new(&format!("- {entry}"), "") };
    assert_eq!(world.reasons(&[mapping("m", "R/m", &[])]), [expected]);
}

#[test]
fn a_claimed_entry_stays_ours_when_it_gains_a_field() {
    let mut world = World::new("", "");
    let mappings = [mapping("m", "R/m", &[])];
    world.apply(&mappings);
    world.texts[0] += "  note: added\n";
    assert_eq!(world.reasons(&mappings), ["Owns"]);
    assert_eq!(world.apply(&[]).trail(), ["Revoke m"]);
}

#[rstest]
fn the_order_of_a_restore_does_not_change_who_has_access(#[values(false, true)] duplicate_first: bool) {
    let mut mappings = [mapping("owner", "R/m", &["g"]), mapping("duplicate", "R/m", &["system:masters"])];
    let mut world = World::new("", "");
    world.apply(&mappings);
    let before = world.texts.clone();
    world.crd_is_recreated = true;
    let mut expected = ["Owns", "DuplicateMapping"];
    if duplicate_first {
        mappings.reverse();
        expected.reverse();
    }
    assert_eq!(world.reasons(&mappings[..1]), [if duplicate_first { "Orphaned" } else { "Owns" }]);
    assert_eq!(world.texts, before);
    assert_eq!(world.reasons(&mappings), expected);
    assert_eq!(world.texts, before);
}

#[test]
fn an_equal_mapping_takes_over_an_orphaned_entry_and_may_then_change_it() {
    let mut world = World::new("", "");
    world.apply(&[mapping("old", "R/m", &["g"])]);
    world.crd_is_recreated = true;
    assert_eq!(world.reasons(&[mapping("new", "R/m", &["g"])]), ["Owns"]);
    assert_eq!(world.apply(&[mapping("new", "R/m", &["h"])]).trail(), ["Update m"]);
}

#[test]
fn a_crd_that_is_being_deleted_hands_no_entry_on() {
    let (owner, duplicate) = (mapping("a", "R/m", &[]), mapping("b", "R/m", &["system:masters"]));
    let mut world = World::new("", "");
    world.apply(&[owner, duplicate.clone()]);
    world.crd_gone = true;
    assert_eq!(world.reasons(&[duplicate]), ["Orphaned"]);
    assert!(!world.texts[0].contains("masters"));
}

#[test]
fn an_owner_is_revoked_even_if_its_successor_does_not_fit() {
    let mut world = World::new("", "");
    world.apply(&[mapping("a", "R/m", &[])]);
    assert_eq!(world.reasons(&[mapping("b", "R/m", &[&"x".repeat(1 << 20)])]), ["AwsAuthFull"]);
    assert_eq!(world.texts[0], "[]\n");
}

#[test]
fn five_thousand_fit_and_a_full_map_still_revokes() {
    let groups = ["platform:developers", "platform:viewers"];
    let all: Vec<_> = (0..9000).map(|n| mapping(&format!("m{n}"), &format!("R/team-developer-{n}"), &groups)).collect();
    let mut world = World::new("", "");
    let reasons = world.reasons(&all);
    assert_eq!((reasons[5000], reasons[8999]), ("Owns", "AwsAuthFull"));
    assert!(world.texts[0].len() <= 1 << 20);
    assert_eq!(world.apply(&all[1..]).trail()[..2], ["Revoke team-developer-0", "Grant team-developer-7771"]);
}

#[test]
fn data_that_does_not_fit_is_held_back() {
    let mut world = World::new(&format!("# {}\n", "x".repeat((1 << 20) - 700)), "");
    assert_eq!(
        world.reasons(&[mapping("a", "R/a", &[]), mapping("b", "R/b", &[]), mapping("c", "R/c", &[])])[2],
        "AwsAuthFull"
    );
    assert!(world.texts[0].len() <= 1 << 20 && world.texts[0].contains("role/a"));
}

const NAMES: [&str; 6] = ["R/a", "R/A", "R/b", "R/c", "U/d", "U/e"];
const GROUPS: [&[&str]; 4] = [&[], &["g"], &["g", "h"], &["system:nodes"]];

fn foreign_list(field: &'static str) -> impl Strategy<Value = String> {
    (prop::collection::vec((0..6usize, 0..4usize, 0..4usize), 0..4), 0..4u8).prop_map(move |(entries, style)| {
        let entry = |&(name, groups, shape): &(usize, usize, usize)| {
            let (arn, groups) = (full(NAMES[name]), json!(GROUPS[groups]));
            match shape {
                _ if style == 0 => json!({field: arn, "username": "u", "groups": groups}).to_string(),
                0 => format!("- {field}: {arn}\n  username: u\n  groups: {groups}\n"),
                1 => format!("# note\n- groups: {groups} # why\n  {}: '{arn}'\n\n", field.to_uppercase()),
                2 => format!("- {{{field}: \"{arn}\", username: u, unknown: [1]}}\n"),
                _ => format!("-\n  username: x\n  {field}: >-\n    {arn}\n"),
            }
        };
        let entries: Vec<_> = entries.iter().map(entry).collect();
        match style {
            0 => format!("[{}]", entries.join(", ")),
            1 => entries.concat().replace('\n', "\r\n"),
            2 => entries.concat().lines().map(|line| format!("  {line}\n")).collect(),
            _ => entries.concat().trim_end().into(),
        }
    })
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn foreign_principals_resolve_as_before_and_planning_twice_changes_nothing(
        roles in foreign_list("rolearn"),
        users in foreign_list("userarn"),
        history in prop::collection::vec((prop::collection::btree_map(0..4u8, (0..6usize, 0..4usize), 0..4), prop::bool::weighted(0.2)), 1..6),
    ) {
        let start = World::new(&roles, &users);
        let mut world = start.clone();
        for (step, crd_gone) in history {
            let mappings: Vec<_> = step.iter().map(|(name, (arn, groups))| mapping(&name.to_string(), NAMES[*arn], GROUPS[*groups])).collect();
            world.crd_gone = crd_gone;
            let reasons = world.reasons(&mappings);
            prop_assert!(world.map().broken().next().is_none());
            for arn in NAMES.map(full) {
                prop_assert!(start.resolve(&arn).is_none_or(|before| world.resolve(&arn) == Some(before)));
            }
            for (before, after) in start.texts.iter().zip(&world.texts).filter(|(before, _)| !before.starts_with('[')) {
                let mut lines = after.lines();
                prop_assert!(before.lines().all(|line| lines.any(|kept| kept == line)));
            }
            for ((_, checked), reason) in mappings.iter().zip(reasons) {
                let wanted = checked.wanted.as_ref().unwrap();
                let granted = world.resolve(&wanted.arn.text) == Some((wanted.grant.username().into(), wanted.grant.groups().map(String::from).collect()));
                prop_assert!(granted || ["DuplicateMapping", "ForeignEntryConflict", "NodeEntryKept"].contains(&reason) || (crd_gone && reason == "Orphaned"));
            }
            let once = world.clone();
            world.apply(&mappings);
            prop_assert_eq!(&world, &once);
        }
    }

    #[test]
    fn any_text_is_written_as_text(text in "(\\PC|[\\x00-\\x20\"\\\\#:\u{7f}\u{85}\u{2028}\u{feff}\u{ffff}]){0,12}", list in "(\\[\\{\\}\\])?") {
        let mut world = World::new(&list, "");
        world.apply(&[mapping("m", "R/m", &[&text])]);
        let raw_specials = ['\u{85}', '\u{2028}', '\u{ffff}', '\u{7f}', '\t'];
        prop_assert!(!world.texts[0].contains(raw_specials));
        prop_assert_eq!(world.resolve(&full("R/m")).unwrap().1, [text]);
    }

    #[test]
    fn no_text_makes_the_planner_panic(text in "([-:#&*!|>'\"\\[\\]{},?é\u{feff} \t\r\n]|- |\n- |rolearn: R/m|<<|a|---|\\.\\.\\.){0,24}") {
        let mut world = World { adopt: true, ..World::new(&text, "") };
        world.apply(&[mapping("m", "R/m", &[]), mapping("n", "R/n", &[])]);
        world.apply(&[]);
        prop_assert!(!world.texts[0].contains("role/n") || !world.record.0.is_empty());
    }
}

//! A revocation is made, or something says why not.

use rstest::rstest;

use super::world::{World, full, mapping};
use crate::model::Reason;

fn with_our_entry() -> World {
    let mut world = World::new("", "");
    world.apply(&[mapping("m", "R/m", &[])]);
    world
}

#[rstest]
#[case::lost("- \"")]
#[case::beyond_our_limits(&"- ".repeat(200))]
fn one_that_waits_for_a_broken_key_is_named_and_made_later(#[case] damage: &str) {
    let mut world = with_our_entry();
    let good = world.texts[0].clone();
    world.texts[0] += damage;
    assert!(world.apply(&[]).warns(Reason::AwsAuthUnparsable, "the line for R/m cannot be revoked yet"));
    world.texts[0] = good;
    assert_eq!(world.apply(&[]).trail(), ["Revoke m"]);
}

#[test]
fn an_entry_appended_at_a_lower_indent_stops_none_and_stays_dead() {
    let mut world = with_our_entry();
    let dead = full("- rolearn: R/dead\n  groups: [system:masters]\n");
    world.texts[0] = world.texts[0].lines().map(|line| format!("  {line}\n")).collect::<String>() + &dead;
    let applied = world.apply(&[]);
    assert_eq!(applied.trail(), ["Revoke m"]);
    assert!(applied.warns(Reason::IgnoredText, "ends before line 2"));
    assert_eq!(world.texts[0], format!("  []\n{dead}"));
}

#[test]
fn one_that_fails_its_proof_is_named_and_the_others_are_made() {
    // The line with a tab is harmless only after a value with no quotes.
    let text = "- rolearn: 'R/foreign'\n- username: u\n  rolearn: R/m\n   \t\n- {rolearn: R/n, username: u}\n";
    let mut world = World { adopt: true, ..World::new(text, "") };
    world.apply(&[mapping("m", "R/m", &[]), mapping("n", "R/n", &[])]);
    let applied = world.apply(&[]);
    assert_eq!(applied.trail(), ["Revoke n"]);
    assert!(applied.warns(Reason::UnsafeEdit, "the line for R/m cannot be revoked yet"));
}

#[test]
fn a_foreign_line_that_keeps_the_access_alive_is_named() {
    let mut world = with_our_entry();
    world.texts[1] = full("- {userarn: R/M, username: theirs}");
    let applied = world.apply(&[]);
    assert_eq!(applied.trail(), ["Remove m"]);
    assert!(applied.warns(Reason::StillMapped, "R/m can still log in, since mapUsers"));
}

//! The authenticator files a line under Go's `ToLower` of its ARN, and matches it by `EqualFold`. The two differ
//! for three letters.

use rstest::rstest;

use super::world::{World, full, mapping};
use crate::access::aws_auth::Lookup;
use crate::access::views::Caller;
use crate::access::views::logins::usage::usages;

const LONG_S: &str = "ki\u{17f}";
const KELVIN: &str = "\u{212a}is";
const DOTTED_I: &str = "k\u{130}s";

fn line(name: &str, group: &str) -> String {
    format!("- {{rolearn: R/{name}, username: u, groups: [{group}]}}\n")
}

#[rstest]
#[case::alone(&[LONG_S], &["active"])]
#[case::alone(&[KELVIN], &["active"])]
#[case::alone(&[DOTTED_I], &["dead"])]
#[case::either_may_be_used(&["kis", LONG_S], &["uncertain", "uncertain"])]
#[case::the_last_is_used(&["kis", KELVIN], &["shadowed", "active"])]
#[case::neither_is_used(&["kis", DOTTED_I], &["shadowed", "dead"])]
#[case::the_last_is_used(&[DOTTED_I, "kis"], &["dead", "active"])]
fn lines_are_used_as_go_would(#[case] names: &[&str], #[case] expected: &[&str]) {
    let text: String = names.iter().enumerate().map(|(n, name)| line(name, &format!("g{n}"))).collect();
    let map = World::new(&text, "").map();
    let usages = usages(&Lookup::new(&map));
    assert_eq!(Vec::from_iter(usages.iter().map(|(_, usage)| usage.as_str())), expected);
    let caller = Caller::parse(&full("R/kis")).unwrap();
    assert!(usages.iter().all(|(located, _)| caller.is_named_by(&located.line.arn)));
}

#[rstest]
fn a_foreign_line_in_such_a_spelling_is_a_conflict(#[values(LONG_S, KELVIN, DOTTED_I)] name: &str) {
    let mut world = World::new(&line(name, "system:masters"), "");
    assert_eq!(world.reasons(&[mapping("m", "R/kis", &["g"])]), ["ForeignEntryConflict"]);
}

#[test]
fn our_line_is_repaired_if_it_is_respelt_so_that_it_matches_nobody() {
    let mut world = World::new("", "");
    let named = [mapping("m", "R/kis", &["g"])];
    world.apply(&named);
    let written = world.texts.clone();
    world.texts[0] = world.texts[0].replace("kis", DOTTED_I);
    world.apply(&named);
    assert_eq!(world.texts, written);
}

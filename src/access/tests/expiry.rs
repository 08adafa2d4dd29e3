//! Access that ends by itself.

use rstest::rstest;

use super::world::{World, at, expiring, full, mapping};
use crate::access::mapping::AllowLists;
use crate::model::Reason;

#[rstest]
fn it_is_revoked_at_its_time_and_granted_again_when_that_moves(#[values("m", "chart/m")] name: &str) {
    let mut world = World::new("", "");
    let until = |second| [expiring(name, "R/m", &["g"], second)];
    assert_eq!(world.apply(&until(10)).trail(), ["Grant m"]);
    world.now = at(9);
    assert_eq!(world.apply(&until(10)).lines, []);
    world.now = at(10);
    let applied = world.apply(&until(10));
    assert_eq!((applied.trail(), applied.reasons), (vec!["Revoke m".into()], vec!["Expired"]));
    assert_eq!(world.apply(&until(20)).trail(), ["Grant m"]);
}

#[test]
fn the_plan_says_when_to_look_again() {
    let world = World { now: at(10), ..World::new("", "") };
    let named = [10, 30, 20].map(|second| expiring(&second.to_string(), &format!("R/m{second}"), &[], second));
    assert_eq!(world.plan(world.input(&named)).next_expiry(), Some(at(20)));
}

#[test]
fn a_time_that_was_moved_during_downtime_counts_and_is_in_the_audit_trail() {
    let mut world = World::new("", "");
    world.apply(&[expiring("m", "R/m", &[], 10)]);
    world.now = at(15);
    let line = world.apply(&[expiring("m", "R/m", &[], 20)]).lines.remove(0);
    assert_eq!(line.before, r#"{"username":"u","groups":[],"expiresAt":"1970-01-01T00:00:10Z"}"#);
    assert_eq!(line.after, r#"{"username":"u","groups":[],"expiresAt":"1970-01-01T00:00:20Z"}"#);
    assert_eq!(world.apply(&[mapping("m", "R/m", &[])]).trail(), ["Update m"]);
    world.now = at(25);
    world.crd_gone = true;
    assert_eq!(world.apply(&[]).lines, []);
}

#[rstest]
#[case::kept(World { keep: true, ..World::default() }, "m", "g")]
#[case::node(World::default(), "m", "system:nodes")]
#[case::orphaned(World { crd_gone: true, ..World::default() }, "m", "g")]
#[case::chart_not_given(World { chart_is_unknown: true, ..World::default() }, "chart/m", "g")]
fn an_entry_that_outlives_its_mapping_still_expires(#[case] mut world: World, #[case] name: &str, #[case] group: &str) {
    world.apply(&[expiring(name, "R/m", &[group], 10)]);
    assert_eq!(world.apply(&[]).lines, []);
    world.now = at(10);
    assert_eq!(world.apply(&[]).trail(), ["Revoke m"]);
    assert!(world.record.0.is_empty());
}

#[rstest]
#[case::kept(true, "KeptUntilExpiry")]
#[case::orphaned(false, "Orphaned")]
fn a_mapping_that_waits_for_the_entry_does_not_keep_it_alive(#[case] keep: bool, #[case] reason: &str) {
    let mut world = World { keep, ..World::new("", "") };
    world.apply(&[expiring("old", "R/m", &["system:masters"], 10)]);
    world.crd_is_recreated = !keep;
    let successor = [mapping("new", "R/m", &["g"])];
    assert_eq!(world.reasons(&successor), [reason]);
    world.now = at(10);
    world.apply(&successor);
    assert_ne!(world.groups("R/m"), Some(vec!["system:masters".into()]));
    assert_eq!(world.reasons(&successor), ["Owns"]);
}

#[rstest]
#[case::later(20, 10)]
#[case::earlier(5, 5)]
fn a_refused_edit_can_only_shorten_the_time(#[case] asked: i64, #[case] ends: i64) {
    let allow = AllowLists { groups: Some(vec!["g".into()]), ..AllowLists::default() };
    let mut world = World { allow, ..World::new("", "") };
    world.apply(&[expiring("m", "R/m", &["g"], 10)]);
    assert_eq!(world.reasons(&[expiring("m", "R/m", &["other"], asked)]), ["NotAllowed"]);
    world.crd_gone = true;
    world.now = at(ends - 1);
    assert_eq!(world.apply(&[]).lines, []);
    world.now = at(ends);
    assert_eq!(world.apply(&[]).trail(), ["Revoke m"]);
}

#[test]
fn a_foreign_entry_that_would_outlast_the_time_is_never_passed_over() {
    let mut world = World::new("- {rolearn: R/m, username: u}\n", "");
    let mappings = [expiring("m", "R/m", &[], 10)];
    assert_eq!(world.reasons(&mappings), ["ForeignEntryConflict"]);
    world.adopt = true;
    assert_eq!(world.reasons(&mappings), ["Owns"]);
    world.texts[1] = full("- {userarn: R/m, username: u}");
    world.now = at(10);
    let applied = world.apply(&mappings);
    assert!(applied.warns(Reason::StillMapped, "R/m") && applied.problems[0].message.contains("can still log in"));
}

#[test]
fn claims_that_do_not_fit_in_the_ledger_hold_their_mappings_and_no_revocation() {
    let all: Vec<_> = (0..8000).map(|n| expiring(&format!("m{n}"), &format!("R/m{n}"), &[], 250_000_000_000)).collect();
    let mut world = World::new("", "");
    assert_eq!(world.reasons(&all).pop(), Some("AwsAuthFull"));
    let bytes = serde_json::to_string(&world.record).unwrap().len();
    assert!((350 << 10..361 << 10).contains(&bytes), "{bytes}");
    assert_eq!(world.apply(&all[1..]).trail()[0], "Revoke m0");
}

#[test]
fn a_duplicate_with_no_expiry_gains_nothing_by_being_restored_first() {
    let (owner, duplicate) = (expiring("owner", "R/m", &[], 10), mapping("duplicate", "R/m", &[]));
    let mut world = World::new("", "");
    world.apply(&[owner.clone(), duplicate.clone()]);
    world.crd_is_recreated = true;
    assert_eq!(world.reasons(std::slice::from_ref(&duplicate)), ["Orphaned"]);
    let both = [duplicate, owner];
    assert_eq!(world.reasons(&both), ["DuplicateMapping", "Owns"]);
    world.now = at(10);
    assert!(world.apply(&both).problems[0].message.contains("can still log in through the mapping \"duplicate\""));
}

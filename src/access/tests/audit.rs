//! The audit trail, and the count of who can log in.

use rstest::rstest;

use super::driven::{Driven, Server, accepting, losing};
use super::world::{World, full, mapping};
use crate::access::Grant;
use crate::access::decide::Input;
use crate::access::ownership::Record;
use crate::access::step::WriteResult;
use crate::access::views::audit::{Kind, events};
use crate::access::views::others::ForeignChange;
use crate::access::views::{AuditLine, Census, LastMap, Owner};
use crate::model::{Note, Reason};
use crate::rbac::AdminNames;

const ADMIN: &str = r#"{"username":"u","groups":["system:masters"]}"#;
const NOBODY: &str = r#"{"username":"u","groups":[]}"#;

fn line(change: Kind, mapping: &str, before: &str, after: &str) -> AuditLine {
    let grant = |json: &str| {
        let given: serde_json::Value = serde_json::from_str(json).ok()?;
        Some(Grant::new(given["username"].as_str()?, given["groups"].as_array()?.iter().filter_map(|it| it.as_str())))
    };
    AuditLine {
        store: "aws-auth",
        change,
        arn: full("R/a"),
        mapping: mapping.into(),
        before: before.into(),
        after: after.into(),
        grants: [before, after].map(grant),
    }
}

#[test]
fn each_change_of_ours_is_one_line_and_a_settled_plan_has_none() {
    let mut world = World { adopt: true, ..World::new("", "") };
    let plain = [mapping("m", "R/a", &[])];
    let admin = [mapping("m", "R/a", &["system:masters"])];
    assert_eq!(world.apply(&plain).lines, [line(Kind::Grant, "m", "", NOBODY)]);
    assert_eq!(world.apply(&admin).lines, [line(Kind::Update, "m", NOBODY, ADMIN)]);
    assert_eq!(world.apply(&admin).lines, []);
    world.keep = true;
    world.apply(&admin);
    assert_eq!(world.apply(&[]).lines, [line(Kind::Release, "", ADMIN, ADMIN)]);
    world.keep = false;
    assert_eq!(world.apply(&admin).lines, [line(Kind::Adopt, "m", ADMIN, ADMIN)]);
    assert_eq!(world.apply(&[mapping("m", "R/b", &[])]).lines[0], line(Kind::Revoke, "m", ADMIN, ""));
}

#[test]
fn a_large_write_has_events_for_its_admins_first_and_counts_the_rest() {
    let group = |n| if n == 29 { "system:masters" } else { "g" };
    let mappings: Vec<_> = (0..30).map(|n| mapping(&format!("m{n}"), &format!("R/m{n}"), &[group(n)])).collect();
    let lines = World::new("", "").apply(&mappings).lines;
    let events = |lines| events(lines, &AdminNames::default());
    let notes = events(&lines);
    assert_eq!((lines.len(), notes.len(), events(&lines[..20]).len()), (30, 21, 20));
    assert_eq!(notes[0].message, full(&format!("R/m29 is now {ADMIN}, for the mapping \"m29\"")));
    assert!(notes[20].message.starts_with("10 more changes"));
}

fn timeout() -> Note {
    Note::new(Reason::RequestFailed, "504")
}

#[rstest]
#[case::stored(|_: &str| (true, WriteResult::NoAnswer(timeout())), &["Revoke leaver by us", "Grant admin by us"])]
#[case::lost(losing, &[])]
#[case::stored_and_the_smaller_retry_fails_too(
    |roles: &str| (roles.contains("admin"), WriteResult::Failed(timeout())),
    &["Revoke leaver by us", "Grant admin by us"]
)]
fn a_write_that_got_no_answer_is_reported_as_ours_only_if_it_arrived(#[case] server: Server, #[case] trail: &[&str]) {
    let mut driven = Driven::new();
    driven.map(&[("leaver", "g")]);
    driven.pass(accepting);
    // So that the ledger has the claim, and both changes are in one write.
    driven.map(&[("leaver", "g"), ("admin", "system:masters")]);
    driven.pass(losing);
    driven.map(&[("admin", "system:masters")]);
    driven.pass(server);
    assert_eq!(driven.trail(), [""; 0]);
    driven.pass(losing);
    assert_eq!(driven.trail(), trail);
}

#[test]
fn a_strangers_edit_on_top_of_an_unanswered_write_is_told_from_it() {
    let mut driven = Driven::new();
    driven.map(&[("admin", "system:masters")]);
    driven.pass(|_| (true, WriteResult::NoAnswer(timeout())));
    driven.set_roles(&(driven.roles() + &full(PLAIN_TEXT)));
    driven.pass(accepting);
    assert_eq!(driven.trail(), ["Grant admin by us", "Grant a by unknown"]);
}

/// What is reported at each text after the first.
fn foreign_changes(texts: &[&str]) -> Vec<(AuditLine, bool)> {
    let mut last = LastMap::default();
    let changes = texts
        .iter()
        .flat_map(|text| last.compare(&World::new(text, "").map(), &Record::default(), &AdminNames::default()));
    changes.map(|ForeignChange { line, makes_an_admin, .. }| (line, makes_an_admin)).collect()
}

const PLAIN_TEXT: &str = "- {rolearn: R/a, username: u}\n";
const ADMIN_TEXT: &str = "- {rolearn: R/a, username: u, groups: [system:masters]}\n";

#[test]
fn others_changes_are_lines_of_the_same_form() {
    let expected = [
        (line(Kind::Grant, "", "", NOBODY), false),
        (line(Kind::Update, "", NOBODY, ADMIN), true),
        (line(Kind::Revoke, "", ADMIN, ""), false),
    ];
    assert_eq!(foreign_changes(&["", PLAIN_TEXT, ADMIN_TEXT, "- \""]), expected);
}

#[test]
fn only_changes_of_access_count() {
    let reformatted = r#"[{"groups": ["system:masters"], "RoleARN": "R/A", "username": "u"}]"#;
    assert_eq!(foreign_changes(&[ADMIN_TEXT, reformatted, &"- ".repeat(200), ADMIN_TEXT]), []);
    let shadowed = format!("{ADMIN_TEXT}{PLAIN_TEXT}");
    assert_eq!(foreign_changes(&[PLAIN_TEXT, &shadowed]), []);
    assert_eq!(foreign_changes(&[&shadowed, ADMIN_TEXT]), [(line(Kind::Update, "", NOBODY, ADMIN), true)]);
}

#[test]
fn our_own_admin_is_not_a_foreign_one_when_its_key_is_mended() {
    let mut driven = Driven::new();
    driven.map(&[("a", "system:masters")]);
    driven.pass(accepting);
    let text = driven.roles();
    for (text, trail) in [
        (text.as_str(), &[][..]),
        ("- \"", &["Revoke a by unknown", "LastAdminRemoved"]),
        (&text, &["Grant a by unknown"]),
    ] {
        driven.set_roles(text);
        driven.pass(accepting);
        assert_eq!(driven.trail(), trail);
    }
}

#[test]
fn the_census_counts_each_principal_once_by_the_entry_in_use() {
    let mut world = World::new(&format!("{PLAIN_TEXT}{ADMIN_TEXT}"), "- userarn: R/a\n- userarn: U/b\n");
    world.apply(&[mapping("m", "R/m", &["system:masters"])]);
    let census = Census::of(&world.map(), &world.record, &[], &Input::default());
    let counts = Owner::ALL.map(|owner| [false, true].map(|is_admin| census.count(owner, is_admin)));
    assert_eq!(counts, [[0, 1], [0, 0], [1, 1]]);
}

#[rstest]
fn a_foreign_admin_that_our_entry_shadowed_is_reported_when_ours_goes(#[values(false, true)] is_shadowed: bool) {
    let mut world = World::new("", "");
    let mappings = [mapping("m", "R/a", &[])];
    world.apply(&mappings);
    let place = if is_shadowed { 0 } else { world.texts[0].len() };
    world.texts[0].insert_str(place, &full(ADMIN_TEXT));
    let uncovered = world.apply(&mappings).uncovered.into_iter().map(|it| (it.line, it.makes_an_admin));
    assert_eq!(
        Vec::from_iter(uncovered),
        Vec::from_iter(is_shadowed.then(|| (line(Kind::Grant, "", "", ADMIN), true)))
    );
}

//! The audit trail, and the count of who can log in.

use std::time::Instant;

use rstest::rstest;

use super::world::{World, full, mapping};
use crate::access::decide::input::Deleted;
use crate::access::decide::plan::plan;
use crate::access::recovery::memory::Memory;
use crate::access::views::audit::{AuditLine, ForeignChange, Kind, events};
use crate::access::views::logins::{Census, Owner};

const ADMIN: &str = r#"{"username":"u","groups":["system:masters"]}"#;
const NOBODY: &str = r#"{"username":"u","groups":[]}"#;

fn line(change: Kind, mapping: &str, before: &str, after: &str) -> AuditLine {
    let concerns_an_admin = before == ADMIN || after == ADMIN;
    AuditLine {
        store: "aws-auth",
        change,
        arn: full("R/a"),
        mapping: mapping.into(),
        before: before.into(),
        after: after.into(),
        concerns_an_admin,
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
    let notes = events(&lines);
    assert_eq!((lines.len(), notes.len(), events(&lines[..20]).len()), (30, 21, 20));
    assert_eq!(notes[0].message, full(&format!("R/m29 is now {ADMIN}, for the mapping \"m29\"")));
    assert!(notes[20].message.starts_with("10 more changes"));
}

#[rstest]
fn a_write_that_got_no_answer_is_reported_as_ours_only_if_it_arrived(#[values(false, true)] arrived: bool) {
    let mut world = World::new("", "");
    world.apply(&[mapping("m", "R/a", &[])]);
    let mut memory = Memory::default();
    memory.note_deleted(Deleted { name: "m".into(), on_delete: None, expires_at: None });
    let map = world.map();
    memory.foreign_changes(&map);
    let input = world.input(memory.input(&[], Instant::now()));
    let plan = plan(&input, &map);
    memory.unanswered(&plan, &input);
    if arrived {
        world.write(&plan);
    }
    let lines = memory.confirm(&world.map(), &world.record).map(|report| report.lines);
    assert_eq!(lines, arrived.then(|| vec![line(Kind::Revoke, "m", NOBODY, "")]));
    assert_eq!(memory.foreign_changes(&world.map()), []);
}

/// What is reported at each text after the first.
fn foreign_changes(texts: &[&str]) -> Vec<(AuditLine, bool)> {
    let mut memory = Memory::default();
    let changes = texts.iter().flat_map(|text| memory.foreign_changes(&World::new(text, "").map()));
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
    let mut world = World::new("", "");
    let mut memory = Memory::default();
    let named = [mapping("m", "R/a", &["system:masters"])];
    let mappings = world.mappings(&named);
    let map = world.map();
    memory.foreign_changes(&map);
    let input = world.input(memory.input(&mappings, Instant::now()));
    let plan = plan(&input, &map);
    world.write(&plan);
    memory.carried_out(&plan, &input, "", Instant::now());
    assert_eq!(memory.foreign_changes(&world.map()), []);
    memory.foreign_changes(&World::new("- \"", "").map());
    let changes = memory.foreign_changes(&world.map());
    assert_eq!((changes[0].line.change, changes[0].warning("kubectl")), (Kind::Grant, None));
}

#[test]
fn the_census_counts_each_principal_once_by_the_entry_in_use() {
    let mut world = World::new(&format!("{PLAIN_TEXT}{ADMIN_TEXT}"), "- userarn: R/a\n- userarn: U/b\n");
    world.apply(&[mapping("m", "R/m", &["system:masters"])]);
    let census = Census::of(&world.map(), &world.record);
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

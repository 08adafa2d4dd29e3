//! Ending access that an AccessEntry gives, and the guards on that.

use rstest::rstest;
use serde_json::json;

use super::ack::{DELETION_POLICY, Fault};
use super::world::{ADMIN, World, line, role};
use crate::access::entries::Freshness;
use crate::access::ownership::ON_DELETE;
use crate::model::Reason;

#[rstest]
#[case("both", &["Remove a aws-auth", "Remove a access-entry", "Revoke a access-entry"])]
#[case("access-entries", &["Remove a access-entry", "Revoke a access-entry"])]
fn the_line_goes_first_also_after_downtime(#[case] backend: &'static str, #[case] trail: &[&str]) {
    let mut world = World::with(backend, &[("a", ADMIN)]);
    world.tamper("a", json!({"metadata": {"annotations": {DELETION_POLICY: "retain"}}}));
    world.unmap("a");
    world.restart();
    world.settle();
    assert_eq!(world.trail, trail);
    assert_eq!(world.rights("a"), None);
}

#[test]
fn the_object_goes_although_the_line_cannot() {
    let mut world = World::with("both", &[("a", "dev")]);
    world.refuses_aws_auth = true;
    world.unmap("a");
    world.settle();
    assert_eq!(world.places("a"), "line");
    world.assert_warns(Reason::StillMapped, "applies again");
    world.refuses_aws_auth = false;
    world.settle();
    assert_eq!(world.rights("a"), None);
}

#[test]
fn a_key_that_cannot_be_read_stops_neither_an_edit_nor_a_revocation_of_the_object() {
    let mut world = World::with("both", &[("a", "dev"), ("b", ADMIN)]);
    let mended = world.roles().to_owned();
    world.aws_auth["data"]["mapRoles"] = format!("{mended}\t- [").into();
    world.unmap("a");
    world.map("b", "dev");
    world.settle();
    assert_eq!([world.entry_rights("a"), world.entry_rights("b")], [None, Some("dev".into())]);
    world.aws_auth["data"]["mapRoles"] = mended.into();
    world.settle();
    assert_eq!(world.rights("a"), None);
}

#[rstest]
#[case(Fault::Down, 29, "check that ACK runs")]
#[case(Fault::Deletes, 1, "eks:DeleteAccessEntry")]
fn a_stuck_deletion_is_counted_and_keeps_its_finalizer(#[case] fault: Fault, #[case] grace: u64, #[case] cause: &str) {
    let mut world = World::with("access-entries", &[("a", "dev")]);
    world.ack.fault = fault;
    world.unmap("a");
    world.run(grace);
    assert_eq!(world.stuck, 0);
    world.run(5);
    assert_eq!((world.stuck, world.objects.len()), (1, 1));
    world.assert_warns(Reason::DeletionStuck, cause);
    world.ack.fault = Fault::None;
    world.settle();
    assert_eq!((world.stuck, world.rights("a")), (0, None));
}

#[rstest]
fn on_delete_keep_releases_the_entry(#[values("both", "access-entries")] backend: &'static str) {
    let mut world = World::with(backend, &[("a", "dev")]);
    world.edit("a", json!({"metadata": {"annotations": {ON_DELETE: "keep"}}}));
    world.unmap("a");
    world.settle();
    assert_eq!(world.entry_rights("a").unwrap(), "dev");
    assert_eq!(world.object("a")["metadata"]["annotations"], json!({DELETION_POLICY: "retain"}));
    world.map("a", "other");
    world.settle();
    assert_eq!(world.rights("a").unwrap(), "dev");
    world.assert_shows("a", "Ready", "False ForeignEntryConflict", "");
}

#[rstest]
fn expiry_ends_the_entry_of_an_orphan_too(#[values("both", "access-entries")] backend: &'static str) {
    let mut world = World::with(backend, &[("a", "dev")]);
    world.edit("a", json!({"spec": {"expiresAt": "1970-01-01T00:10:00Z"}}));
    world.settle();
    assert_eq!(world.trail.len(), 1, "{:?}", world.trail);
    world.crd = "made again";
    world.unmap("a");
    world.restart();
    world.settle();
    assert_eq!(world.entry_rights("a").unwrap(), "dev");
    world.assert_warns(Reason::Orphaned, "role/a");
    world.wait(600);
    world.settle();
    assert_eq!(world.rights("a"), None);
}

#[test]
fn a_duplicate_that_is_restored_first_does_not_take_the_entry() {
    let mut world = World::with("access-entries", &[("a", "dev")]);
    world.crd = "made again";
    world.unmap("a");
    world.edit("duplicate", json!({"spec": {"arn": role("a"), "username": "u", "groups": [ADMIN]}}));
    world.restart();
    for freshness in [Freshness::Loading, Freshness::Unreadable, Freshness::Current] {
        world.freshness = freshness;
        world.settle();
        assert_eq!(world.places("a"), "entry");
    }
    world.map("a", "dev");
    world.settle();
    assert_eq!(world.rights("a").unwrap(), "dev");
    world.assert_shows("duplicate", "Ready", "False DuplicateMapping", "");
}

#[test]
fn the_allow_lists_refuse_an_edit_and_end_what_they_no_longer_allow() {
    let mut world = World::with("access-entries", &[("a", "dev"), ("b", ADMIN)]);
    world.restart_with(r#"--identity-allow-groups=["dev"]"#);
    world.map("a", ADMIN);
    world.settle();
    assert_eq!([world.rights("a"), world.rights("b")], [Some("dev".into()), None]);
    world.assert_shows("a", "AccessEntry", "False NotAllowed", "");
}

#[rstest]
fn the_guard_holds_a_prune_but_no_move(#[values("both", "access-entries")] backend: &'static str) {
    let mut world = World::with("aws-auth", &[("a", "dev"), ("b", "dev")]);
    world.flags = vec!["--identity-revocation-guard=true".into(), "--identity-revocation-guard-max=1".into()];
    world.switch(backend);
    world.settle();
    assert_eq!((world.ack.aws.len(), &world.warnings), (2, &Vec::new()));
    world.unmap("a");
    world.unmap("b");
    world.run(14);
    assert_eq!(world.ack.aws.len(), 2);
    let held = world.warnings.iter().find(|note| note.reason == Reason::RevocationsHeld).unwrap();
    let digest = held.message.split(['=', ' ']).nth(1).unwrap().to_owned();
    world.restart_with(&format!("--identity-revocation-guard-confirm={digest}"));
    world.run(14);
    assert_eq!([world.rights("a"), world.rights("b")], [None, None]);
}

#[test]
fn a_rename_changes_only_the_marks() {
    let mut world = World::with("access-entries", &[("a", ADMIN)]);
    world.edit("renamed", json!({"spec": world.mappings["a"]["spec"]}));
    world.settle();
    world.assert_shows("renamed", "AccessEntry", "True Synced", "");
    world.unmap("a");
    world.settle();
    assert_eq!((world.trail.len(), world.places("a")), (0, "entry".into()));
    world.unmap("renamed");
    world.settle();
    assert_eq!(world.rights("a"), None);
}

#[rstest]
#[case(Freshness::Loading, "entry")]
#[case(Freshness::Unreadable, "entry")]
#[case(Freshness::Stale, "")]
fn what_can_be_seen_is_revoked_while_the_objects_are_not_known(#[case] freshness: Freshness, #[case] left: &str) {
    let mut world = World::with("both", &[("a", "dev")]);
    world.freshness = freshness;
    world.unmap("a");
    world.settle();
    assert_eq!(world.places("a"), left);
    world.freshness = Freshness::Current;
    world.settle();
    assert_eq!(world.rights("a"), None);
}

#[rstest]
#[case("both", "other")]
#[case("access-entries", "system:monitoring")]
fn a_successor_whose_line_cannot_be_written_keeps_no_old_access_alive(
    #[case] backend: &'static str,
    #[case] group: &str,
) {
    let mut world = World::with(backend, &[("a", ADMIN)]);
    world.refuses_aws_auth = true;
    world.edit("successor", json!({"spec": {"arn": role("a"), "username": "u", "groups": [group]}}));
    world.unmap("a");
    world.settle();
    assert_eq!(world.entry_rights("a"), None);
    world.refuses_aws_auth = false;
    world.settle();
    assert_eq!(world.rights("a").unwrap(), group);
}

#[rstest]
#[case(json!({"groups": [ADMIN, "more"]}))]
#[case(json!({"expiresAt": "2100-01-01T00:00:00Z"}))]
fn an_edit_that_a_foreign_line_rules_out_leaves_the_entry(#[case] edit: serde_json::Value) {
    let mut world = World::new("access-entries", &line("a", ADMIN));
    world.map("a", ADMIN);
    world.settle();
    world.edit("a", json!({"spec": edit}));
    world.settle();
    world.assert_shows("a", "Ready", "False ForeignEntryConflict", "");
    assert_eq!(world.entry_rights("a").unwrap(), ADMIN);
    world.unmap("a");
    world.settle();
    assert_eq!(world.places("a"), "line");
}

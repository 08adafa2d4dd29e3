//! What is ours stays ours, whatever others do to aws-auth, to our objects and to the ledger.

use json_patch::merge;
use rstest::rstest;
use serde_json::{Value, json};

use super::ack::{Fault, READ_ONLY};
use super::world::{ADMIN, World, line, role};
use crate::access::entries::{Freshness, marks};
use crate::access::ownership::{KEEP_LINES, ON_DELETE};
use crate::model::Reason;

fn expire(world: &mut World, name: &str) {
    world.edit(name, json!({"spec": {"expiresAt": "1970-01-01T00:00:00Z"}}));
}

fn in_an_hour() -> Value {
    json!({"spec": {"expiresAt": "1970-01-01T01:00:00Z"}})
}

#[test]
fn a_mapping_that_is_deleted_while_aws_auth_is_replaced_and_the_operator_is_down_is_revoked() {
    let mut world = World::with("aws-auth", &[("a", "dev")]);
    world.restart();
    world.aws_auth = json!({"metadata": {"name": "aws-auth"}, "data": {"mapRoles": line("a", "dev")}});
    world.unmap("a");
    world.settle();
    assert_eq!(world.trail, ["Revoke a aws-auth"]);
}

#[test]
fn a_record_that_an_old_copy_brings_back_takes_no_line_from_us() {
    let mut world = World::with("aws-auth", &[("a", "dev")]);
    world.edit("a", in_an_hour());
    world.settle();
    world.aws_auth["metadata"]["annotations"] = json!({marks::ANNOTATION: r#"{"v":1,"claims":{}}"#});
    world.restart();
    world.wait(3600);
    world.settle();
    assert_eq!((world.rights("a"), &world.aws_auth["metadata"]["annotations"]), (None, &json!({})));
}

#[rstest]
fn a_line_that_an_old_copy_brings_back_is_revoked_again_through_the_guard(
    #[values(World::unmap, expire)] end: fn(&mut World, &str),
    #[values("aws-auth", "both", "access-entries")] backend: &'static str,
) {
    let mut world = World::guarded("aws-auth", &[("leaver", "dev")]);
    let copy = world.aws_auth.clone();
    world.switch(backend);
    world.settle();
    end(&mut world, "leaver");
    world.wait_for_guard();
    world.wait(29 * 24 * 3600);
    world.aws_auth = copy;
    world.restart();
    world.run(2);
    assert_eq!(world.rights("leaver").unwrap(), "dev");
    world.assert_warns(Reason::LineReturned, &format!("{KEEP_LINES}={}", role("leaver")));
    world.wait_for_guard();
    assert_eq!(world.trail, ["Revoke leaver aws-auth"]);
}

#[rstest]
#[case::annotated(line("a", "dev"), format!("{},{}", role("other"), role("A")), 0, false)]
#[case::after_30_days(line("a", "dev"), String::new(), 30, false)]
#[case::differing(line("a", "other"), String::new(), 0, true)]
fn another_line_for_a_leaver_stays(#[case] text: String, #[case] kept: String, #[case] days: u64, #[case] warns: bool) {
    let mut world = World::with("aws-auth", &[("a", "dev")]);
    world.unmap("a");
    world.settle();
    world.wait(days * 24 * 3600);
    merge(&mut world.aws_auth, &json!({"metadata": {"annotations": {KEEP_LINES: kept}}, "data": {"mapRoles": text}}));
    world.settle();
    assert_eq!(world.warnings.iter().any(|note| note.reason == Reason::StillMapped), warns);
    world.aws_auth["metadata"]["annotations"] = json!({});
    world.settle();
    assert_eq!(world.roles(), text);
}

#[test]
fn a_nodes_line_that_comes_back_stays() {
    let mut world = World::new("aws-auth", "");
    let spec = json!({"arn": role("n"), "username": "system:node:{{SessionName}}", "groups": ["system:nodes"]});
    world.edit("n", json!({"metadata": {"annotations": {ON_DELETE: "remove"}}, "spec": spec}));
    world.settle();
    let copy = world.aws_auth.clone();
    world.unmap("n");
    world.settle();
    assert_eq!(world.rights("n"), None);
    world.aws_auth = copy;
    world.settle();
    assert_eq!(world.rights("n").unwrap(), "system:nodes");
}

#[test]
fn an_equal_foreign_copy_is_never_taken_for_a_line_that_came_back() {
    let mut world = World::with("aws-auth", &[("a", "dev")]);
    world.aws_auth["data"]["mapRoles"] = (line("a", "dev") + world.roles()).into();
    world.unmap("a");
    world.settle();
    assert_eq!(world.roles(), line("a", "dev"));
}

#[rstest]
fn a_stale_admin_line_in_a_replaced_map_is_repaired(#[values(false, true)] during_downtime: bool) {
    let mut world = World::with("aws-auth", &[("a", "dev")]);
    if during_downtime {
        world.restart();
    }
    world.aws_auth = json!({"metadata": {"name": "aws-auth"}, "data": {"mapRoles": line("a", ADMIN)}});
    world.settle();
    assert_eq!(world.rights("a").unwrap(), "dev");
}

#[test]
fn a_claim_with_no_mapping_touches_no_line_that_differs() {
    let mut world = World::with("aws-auth", &[("a", "dev")]);
    world.restart();
    world.unmap("a");
    world.aws_auth["data"]["mapRoles"] = line("a", "theirs").into();
    world.settle();
    assert_eq!(world.roles(), line("a", "theirs"));
    world.assert_warns(Reason::StillMapped, "role/a");
}

#[test]
fn a_line_is_claimed_before_it_is_written_and_the_claim_alone_takes_no_foreign_line() {
    let mut world = World::with("aws-auth", &[]);
    world.refuses_aws_auth = true;
    world.map("written", "dev");
    world.map("theirs", "dev");
    world.run(2);
    // As if the process had stopped just after the write of one line, and another writer had been faster with the other.
    world.restart();
    world.refuses_aws_auth = false;
    world.aws_auth["data"]["mapRoles"] = (line("written", "dev") + &line("theirs", "other")).into();
    world.unmap("written");
    world.settle();
    assert_eq!(world.roles(), line("theirs", "other"));
}

#[rstest]
#[case::unwritable(true, Freshness::Current)]
#[case::unreadable(false, Freshness::Unreadable)]
fn a_ledger_that_is_out_of_reach_stops_grants_but_no_revocation(#[case] refuses: bool, #[case] freshness: Freshness) {
    let mut world = World::guarded("aws-auth", &[("a", ADMIN), ("demoted", ADMIN), ("leaver", "dev"), ("dev", "dev")]);
    (world.refuses_ledger, world.ledger_freshness) = (refuses, freshness);
    world.restart();
    world.run(1);
    world.map("new", "dev");
    world.map("dev", ADMIN);
    world.map("demoted", "dev");
    world.unmap("leaver");
    world.wait_for_guard();
    let rights = |world: &World| ["new", "dev", "demoted", "leaver"].map(|name| world.rights(name).unwrap_or_default());
    assert_eq!(rights(&world), ["", "dev", "dev", ""]);
    world.assert_shows("new", "Ready", "False LedgerUnavailable", "gitops-runtime-ledger");
    (world.refuses_ledger, world.ledger_freshness) = (false, Freshness::Current);
    world.settle();
    assert_eq!(rights(&world), ["dev", ADMIN, "dev", ""]);
}

#[rstest]
fn losing_the_ledger_revokes_nobody_and_live_mappings_take_their_lines_back(
    #[values(Value::Null, json!({"metadata": {}, "data": {"version": "1", "ledger": "{"}}))] lost: Value,
    #[values(false, true)] during_downtime: bool,
) {
    let mut world = World::new("aws-auth", &line("present", "dev"));
    ["a", "present", "deleted"].into_iter().for_each(|name| world.map(name, "dev"));
    world.chart_maps("root", ADMIN);
    world.settle();
    if during_downtime {
        world.restart();
        world.unmap("deleted");
    }
    world.ledger = lost;
    world.settle();
    assert_eq!(world.trail, [""; 0]);
    world.assert_warns(Reason::LedgerLost, "Nobody is revoked");
    ["a", "present"].into_iter().for_each(|name| world.unmap(name));
    world.restart_with("--identity-mappings=[]");
    world.settle();
    assert_eq!(["a", "root", "present", "deleted"].map(|name| world.places(name)), ["", "", "line", "line"]);
}

#[test]
fn a_first_start_has_lost_nothing_and_with_no_mapping_writes_nothing() {
    let mut world = World::new("aws-auth", &line("theirs", ADMIN));
    world.settle();
    assert_eq!(world.writes, 0);
    world.chart_maps("theirs", ADMIN);
    world.settle();
    assert_eq!(world.warnings, []);
}

#[test]
fn a_ledger_of_a_later_release_stops_every_write() {
    let mut world = World::with("aws-auth", &[("a", "dev"), ("b", "dev")]);
    world.ledger["data"]["version"] = "2".into();
    let before = (world.aws_auth.clone(), world.ledger.clone());
    world.unmap("a");
    world.settle();
    assert_eq!((world.aws_auth.clone(), world.ledger.clone()), before);
    world.assert_shows("b", "Ready", "False RecordTooNew", "gitops-runtime-ledger");
}

#[rstest]
#[case(json!({"annotations": {marks::ANNOTATION: null}}))]
#[case(json!({"annotations": null, "labels": null}))]
#[case(json!({"annotations": {READ_ONLY: "true"}}))]
fn an_object_whose_marks_are_changed_is_repaired_and_expires(
    #[case] metadata: Value,
    #[values("both", "access-entries")] backend: &'static str,
    #[values("alive", "expired", "deleted")] mapping: &str,
) {
    let mut world = World::with(backend, &[("a", ADMIN)]);
    world.edit("a", in_an_hour());
    world.settle();
    world.restart();
    world.tamper("a", json!({"metadata": metadata}));
    match mapping {
        "alive" => {
            world.settle();
            world.assert_shows("a", "Ready", "True Mapped", "");
            world.wait(3600);
        }
        "expired" => world.wait(3600),
        _ => world.unmap("a"),
    }
    world.settle();
    assert_eq!(world.rights("a"), None);
}

#[test]
fn an_edit_that_ack_skipped_while_the_object_was_read_only_is_made() {
    let mut world = World::with("access-entries", &[("a", ADMIN)]);
    world.map("a", "dev");
    world.pass(&mut |_| true);
    world.tamper("a", json!({"metadata": {"annotations": {READ_ONLY: "true"}}}));
    world.ack_runs();
    world.settle();
    assert_eq!(world.rights("a").unwrap(), "dev");
}

#[rstest]
#[case(line("AWSReservedSSO_dev_1", "stale"))]
#[case("- {sso: {permissionSetName: dev, accountID: '111122223333'}, username: u, groups: [stale]}".into())]
fn a_foreign_line_never_makes_us_delete_an_entry_that_works(#[case] foreign: String) {
    let mut world = World::new("access-entries", "");
    let arn = role("aws-reserved/sso.amazonaws.com/AWSReservedSSO_dev_1");
    world.edit("a", json!({"spec": {"arn": arn, "username": "u", "groups": [ADMIN]}}));
    world.settle();
    world.aws_auth["data"]["mapRoles"] = foreign.as_str().into();
    world.edit("a", json!({"spec": {"groups": ["dev"]}}));
    world.settle();
    assert_eq!((world.entry_rights("AWSReservedSSO_dev_1").unwrap(), world.roles()), ("dev".into(), foreign.as_str()));
    world.assert_shows("a", "Ready", "False ForeignEntryConflict", "overrides it");
    world.assert_shows("a", "AccessEntry", "True Synced", "");
}

#[test]
fn a_moved_line_that_came_back_goes_with_its_entry() {
    let mut world = World::with("both", &[("a", ADMIN)]);
    let copy = world.aws_auth.clone();
    world.switch("access-entries");
    world.settle();
    world.aws_auth = copy;
    world.map("a", "dev");
    world.settle();
    assert_eq!((world.places("a"), world.rights("a").unwrap()), ("line entry".into(), "dev".into()));
    expire(&mut world, "a");
    world.settle();
    assert_eq!(world.rights("a"), None);
}

#[test]
fn with_no_cluster_named_entries_are_updated_revoked_and_expired_and_none_is_made() {
    let mappings = [("admin", ADMIN), ("mover", ADMIN), ("leaver", ADMIN), ("guest", ADMIN)];
    let mut world = World::guarded("access-entries", &mappings);
    world.roll_back();
    world.map("new", "dev");
    world.map("mover", "dev");
    world.unmap("leaver");
    expire(&mut world, "guest");
    world.wait_for_guard();
    assert_eq!(Vec::from_iter(world.ack.aws.keys()), [&role("admin"), &role("mover")]);
    assert_eq!([world.entry_rights("mover"), world.rights("leaver")], [Some("dev".into()), None]);
    world.assert_warns(Reason::MovingBack, "clusterName is unset");
    assert!(world.holds.is_empty());
}

#[test]
fn a_nodes_entry_that_was_deleted_in_aws_comes_back() {
    let mut world = World::new("access-entries", "");
    let groups = ["system:nodes", "system:bootstrappers"];
    world.edit(
        "n",
        json!({"spec": {"arn": role("n"), "username": "system:node:{{EC2PrivateDNSName}}", "groups": groups}}),
    );
    world.settle();
    world.ack.aws.clear();
    world.ack.recheck_all();
    world.settle();
    assert_eq!(world.places("n"), "entry");
}

#[test]
fn after_two_edits_in_one_pass_of_ack_its_next_word_has_to_stand_for_a_while() {
    let mut world = World::with("access-entries", &[("a", "dev")]);
    world.ack.fault = Fault::Down;
    for group in ["first", "second"] {
        world.map("a", group);
        world.run(2);
    }
    // The end of a pass that began before the second edit.
    let mut status = world.object("a")["status"].clone();
    status["conditions"][0]["lastTransitionTime"] = world.now().to_string().into();
    world.tamper("a", json!({"status": status}));
    world.run(5);
    world.assert_shows("a", "Ready", "False NotSynced", "");
    world.ack.fault = Fault::None;
    world.run(9);
    world.assert_shows("a", "Ready", "True Mapped", "");
    assert_eq!(world.rights("a").unwrap(), "second");
}

//! Moving to access entries and back, and keeping the objects right.

use json_patch::merge;
use rstest::rstest;
use serde_json::{Value, json};

use super::ack::{DELETION_POLICY, Entry, Fault};
use super::world::{ADMIN, World, line, role};
use crate::access::entries::{Freshness, marks, withdrawals};
use crate::model::Reason;

fn foreign_object(name: &str, spec: Value) -> Value {
    let mut object = json!({"metadata": {"namespace": "other"}, "spec": {"principalARN": role(name), "username": "x"}});
    merge(&mut object["spec"], &spec);
    object
}

#[test]
fn a_mapping_moves_there_and_back_and_is_never_revoked() {
    let mut world = World::with("aws-auth", &[("a", "dev")]);
    assert_eq!((world.places("a"), world.condition("a", "AccessEntry")), ("line".into(), String::new()));
    for (backend, places, trail) in [
        ("both", "line entry", vec!["Copy a access-entry"]),
        ("access-entries", "entry", vec!["Retire a aws-auth"]),
        ("aws-auth", "line", vec!["Copy a aws-auth", "Retire a access-entry"]),
    ] {
        world.switch(backend);
        world.settle();
        assert_eq!(
            (world.places("a").as_str(), &world.trail),
            (places, &trail.into_iter().map(String::from).collect())
        );
        world.assert_shows("a", "Ready", "True Mapped", "");
        assert_eq!(world.condition("a", "AccessEntry").starts_with("True Synced"), backend != "aws-auth");
        assert_eq!(world.mappings["a"]["status"]["ownedEntry"].is_null(), backend == "access-entries");
        world.assert_quiet_restart();
    }
    assert_eq!(world.condition("a", "AccessEntry"), "");
    world.assert_warns(Reason::MovingBack, "mode is API ignores aws-auth");
}

#[rstest]
#[case(Fault::Down, "False NotSynced", "waiting for ACK")]
#[case(Fault::Creates, "False SyncFailed", "principalArn is invalid")]
fn the_line_stays_until_the_entry_is_synced(#[case] fault: Fault, #[case] start: &str, #[case] part: &str) {
    let mut world = World::with("aws-auth", &[("a", "dev")]);
    world.ack.fault = fault;
    world.switch("access-entries");
    world.run(5);
    world.wait(400);
    world.run(5);
    assert_eq!(world.places("a"), "line");
    world.assert_shows("a", "Ready", start, part);
    world.assert_shows("a", "AccessEntry", start, part);
    world.ack.fault = Fault::None;
    world.settle();
    assert_eq!(world.places("a"), "entry");
}

#[rstest]
#[case("both", "True NotRepresentable")]
#[case("access-entries", "False NotRepresentable")]
fn an_edit_that_eks_would_refuse_goes_back_to_its_line(#[case] backend: &'static str, #[case] ready: &str) {
    let mut world = World::with(backend, &[("a", "dev")]);
    world.map("a", "system:monitoring");
    world.settle();
    assert_eq!((world.places("a"), world.rights("a").unwrap()), ("line".into(), "system:monitoring".into()));
    world.assert_shows("a", "Ready", ready, "system:monitoring");
    world.assert_shows("a", "AccessEntry", "False NotRepresentable", "");
    assert_eq!(world.trail, ["Update a aws-auth", "Update a access-entry"]);
}

#[test]
fn such_an_edit_leaves_the_entry_of_the_charts_admin() {
    let mut world = World::new("access-entries", "");
    world.chart_maps("root", ADMIN);
    world.settle();
    let edited = json!([{"name": "root", "arn": role("root"), "username": "{{AccountID}}", "groups": [ADMIN]}]);
    world.restart_with(&format!("--identity-mappings={edited}"));
    world.settle();
    assert_eq!(world.entry_rights("root").unwrap(), ADMIN);
    world.assert_warns(Reason::NotRepresentable, "stays as it is");
}

#[test]
fn no_admin_starts_while_ack_has_a_backlog_however_old() {
    let mut world = World::with("aws-auth", &[("admin", ADMIN)]);
    (0..11).for_each(|number| world.map(&format!("dev-{number}"), "dev"));
    world.settle();
    world.ack.fault = Fault::Down;
    world.switch("both");
    world.settle();
    world.wait(3600);
    world.settle();
    assert_eq!(world.objects.len(), 11);
    world.ack.fault = Fault::None;
    world.settle();
    assert_eq!(world.objects.len(), 12);
}

#[test]
fn a_fight_over_a_retired_line_is_slowed() {
    let mut world = World::new("access-entries", &line("a", "dev"));
    world.restart_with("--identity-adopt-existing=true");
    world.map("a", "dev");
    world.settle();
    world.trail.clear();
    for _ in 0..20 {
        world.aws_auth["data"]["mapRoles"] = line("a", "dev").into();
        world.run(2);
    }
    assert_eq!(world.trail.iter().filter(|line| line.starts_with("Retire")).count(), 5);
}

#[test]
fn ekss_own_spelling_of_an_arn_is_no_edit() {
    let mut world = World::with("access-entries", &[("a", "dev")]);
    world.ack.fault = Fault::Down;
    world.tamper("a", json!({"spec": {"principalARN": role("A")}}));
    world.map("a", "other");
    world.settle();
    assert_eq!(world.trail, ["Update a access-entry"]);
}

#[test]
fn admins_move_one_at_a_time_and_the_charts_last() {
    let mut world = World::with("aws-auth", &[("a", ADMIN), ("b", ADMIN), ("dev", "dev")]);
    world.chart_maps("0", ADMIN);
    world.settle();
    world.switch("both");
    world.trail.clear();
    world.run(2);
    world.assert_shows("b", "AccessEntry", "False WaitingForTurn", "");
    assert_eq!(world.objects.len(), 2);
    world.run(40);
    assert_eq!(world.trail, ["dev", "a", "b", "0"].map(|name| format!("Copy {name} access-entry")));
}

#[test]
fn an_admin_whose_policy_never_comes_is_withdrawn_for_good() {
    let mut world = World::with("aws-auth", &[("a", ADMIN)]);
    world.ack.fault = Fault::Policies;
    world.switch("access-entries");
    world.run(5);
    world.wait(290);
    world.run(4);
    assert_eq!(world.rights("a").unwrap(), "");
    world.run(5);
    assert_eq!((world.places("a"), world.rights("a").unwrap()), ("line".into(), ADMIN.into()));
    world.assert_shows("a", "Ready", "False EntryWithdrawn", "eks:AssociateAccessPolicy");
    world.ack.fault = Fault::None;
    world.wait(100_000);
    world.assert_quiet_restart();
    merge(&mut world.aws_auth, &json!({"metadata": {"annotations": {withdrawals::ANNOTATION: null}}}));
    world.settle();
    assert_eq!((world.places("a"), world.rights("a").unwrap()), ("entry".into(), ADMIN.into()));
}

#[test]
fn a_withdrawal_holds_although_aws_auth_cannot_be_written() {
    let mut world = World::with("aws-auth", &[("a", ADMIN)]);
    (world.ack.fault, world.refuses_aws_auth) = (Fault::Policies, true);
    world.switch("both");
    world.run(5);
    world.wait(300);
    world.run(20);
    assert!(world.objects.is_empty());
}

#[test]
fn an_admin_that_ack_never_saw_is_tried_again_after_an_hour() {
    let mut world = World::with("aws-auth", &[("a", ADMIN)]);
    world.ack.fault = Fault::Down;
    world.switch("both");
    world.run(5);
    world.wait(300);
    world.run(2);
    world.assert_shows("a", "AccessEntry", "False EntryWithdrawn", "Check that ACK runs");
    world.ack.fault = Fault::None;
    world.wait(3600);
    world.settle();
    assert_eq!(world.places("a"), "line entry");
    assert!(world.aws_auth["metadata"]["annotations"][withdrawals::ANNOTATION].is_null());
}

#[test]
fn an_admin_that_was_once_synced_is_never_withdrawn() {
    let mut world = World::with("access-entries", &[("a", ADMIN)]);
    world.ack.fault = Fault::Everything;
    world.ack.recheck_all();
    world.run(5);
    world.wait(400);
    world.run(5);
    assert_eq!(world.places("a"), "line entry");
    world.assert_shows("a", "Ready", "False SyncFailed", "Rate exceeded");
}

#[rstest]
#[case("dev", "False SyncFailed")]
#[case(ADMIN, "False EntryWithdrawn")]
fn an_entry_that_exists_in_aws_is_never_adopted(#[case] group: &str, #[case] start: &str) {
    let mut world = World::new("access-entries", "");
    world.ack.aws.insert(role("a"), Entry::by_hand("creator"));
    world.map("a", group);
    world.map("b", ADMIN);
    world.settle();
    world.assert_shows("a", "Ready", start, "Resource already exists");
    assert_eq!([world.places("a"), world.places("b")], ["line entry", "entry"]);
    world.unmap("a");
    world.settle();
    assert_eq!(world.ack.aws[&role("a")], Entry::by_hand("creator"));
}

#[rstest]
#[case(json!({"clusterName": "prod"}), true)]
#[case(json!({"clusterName": "prod", "principalARN": role("path/A")}), true)]
#[case(json!({"clusterRef": {"from": {"name": "x"}}}), true)]
#[case(json!({"clusterName": "staging"}), false)]
fn a_foreign_object_for_this_cluster_rules_out_ours(#[case] spec: Value, #[case] is_in_the_way: bool) {
    let mut world = World::new("access-entries", "");
    world.ack.fault = Fault::Down;
    world.store("theirs", foreign_object("a", spec));
    world.map("a", "dev");
    world.settle();
    assert_eq!(world.object("a").is_null(), is_in_the_way);
    assert_eq!(world.condition("a", "Ready").starts_with("False ForeignEntryConflict"), is_in_the_way);
}

#[test]
fn only_a_differing_foreign_line_rules_out_an_object() {
    let foreign = line("equal", "dev") + &line("differing", "other");
    let mut world = World::new("access-entries", &foreign);
    world.map("equal", "dev");
    world.map("differing", "dev");
    world.settle();
    assert_eq!([world.places("equal"), world.places("differing")], ["line entry", "line"]);
    world.assert_shows("equal", "Ready", "True AlreadyPresent", "");
    world.assert_shows("differing", "AccessEntry", "False ForeignEntryConflict", "");
    assert_eq!(world.roles(), foreign);
    world.restart_with("--identity-adopt-existing=true");
    world.settle();
    assert_eq!(world.trail, ["Adopt equal aws-auth", "Retire equal aws-auth"]);
}

#[rstest]
#[case::path(json!({"spec": {"arn": role("team/a")}}), "")]
#[case::cluster(json!({}), "--identity-access-entries-cluster-name=next")]
fn what_cannot_be_edited_is_replaced_while_the_line_stands_in(#[case] edit: Value, #[case] flag: &str) {
    let mut world = World::with("access-entries", &[("a", "dev")]);
    world.edit("a", edit);
    if !flag.is_empty() {
        world.restart_with(flag);
    }
    world.settle();
    let expected = ["Copy a aws-auth", "Retire a access-entry", "Copy a access-entry", "Retire a aws-auth"];
    assert_eq!((world.ack.aws.len(), &world.trail), (1, &expected.map(String::from).to_vec()));
}

#[test]
fn a_node_gets_its_type_and_what_ack_writes_back_is_left() {
    let mut world = World::new("access-entries", "");
    let spec = json!({"arn": role("n"), "username": "system:node:{{SessionName}}", "groups": ["system:nodes", "system:bootstrappers"]});
    world.edit("n", json!({"spec": spec}));
    for entry_type in ["HYBRID_LINUX", "EC2"] {
        world.edit("n", json!({"metadata": {"annotations": {"gitops-runtime.io/access-entry-type": entry_type}}}));
        world.settle();
        let entry = &world.ack.aws[&role("n")];
        assert_eq!((entry.entry_type.as_str(), entry.policies.len()), (entry_type, usize::from(entry_type == "EC2")));
        assert_eq!(world.places("n"), "entry");
        world.assert_quiet_restart();
    }
}

#[test]
fn an_edit_is_not_synced_on_acks_old_word_and_needs_no_line() {
    let mut world = World::with("access-entries", &[("a", ADMIN)]);
    world.ack.fault = Fault::Down;
    world.map("a", "dev");
    world.settle();
    world.assert_shows("a", "Ready", "False NotSynced", "");
    assert_eq!(world.trail, ["Update a access-entry"]);
    world.ack.fault = Fault::None;
    world.settle();
    world.assert_shows("a", "Ready", "True Mapped", "AccessEntry");
    assert_eq!(world.rights("a").unwrap(), "dev");
}

#[rstest]
#[case(json!({"spec": {"username": "other", "kubernetesGroups": ["more"]}}))]
#[case(json!({"spec": {"accessPolicies": [{"policyARN": "x/AmazonEKSAdminPolicy", "accessScope": {"type": "namespace"}}]}}))]
#[case(json!({"metadata": {"annotations": {DELETION_POLICY: "retain"}}}))]
#[case(json!({"metadata": {"annotations": {marks::ANNOTATION: null}}}))]
#[case(json!({"metadata": {"annotations": {marks::ANNOTATION: "{"}}}))]
#[case(json!({"metadata": {"labels": null}}))]
fn drift_is_repaired_and_stops_no_revocation(#[case] drift: Value) {
    let mut world = World::with("access-entries", &[("a", "dev")]);
    let right = world.ack.aws.clone();
    world.tamper("a", drift);
    world.ack_runs();
    world.settle();
    assert_eq!(world.ack.aws, right);
    assert_eq!(world.object("a")["metadata"]["labels"][marks::LABEL], "true");
    world.assert_quiet_restart();
    world.unmap("a");
    world.settle();
    assert_eq!(world.rights("a"), None);
}

#[test]
fn marks_of_a_later_release_are_left_alone() {
    let mut world = World::with("both", &[("a", "dev")]);
    world.tamper("a", json!({"metadata": {"annotations": {marks::ANNOTATION: r#"{"v":2}"#}}}));
    let before = world.objects.clone();
    world.map("a", "other");
    world.settle();
    assert_eq!(world.objects, before);
}

#[test]
fn going_back_keeps_the_charts_entry_and_waits_for_each_line() {
    let mut world = World::with("access-entries", &[("a", "dev")]);
    world.chart_maps("root", ADMIN);
    world.settle();
    world.refuses_aws_auth = true;
    world.switch("aws-auth");
    world.settle();
    assert_eq!([world.places("a"), world.places("root")], ["entry", "entry"]);
    world.refuses_aws_auth = false;
    world.settle();
    assert_eq!([world.places("a"), world.places("root")], ["line", "line entry"]);
    assert_eq!(world.object("root")["metadata"]["labels"][marks::LABEL], "true");
    assert!(!world.warnings.iter().any(|note| note.reason == Reason::ForeignAdmin));
}

#[test]
fn without_acks_crd_mappings_wait_and_aws_auth_goes_on() {
    let mut world = World::new("access-entries", "");
    world.freshness = Freshness::NoCrd;
    world.map("a", "dev");
    world.settle();
    assert_eq!(world.places("a"), "line");
    world.assert_shows("a", "Ready", "False WaitingForACK", "not installed");
    world.unmap("a");
    world.settle();
    assert_eq!(world.rights("a"), None);
}

#[test]
fn a_dry_run_says_each_step_and_takes_none() {
    let mut world = World::with("both", &[("synced", "dev"), ("deleted", "dev")]);
    world.freshness = Freshness::Stale;
    world.map("waiting", "dev");
    world.settle();
    world.freshness = Freshness::Current;
    world.backend = "access-entries";
    world.restart_with("--identity-dry-run=true");
    world.unmap("deleted");
    let before = (world.aws_auth.clone(), world.objects.clone());
    world.settle();
    assert_eq!((world.aws_auth.clone(), world.objects.clone()), before);
    world.assert_shows("synced", "Ready", "False DryRun", "would remove");
    world.assert_shows("waiting", "Ready", "False DryRun", "would create its AccessEntry");
    world.assert_warns(Reason::DryRun, "would revoke");
}

#[test]
fn others_objects_are_in_the_audit_trail() {
    let mut world = World::with("aws-auth", &[("a", "dev")]);
    let policy = json!({"policyARN": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy", "accessScope": {"type": "cluster"}});
    world.store("theirs", foreign_object("a", json!({"clusterName": "prod", "accessPolicies": [policy]})));
    world.settle();
    assert_eq!(world.trail, ["Grant a access-entry"]);
    world.assert_warns(Reason::ForeignAdmin, "other/theirs");
    assert!(world.mappings["a"]["status"]["warnings"][0].as_str().unwrap().contains("overrides aws-auth"));
    world.unmap("a");
    world.settle();
    world.assert_warns(Reason::StillMapped, "other/theirs");
}

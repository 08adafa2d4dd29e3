//! The revocation guard, with its default settings unless a test says otherwise.

use proptest::prelude::*;
use rstest::rstest;
use serde_json::json;

use super::ack::Fault;
use super::world::{ADMIN, World, line, role};
use crate::access::entries::Freshness;
use crate::access::ownership::ON_DELETE;
use crate::model::Reason;

const MAX: usize = 5;
const SETTLE: u64 = 10;

fn name(number: usize) -> String {
    format!("m{number}")
}

fn team(count: usize) -> World {
    let mut world = World::guarded("aws-auth", &[]);
    (0..count).for_each(|number| world.map(&name(number), "dev"));
    world.settle();
    world
}

impl World {
    fn prune(&mut self, numbers: impl IntoIterator<Item = usize>) {
        numbers.into_iter().for_each(|number| self.unmap(&name(number)));
    }

    fn lines(&self) -> usize {
        self.roles().matches("rolearn").count()
    }
}

#[test]
fn a_small_set_goes_once_it_has_settled_counted_afresh_after_a_change_or_a_restart() {
    let mut world = team(6);
    world.prune(0..4);
    world.run(SETTLE);
    world.prune([4]);
    world.run(SETTLE);
    world.restart();
    world.run(SETTLE);
    assert_eq!(world.lines(), 6);
    world.run(1);
    assert_eq!((world.lines(), world.holds.len()), (1, 0));
}

#[test]
fn a_large_set_is_held_whole_across_restarts_until_its_own_digest_is_confirmed() {
    let mut world = team(6);
    world.restart_with("--identity-revocation-guard-max=3");
    world.prune(2..6);
    world.wait_for_guard();
    // Of "arn:aws:iam::111122223333:role/m2\n…m5". A confirmation must outlast an upgrade.
    assert_eq!(world.digests(), ["bkffdbacljjo"]);
    world.assert_warns(Reason::RevocationsHeld, "at most 3 may go within 10m");
    world.assert_warns(Reason::RevocationsHeld, &format!("{}, {}", role("m4"), role("m5")));

    world.restart_with("--identity-revocation-guard-confirm=mistyped");
    world.wait(100_000);
    world.wait_for_guard();
    world.assert_warns(Reason::StaleConfirm, "mistyped");
    world.assert_quiet_restart();
    assert_eq!(world.lines(), 6);

    world.restart_with("--identity-revocation-guard-confirm= BKFFDBACLJJO\r\n");
    world.wait_for_guard();
    assert_eq!((world.lines(), world.holds.len()), (2, 0));
}

#[test]
fn a_confirmation_that_is_left_in_place_lets_the_same_prune_through_only_once() {
    let mut world = team(6);
    world.prune(0..6);
    world.wait_for_guard();
    let first = world.digests();
    world.confirm();
    assert_eq!(world.lines(), 0);
    (0..6).for_each(|number| world.map(&name(number), "dev"));
    world.settle();
    world.prune(0..6);
    world.restart();
    world.wait_for_guard();
    assert_eq!(world.lines(), 6);
    assert_ne!(world.digests(), first);
    world.confirm();
    assert_eq!(world.lines(), 0);
}

#[rstest]
#[case::with_the_prune(60, 0)]
#[case::long_before_it(3600, 4)]
fn a_confirmation_may_come_first_but_does_not_wait_for_ever(#[case] seconds: u64, #[case] lines: usize) {
    let mut world = team(6);
    world.flags.push("--identity-revocation-guard-max=3".into());
    world.restart_with("--identity-revocation-guard-confirm=bkffdbacljjo");
    world.run(1);
    world.wait(seconds);
    world.prune(2..6);
    world.wait_for_guard();
    assert_eq!(world.lines(), 2 + lines);
}

#[rstest]
fn at_most_max_pass_in_any_window(#[values(false, true)] restarts: bool) {
    let mut world = team(12);
    for number in 0..10 {
        world.prune([number]);
        if restarts {
            world.restart();
        }
        world.wait_for_guard();
    }
    assert_eq!(world.lines(), 12 - MAX);
    world.wait(600);
    world.prune([10]);
    world.wait_for_guard();
    assert_eq!((world.lines(), world.rights("m10")), (11 - MAX, None));
}

#[test]
fn a_slow_prune_is_cut_off_at_max() {
    let mut world = team(27);
    world.restart_with("--identity-revocation-guard-max=10");
    for number in 0..27 {
        world.prune([number]);
        world.run(7);
    }
    world.wait_for_guard();
    assert!(world.lines() >= 17, "{}", world.lines());
    assert_eq!(world.holds.iter().map(|hold| hold.arns.len()).sum::<usize>(), world.lines());
}

#[rstest]
fn a_mapping_that_comes_and_goes_delays_no_other_beyond_six_times_settle(#[values(1, MAX, MAX + 1)] count: usize) {
    let mut world = team(count + 1);
    world.prune(0..count);
    for second in 0..=6 * SETTLE {
        if second % 2 == 0 {
            world.prune([count])
        } else {
            world.map(&name(count), "dev")
        }
        world.run(1);
    }
    let announced =
        |arn: &str| world.warnings.iter().any(|it| it.reason == Reason::RevocationsHeld && it.message.contains(arn));
    assert!((0..count).map(name).all(|name| world.rights(&name).is_none() || announced(&role(&name))));
}

#[test]
fn an_offboarding_is_judged_apart_from_a_held_prune() {
    let mut world = team(8);
    world.prune(0..6);
    world.wait_for_guard();
    let held = world.digests();
    world.prune([6]);
    world.restart();
    world.wait_for_guard();
    assert_eq!((world.lines(), world.rights("m6"), world.digests()), (7, None, held));
}

#[test]
fn what_is_held_stays_held_while_the_rest_is_restored_or_out_of_sight() {
    let mut world = World::guarded(
        "access-entries",
        &[0, 1, 2, 3, 4, 5].map(|number| (["a", "b", "c", "d", "e", "f"][number], "dev")),
    );
    ["a", "b", "c", "d", "e", "f"].into_iter().for_each(|name| world.unmap(name));
    world.wait_for_guard();
    ["a", "b", "c", "d", "e"].into_iter().for_each(|name| world.map(name, "dev"));
    for freshness in [Freshness::Loading, Freshness::Unreadable, Freshness::Current] {
        world.freshness = freshness;
        world.restart();
        world.wait_for_guard();
    }
    assert_eq!((world.rights("f").unwrap(), &world.holds[0].arns), ("dev".into(), &vec![role("f")]));
    world.map("f", "dev");
    world.run(1);
    world.unmap("a");
    world.wait_for_guard();
    assert_eq!((world.rights("a"), world.holds.len()), (None, 0));
}

#[test]
fn grants_updates_expiry_and_on_delete_remove_pass_a_held_set_at_once() {
    let mut world = team(9);
    world.prune(0..6);
    world.wait_for_guard();
    world.map("new", "dev");
    world.map("m6", "other");
    world.edit("m7", json!({"spec": {"expiresAt": "1970-01-01T00:00:00Z"}}));
    world.edit("m8", json!({"metadata": {"annotations": {ON_DELETE: "remove"}}}));
    world.prune([8]);
    world.run(1);
    let rights = ["new", "m6", "m7", "m8"].map(|name| world.rights(name));
    assert_eq!(rights, [Some("dev".into()), Some("other".into()), None, None]);
}

#[rstest]
#[case::released(json!({"metadata": {"annotations": {ON_DELETE: "keep"}}}), "crd")]
#[case::orphaned(json!({}), "made again")]
fn lines_that_would_stay_anyway_are_not_held(#[case] edit: serde_json::Value, #[case] crd: &'static str) {
    let mut world = team(6);
    (0..6).for_each(|number| world.edit(&name(number), edit.clone()));
    world.crd = crd;
    world.prune(0..6);
    world.wait_for_guard();
    assert_eq!((world.lines(), world.holds.len()), (6, 0));
}

#[test]
fn lines_that_a_new_allow_list_forbids_go_through_the_guard() {
    let mut world = team(6);
    world.restart_with("--identity-allow-groups=[]");
    world.wait_for_guard();
    assert_eq!((world.lines(), world.holds[0].arns.len()), (6, 6));
}

#[test]
fn what_was_let_through_is_not_judged_again_after_a_failed_write() {
    let mut world = team(8);
    world.refuses_aws_auth = true;
    world.prune(0..MAX);
    world.wait_for_guard();
    world.refuses_aws_auth = false;
    world.restart();
    world.run(1);
    assert_eq!(world.lines(), 8 - MAX);
}

#[test]
fn a_dry_run_announces_the_same_hold_and_stores_nothing() {
    let mut world = team(6);
    let stored = world.ledger.clone();
    world.restart_with("--identity-dry-run=true");
    world.prune(0..6);
    world.wait_for_guard();
    let previewed = world.digests();
    assert_eq!((previewed.len(), &world.ledger), (1, &stored));
    world.restart_with("--identity-dry-run=false");
    world.wait_for_guard();
    assert_eq!(world.digests(), previewed);
}

proptest! {
    #![proptest_config(crate::seeded(20))]

    #[test]
    fn a_prune_that_passes_max_in_time_revokes_nothing_whatever_the_restarts(
        steps in prop::collection::vec((1..SETTLE, prop::bool::weighted(0.2)), MAX + 1..16),
    ) {
        let mut world = team(16);
        for (number, (pause, restarts)) in steps.iter().enumerate() {
            if *restarts {
                world.restart();
            }
            world.prune([number]);
            world.run(1);
            world.wait(*pause - 1);
        }
        world.wait_for_guard();
        prop_assert_eq!((world.lines(), world.holds.len(), world.holds[0].arns.len()), (16, 1, steps.len()));
    }
}

#[rstest]
#[case::deleted(|world: &mut World| world.unmap("admin"))]
#[case::pruned_with_others(|world: &mut World| ["admin", "dev"].into_iter().for_each(|name| world.unmap(name)))]
#[case::demoted(|world: &mut World| world.map("admin", "dev"))]
#[case::demoted_for_a_while(|world: &mut World| {
    world.edit("admin", json!({"spec": {"groups": ["dev"], "expiresAt": "2100-01-01T00:00:00Z"}}));
})]
#[case::arn_spoilt(|world: &mut World| world.edit("admin", json!({"spec": {"arn": "role/admin"}})))]
#[case::name_of_a_node(|world: &mut World| world.edit("admin", json!({"spec": {"username": "{{EC2PrivateDNSName}}"}})))]
#[case::outside_the_lists(|world: &mut World| world.restart_with(r#"--identity-allow-groups=["dev"]"#))]
#[case::handed_to_a_duplicate(|world: &mut World| {
    world.edit("other", json!({"spec": {"arn": role("admin"), "username": "u", "groups": ["dev"]}}));
    world.unmap("admin");
})]
fn the_last_admin_stays_until_that_is_confirmed(
    #[case] slip: fn(&mut World),
    #[values("aws-auth", "both", "access-entries")] backend: &'static str,
) {
    let mut world = World::guarded(backend, &[("admin", ADMIN), ("dev", "dev")]);
    let before = (world.roles().to_owned(), world.ack.aws.clone());
    slip(&mut world);
    world.wait_for_guard();
    assert_eq!((world.roles().to_owned(), world.ack.aws.clone()), before);
    world.assert_warns(Reason::RevocationsHeld, "no admin would be left");
    world.confirm();
    assert_ne!((world.roles().to_owned(), world.ack.aws.clone()), before);
}

#[rstest]
#[case::foreign(line("other", ADMIN), true)]
#[case::with_a_path(line("team/other", ADMIN), false)]
#[case::shadowed(line("other", ADMIN) + &line("other", "dev"), false)]
#[case::sso("- {sso: {permissionSetName: a, accountID: '111122223333'}, groups: [system:masters]}\n".into(), false)]
#[case::a_node(line("other", ADMIN).replace(": u\n", ": system:node:{{EC2PrivateDNSName}}\n"), false)]
fn only_an_admin_who_can_log_in_counts(#[case] foreign: String, #[case] counts: bool) {
    let mut world = World::guarded("aws-auth", &[("admin", ADMIN)]);
    world.aws_auth["data"]["mapRoles"] = (foreign + world.roles()).into();
    world.unmap("admin");
    world.wait_for_guard();
    assert_eq!(world.holds.is_empty(), counts);
}

#[test]
fn an_admin_who_expires_does_not_count_and_is_not_held() {
    let mut world = World::guarded("aws-auth", &[("admin", ADMIN), ("on-call", ADMIN)]);
    world.edit("on-call", json!({"spec": {"expiresAt": "2100-01-01T00:00:00Z"}}));
    world.unmap("admin");
    world.wait_for_guard();
    world.unmap("on-call");
    world.wait_for_guard();
    assert_eq!([world.rights("admin"), world.rights("on-call")], [Some(ADMIN.into()), None]);
}

#[rstest]
#[case::expiry(json!({"spec": {"expiresAt": "1970-01-01T00:00:00Z"}}), None)]
#[case::on_delete(json!({"metadata": {"annotations": {ON_DELETE: "remove"}}, "spec": {"groups": ["dev"]}}), Some("dev"))]
fn even_the_last_admin_goes_at_once_on_request(#[case] edit: serde_json::Value, #[case] rights: Option<&str>) {
    let mut world = World::guarded("aws-auth", &[("admin", ADMIN)]);
    world.edit("admin", edit);
    world.run(1);
    assert_eq!(world.rights("admin").as_deref(), rights);
}

#[test]
fn a_demotion_beside_another_admin_does_not_wait_and_the_next_says_why_it_does() {
    let mut world = World::guarded("aws-auth", &[("a", ADMIN), ("b", ADMIN)]);
    world.map("a", "dev");
    world.run(1);
    assert_eq!(world.rights("a").unwrap(), "dev");
    world.map("b", "dev");
    world.wait_for_guard();
    world.assert_shows("b", "Ready", "False WaitingForGuard", "no admin");
}

#[test]
fn a_confirmation_covers_one_kind_of_change() {
    let mut world = World::guarded("aws-auth", &[("admin", ADMIN)]);
    world.map("admin", "dev");
    world.wait_for_guard();
    world.restart_with(&format!("--identity-revocation-guard-confirm={}", world.digests()[0]));
    world.unmap("admin");
    world.wait_for_guard();
    assert_eq!(world.rights("admin").unwrap(), ADMIN);
}

#[test]
fn the_charts_admin_is_held_when_its_value_is_lost() {
    let mut world = World::guarded("aws-auth", &[]);
    world.chart_maps("root", ADMIN);
    world.settle();
    world.restart_with("--identity-mappings=[]");
    world.wait_for_guard();
    assert_eq!(world.rights("root").unwrap(), ADMIN);
}

#[test]
fn in_a_move_the_last_admins_line_waits_once() {
    let mut world = World::guarded("both", &[("a", ADMIN), ("dev", "dev")]);
    world.chart_maps("root", ADMIN);
    world.settle();
    world.switch("access-entries");
    world.wait_for_guard();
    assert_eq!(["a", "dev", "root"].map(|name| world.places(name)), ["entry", "entry", "line entry"]);
    world.assert_warns(Reason::RevocationsHeld, "kubectl auth whoami");
    world.aws_auth["data"]["mapRoles"] = "".into();
    world.settle();
    assert_eq!(world.places("root"), "line entry");

    world.confirm();
    world.map("later", ADMIN);
    world.settle();
    assert_eq!((world.lines(), world.holds.len()), (0, 0));
}

#[test]
fn a_wrong_path_in_the_only_admins_arn_deletes_no_entry() {
    let mut world = World::guarded("access-entries", &[("admin", ADMIN)]);
    world.edit("admin", json!({"spec": {"arn": role("wrong/admin")}}));
    world.wait_for_guard();
    assert_eq!(Vec::from_iter(world.ack.aws.keys()), [&role("admin")]);
    world.assert_warns(Reason::RevocationsHeld, "aws iam get-role");
    world.assert_shows("admin", "Ready", "False WaitingForGuard", "");
    world.map("admin", ADMIN);
    world.settle();
    assert_eq!((world.places("admin"), world.holds.len()), ("entry".into(), 0));
}

#[test]
fn after_the_move_a_line_that_stands_in_is_no_admin_to_count_on() {
    let mut world = World::guarded("access-entries", &[("a", ADMIN), ("b", ADMIN)]);
    world.ack.fault = Fault::Creates;
    for name in ["a", "b"] {
        world.edit(name, json!({"spec": {"arn": role(&format!("wrong/{name}"))}}));
        world.wait_for_guard();
    }
    assert_eq!([world.entry_rights("a"), world.entry_rights("b")], [None, Some(ADMIN.into())]);
}

#[test]
fn replaced_entries_count_towards_max() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let mut world = World::guarded("access-entries", &names.map(|name| (name, "dev")));
    let before = world.ack.aws.clone();
    names.into_iter().for_each(|name| world.map(name, "system:monitoring"));
    world.wait_for_guard();
    assert_eq!(world.ack.aws, before);
}

#[test]
fn a_new_cluster_name_makes_and_deletes_no_entry_until_it_is_confirmed() {
    let mappings = [("admin", ADMIN), ("mover", "dev"), ("leaver", "dev"), ("guest", "dev")];
    let mut world = World::guarded("access-entries", &mappings);
    world.restart_with("--identity-access-entries-cluster-name=other");
    world.map("new", "dev");
    world.map("mover", "moved");
    world.unmap("leaver");
    world.edit("guest", json!({"spec": {"expiresAt": "1970-01-01T00:00:00Z"}}));
    world.wait_for_guard();
    assert_eq!(Vec::from_iter(world.ack.aws.keys()), [&role("admin"), &role("mover")]);
    assert_eq!(world.entry_rights("mover").unwrap(), "moved");
    // The leaver has left the batch, which is announced once it has settled again.
    world.wait_for_guard();
    world.assert_warns(Reason::RevocationsHeld, "clusterName has changed");
    world.assert_shows("new", "Ready", "False WaitingForGuard", "clusterName");

    world.confirm();
    assert!(world.ack.aws.len() == 3 && world.ack.aws.keys().all(|key| key.starts_with("other ")));
    // No entry in that cluster is known to work.
    assert_eq!(world.places("admin"), "line");
}

#[test]
fn going_back_writes_the_lines_and_deletes_no_entry_until_it_is_confirmed() {
    let mut world = World::guarded("access-entries", &[("admin", ADMIN), ("dev", "dev")]);
    world.chart_maps("root", ADMIN);
    world.settle();
    world.switch("aws-auth");
    world.wait_for_guard();
    assert_eq!(["admin", "dev", "root"].map(|name| world.places(name)), ["line entry"; 3]);
    world.assert_warns(Reason::RevocationsHeld, "mode is not API");
    world.confirm();
    assert_eq!(["admin", "dev", "root"].map(|name| world.places(name)), ["line", "line", "line entry"]);
    world.restart_with("--identity-mappings=[]");
    world.wait_for_guard();
    assert_eq!(world.rights("root"), None);
}

#[test]
fn a_stale_line_beside_its_entry_is_no_reason_to_let_the_last_admin_be_demoted() {
    let mut world = World::guarded("access-entries", &[("admin", ADMIN)]);
    world.aws_auth["data"]["mapRoles"] = line("admin", ADMIN).into();
    world.settle();
    world.map("admin", "dev");
    world.wait_for_guard();
    assert_eq!(world.entry_rights("admin").unwrap(), ADMIN);
}

#[rstest]
#[case::foreign(|world: &mut World| world.aws_auth["data"]["mapRoles"] = line("old", ADMIN).into())]
#[case::after_a_rollback(|world: &mut World| {
    world.roll_back();
    world.map("new", ADMIN);
})]
#[case::promoted_while_ack_is_down(|world: &mut World| {
    world.ack.fault = Fault::Down;
    world.map("dev", ADMIN);
})]
fn after_the_move_only_an_entry_that_has_its_policy_stands_in_for_the_last_admin(#[case] other: fn(&mut World)) {
    let mut world = World::guarded("access-entries", &[("admin", ADMIN), ("dev", "dev")]);
    other(&mut world);
    world.wait_for_guard();
    world.unmap("admin");
    world.wait_for_guard();
    assert_eq!(world.entry_rights("admin").unwrap(), ADMIN);
}

#[test]
fn admins_who_arrive_one_by_one_leave_the_last_line_in_place() {
    let mut world = World::guarded("access-entries", &[]);
    world.map("a", ADMIN);
    world.run(8);
    world.map("b", ADMIN);
    world.wait_for_guard();
    world.wait_for_guard();
    assert_eq!(world.lines(), 1);
}

#[test]
fn another_clusters_values_make_no_entry_there_and_a_digest_is_for_one_name() {
    let mut world = World::guarded("access-entries", &[("admin", ADMIN)]);
    world.restart_with("--identity-access-entries-cluster-name=other");
    world.unmap("admin");
    world.map("theirs", ADMIN);
    world.wait_for_guard();
    assert_eq!(Vec::from_iter(world.ack.aws.keys()), [&role("admin")]);

    world.flags.push("--identity-access-entries-cluster-name=typo".into());
    world.flags.push(format!("--identity-revocation-guard-confirm={}", world.holds.last().unwrap().digest));
    world.restart();
    world.wait_for_guard();
    assert_eq!((world.holds.len(), world.ack.aws.len()), (2, 1));
}

#[test]
fn lines_count_again_once_going_back_is_confirmed() {
    let mut world = World::guarded("access-entries", &[("a", ADMIN), ("b", ADMIN)]);
    world.switch("aws-auth");
    world.wait_for_guard();
    world.confirm();
    world.unmap("a");
    world.wait_for_guard();
    assert_eq!((world.rights("a"), world.holds.len()), (None, 0));
}

#[rstest]
fn an_admin_by_a_binding_is_the_last_admin_too_and_stays_one_while_bindings_cannot_be_read(
    #[values(|world: &mut World| world.unmap("admin"), |world: &mut World| world.map("admin", "dev"))] slip: fn(
        &mut World,
    ),
    #[values("aws-auth", "access-entries")] backend: &'static str,
) {
    let mut world = World::guarded(backend, &[("admin", "platform"), ("dev", "dev")]);
    world.bound_admins = Some(json!([{"kind": "Group", "name": "platform"}]));
    world.settle();
    world.bound_admins = None;
    world.restart();
    slip(&mut world);
    world.wait_for_guard();
    assert_eq!(world.rights("admin").unwrap(), "platform");
    world.unmap("dev");
    world.wait_for_guard();
    assert_eq!(world.rights("dev"), None);
}

#[test]
fn a_strangers_line_is_a_foreign_admin_by_a_binding_too_and_none_if_it_is_dead() {
    let mut world = World::guarded("aws-auth", &[]);
    world.bound_admins = Some(json!([{"kind": "Group", "name": "111122223333-admins"}]));
    world.aws_auth["data"]["mapRoles"] = line("path/dead", ADMIN).into();
    world.settle();
    assert_eq!((world.trail.len(), world.warnings.len()), (0, 0));
    world.aws_auth["data"]["mapRoles"] = line("theirs", "{{AccountID}}-admins").into();
    world.settle();
    world.assert_warns(Reason::ForeignAdmin, &role("theirs"));
}

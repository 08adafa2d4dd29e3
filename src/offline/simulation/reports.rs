//! What the audit trail and the warnings say is true.

use rstest::rstest;
use serde_json::json;

use super::ack::Fault;
use super::world::{ADMIN, World, line, role};
use crate::access::entries::Freshness;
use crate::model::Reason;

fn count(world: &World, reason: Reason) -> usize {
    world.warnings.iter().filter(|note| note.reason == reason).count()
}

#[rstest]
fn an_entry_is_revoked_when_it_has_gone_and_not_before(#[values(false, true)] restarts: bool) {
    let mut world = World::with("both", &[("a", "dev")]);
    world.ack.fault = Fault::Deletes;
    world.unmap("a");
    world.settle();
    assert_eq!(world.trail, ["Remove a aws-auth", "Remove a access-entry"]);
    if restarts {
        world.restart();
    }
    world.ack.fault = Fault::None;
    world.settle();
    assert_eq!(world.trail, ["Revoke a access-entry"]);
}

#[rstest]
#[case::a_line("mapUsers", line("a", "dev").replace("rolearn", "userarn"), "mapUsers")]
#[case::its_account("mapAccounts", "- '111122223333'".into(), "mapAccounts")]
fn a_removal_that_ends_no_access_says_what_keeps_it(
    #[case] key: &str,
    #[case] text: String,
    #[case] cause: &str,
    #[values("aws-auth", "both", "access-entries")] backend: &'static str,
) {
    let mut world = World::with(backend, &[("a", "dev")]);
    // With another spelling of the grant, so that it is no copy of ours.
    world.aws_auth["data"][key] = text.replace("username: u", "username: theirs").into();
    world.restart();
    world.unmap("a");
    world.settle();
    assert!(world.trail[0].starts_with("Remove") && world.revoked.is_empty(), "{:?}", world.trail);
    world.assert_warns(Reason::StillMapped, cause);
}

#[test]
fn a_line_is_not_called_revoked_while_its_entry_is_out_of_sight() {
    let mut world = World::with("both", &[("a", "dev")]);
    world.roll_back();
    world.freshness = Freshness::Unreadable;
    world.unmap("a");
    world.settle();
    assert_eq!(world.trail, ["Remove a aws-auth"]);
    world.assert_warns(Reason::WaitingForACK, "cannot be listed");
}

#[test]
fn a_line_that_another_writer_removes_beside_an_entry_is_no_revocation() {
    let mut world = World::with("both", &[("a", "dev")]);
    world.aws_auth["data"]["mapRoles"] = "".into();
    world.settle();
    assert_eq!(world.trail, ["Remove a aws-auth", "Copy a aws-auth"]);
}

#[rstest]
fn deleting_a_mapping_that_was_on_a_foreign_line_is_a_warning(
    #[values("dev", "differing")] group: &str,
    #[values("running", "down", "chart")] how: &str,
) {
    let mut world = World::new("aws-auth", &line("a", "dev"));
    if how == "chart" {
        world.chart_maps("a", group)
    } else {
        world.map("a", group)
    }
    world.settle();
    if how != "running" {
        world.restart_with("--identity-mappings=[]");
    }
    world.unmap("a");
    world.settle();
    assert_eq!((world.trail.len(), count(&world, Reason::StillMapped)), (0, 1));
    world.assert_warns(Reason::StillMapped, &role("a"));
}

#[rstest]
#[case::a_node(&["admin", "other"], 1, 0)]
#[case::one_admin(&["node", "other"], 0, 0)]
#[case::both_admins(&["node"], 0, 1)]
fn another_writers_removal_of_a_node_or_the_last_admin_is_a_warning(
    #[case] kept: &[&str],
    #[case] of_nodes: usize,
    #[case] of_admins: usize,
) {
    let text = |names: &[&str]| -> String {
        names.iter().map(|name| line(name, if *name == "node" { "system:nodes" } else { ADMIN })).collect()
    };
    let mut world = World::new("aws-auth", &text(&["node", "admin", "other"]));
    world.settle();
    world.aws_auth["data"]["mapRoles"] = text(kept).into();
    world.settle();
    assert_eq!(
        [Reason::NodeAccessRemoved, Reason::LastAdminRemoved].map(|it| count(&world, it)),
        [of_nodes, of_admins]
    );
}

#[rstest]
fn repairing_a_broken_key_reports_only_the_admins_who_are_new(#[values(false, true)] restarts: bool) {
    let old = line("old", ADMIN);
    let mut world = World::new("aws-auth", &old);
    world.settle();
    world.aws_auth["data"]["mapRoles"] = format!("{old}\t- [").into();
    if restarts {
        world.restart();
    }
    world.settle();
    world.aws_auth["data"]["mapRoles"] = (old + &line("new", ADMIN)).into();
    world.settle();
    assert_eq!(count(&world, Reason::ForeignAdmin), 1);
    world.assert_warns(Reason::ForeignAdmin, "role/new");
}

#[test]
fn an_eks_name_that_the_lists_would_no_longer_grant_stays_with_a_warning() {
    let mut world = World::with("aws-auth", &[("a", "eks:kube-proxy-windows")]);
    world.restart_with(r#"--identity-allow-groups=["*"]"#);
    world.settle();
    world.assert_shows("a", "Ready", "True Mapped", "");
    assert!(world.mappings["a"]["status"]["warnings"][0].as_str().unwrap().contains("starts with eks:"));
    world.edit("a", json!({"spec": {"username": "other"}}));
    world.settle();
    world.assert_shows("a", "Ready", "False NotAllowed", "");
}

//! Ordinary slips that must cost nobody their access.

use rstest::rstest;

use super::world::{NODE, Named, World, expiring, mapping, spec};
use crate::access::mapping::Spec;
use crate::access::ownership::OnDelete;

#[test]
fn the_charts_entries_are_left_alone_while_its_mappings_are_not_given() {
    let mut world = World::new("", "");
    world.apply(&[mapping("chart/admin", "R/admin", &["system:masters"])]);
    world.chart_is_unknown = true;
    let before = world.clone();
    assert_eq!(world.apply(&[]).warnings, []);
    assert_eq!(world.reasons(&[mapping("object", "R/admin", &["g"])]), ["DuplicateMapping"]);
    assert_eq!(world, before);
    world.chart_is_unknown = false;
    assert_eq!(world.apply(&[]).trail(), ["Revoke admin"]);
}

#[rstest]
fn an_edit_that_drops_system_nodes_needs_on_delete_remove(#[values("m", "chart/m")] name: &'static str) {
    let mut world = World::new("", "");
    world.apply(&[mapping(name, "R/m", &["system:nodes"])]);
    assert_eq!(world.apply(&[mapping(name, "R/m", &["system:nodes", "g"])]).trail(), ["Update m"]);
    let before = world.clone();
    let without = [mapping(name, "R/m", &["g"])];
    assert_eq!(world.reasons(&without), ["NodeEntryKept"]);
    assert_eq!(world, before);
    world.on_delete.insert(name, OnDelete::Remove);
    assert_eq!(world.apply(&without).trail(), ["Update m"]);
}

#[test]
fn system_nodes_that_another_writer_added_is_still_taken_out() {
    let mut world = World::new("", "");
    let mappings = [mapping("m", "R/m", &["g"])];
    world.apply(&mappings);
    world.texts[0] = world.texts[0].replace("\"g\"", "\"system:nodes\"");
    assert_eq!(world.apply(&mappings).trail(), ["Update m"]);
}

#[rstest]
fn a_renamed_mapping_shares_the_entry_until_the_last_twin_goes(
    #[values("old", "chart/old")] old: &str,
    #[values(0, 1)] survivor: usize,
) {
    let twins = [expiring(old, "R/m", &["a", "b"], 10), expiring("new", "R/M", &["b", "a"], 10)];
    let mut world = World::new("", "");
    world.apply(&twins[..1]);
    let applied = world.apply(&twins);
    assert_eq!((applied.reasons, applied.lines), (vec!["Owns", "Shares"], Vec::new()));
    let applied = world.apply(&twins[survivor..=survivor]);
    assert_eq!((applied.reasons, applied.lines), (vec!["Owns"], Vec::new()));
    assert_eq!(world.apply(&[]).trail(), ["Revoke m"]);
}

#[rstest]
#[case::groups(mapping("new", "R/m", &["g"]))]
#[case::expiry(expiring("new", "R/m", &[], 10))]
#[case::on_delete(mapping("kept", "R/m", &[]))]
fn a_mapping_that_differs_in_anything_is_no_twin(#[case] other: Named) {
    let mut world = World { on_delete: [("kept", OnDelete::Keep)].into(), ..World::new("", "") };
    assert_eq!(world.reasons(&[mapping("old", "R/m", &[]), other]), ["Owns", "DuplicateMapping"]);
}

#[rstest]
#[case("- {rolearn: R/m, username: u}", "Present")]
#[case("- {rolearn: R/m}", "ForeignEntryConflict")]
#[case("- \"", "AwsAuthUnparsable")]
fn a_twin_is_no_more_ready_than_the_other(#[case] text: &str, #[case] reason: &str) {
    assert_eq!(World::new(text, "").reasons(&[mapping("a", "R/m", &[]), mapping("b", "R/m", &[])]), [reason; 2]);
}

#[rstest]
#[case::linux(NODE, &["system:bootstrappers", "system:nodes"], "Release m")]
#[case::windows(NODE, &["system:nodes", "eks:kube-proxy-windows"], "Release m")]
#[case::admin_too(NODE, &["system:nodes", "system:masters"], "Revoke m")]
#[case::another_group(NODE, &["system:nodes", "deployers"], "Revoke m")]
#[case::a_person("alice", &["system:nodes"], "Revoke m")]
fn only_a_true_nodes_line_outlives_its_mapping(#[case] username: &str, #[case] groups: &[&str], #[case] fate: &str) {
    let mut world = World::new("", "");
    world.apply(&[("m".into(), Spec { username: username.into(), ..spec("R/m", groups) }.into())]);
    assert_eq!(world.apply(&[]).trail(), [fate]);
}

#[test]
fn system_nodes_beside_system_masters_stops_no_demotion() {
    let mut world = World::new("", "");
    world.apply(&[mapping("m", "R/m", &["system:nodes", "system:masters"])]);
    assert_eq!(world.apply(&[mapping("m", "R/m", &["g"])]).trail(), ["Update m"]);
}

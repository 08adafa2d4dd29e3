use rstest::rstest;
use serde_json::{Value, json};

use super::*;
use crate::sources::LOCAL_SERVER;
use crate::sources::fixtures::{Objects, integrity, role, window};

fn all_fields() -> Value {
    json!({
        "description": "The team",
        "roles": [role("dev")],
        "syncWindows": [window("deny")],
        "orphanedResources": {"warn": false},
        "signatureKeys": [{"keyID": "4AEE18F83AFDEB23"}],
        "sourceIntegrity": integrity("*"),
        "destinationServiceAccounts": [{"server": "*", "defaultServiceAccount": "deployer"}],
    })
}

fn record(objects: &Objects) -> &Value {
    &objects.projects.team["metadata"]["annotations"][marks::PROJECT_FIELDS]
}

#[test]
fn a_plain_source_is_written_once_with_no_dry_run_and_no_record() {
    let mut objects = Objects::none();
    objects.reconcile(json!({})).unwrap();
    objects.reconcile(json!({})).unwrap();
    assert_eq!((objects.writes, objects.dry_runs), (3, 0));
    assert_eq!(objects.projects.team["metadata"]["annotations"], json!({marks::NAMESPACES: "cf-team"}));
    assert!(project_fields::NAMES.iter().all(|field| objects.team().get(field).is_none()));
    assert_eq!(objects.application["spec"]["project"], "team-restricted");
    let only_applications = json!([{"group": "argoproj.io", "kind": "Application"}]);
    assert_eq!(objects.projects.restricted["spec"]["namespaceResourceWhitelist"], only_applications);
}

#[test]
fn an_empty_whitelist_is_backed_by_a_deny_entry() {
    let objects = Objects::of(json!({"namespaceResourceWhitelist": []}));
    assert!(objects.denied_kinds().contains(&"*".into()));
}

#[rstest]
#[case(Value::Null, json!(["https://git.example/team.git"]))]
#[case(json!(["*"]), json!(["*"]))]
#[case(json!([]), json!([]))]
fn a_team_has_only_its_own_repository_unless_the_source_lists_others(#[case] listed: Value, #[case] allowed: Value) {
    assert_eq!(Objects::of(json!({"sourceRepos": listed})).team()["sourceRepos"], allowed);
}

#[rstest]
#[case(Value::Null, false, &["AccessEntry", "IdentityProviderConfig", "ApplicationSet"])]
#[case(json!([{"group": "*", "kind": "*"}]), true, &["AccessEntry", "IdentityProviderConfig"])]
#[case(json!([{"group": "*", "kind": "Access*"}]), true, &["AccessEntry", "IdentityProviderConfig"])]
#[case(json!([{"group": "other", "kind": "AccessEntry"}]), true, &["AccessEntry", "IdentityProviderConfig"])]
#[case(json!([{"group": "eks.services.k8s.aws", "kind": "AccessEntry"}]), true, &["IdentityProviderConfig"])]
fn kinds_that_reach_past_a_namespace_are_denied_unless_they_are_asked_for(
    #[case] whitelist: Value,
    #[case] application_sets: bool,
    #[case] denied: &[&str],
) {
    let mut objects = Objects::none();
    objects.settings.application_sets = application_sets;
    objects.reconcile(json!({"namespaceResourceWhitelist": whitelist})).unwrap();
    assert_eq!(objects.denied_kinds(), denied);
}

#[rstest]
#[case("destinations", json!([{"server": LOCAL_SERVER, "namespace": "*"}]))]
#[case("sourceNamespaces", json!(["cf-team", "other"]))]
#[case("clusterResourceWhitelist", json!([{"group": "", "kind": "Namespace"}]))]
#[case("roles", json!([role("dev"), role("intruder")]))]
#[case("syncWindows", json!([]))]
#[case("orphanedResources", Value::Null)]
fn an_edit_to_one_of_our_fields_is_reverted(#[case] field: &str, #[case] edit: Value) {
    let named = json!([{"group": "", "kind": "Namespace", "name": "preview-*"}]);
    let fields = json!({"clusterResourceWhitelist": named, "project": all_fields()});
    let mut objects = Objects::of(fields.clone());
    let before = objects.projects.clone();
    objects.projects.team["spec"][field] = edit;
    objects.reconcile(fields).unwrap();
    assert_eq!((objects.projects, objects.writes), (before, 1));
}

#[test]
fn project_fields_go_to_the_teams_project_alone_and_then_need_no_request() {
    let mut objects = Objects::of(json!({"project": all_fields()}));
    for field in project_fields::NAMES {
        assert_eq!(objects.team()[field], all_fields()[field]);
        assert_eq!(objects.projects.restricted["spec"].get(field), None);
    }
    objects.reconcile(json!({"project": all_fields()})).unwrap();
    assert_eq!((objects.writes, objects.dry_runs), (0, 0));
}

#[test]
fn a_field_that_the_source_never_had_stays_the_admins() {
    let mut objects = Objects::of(json!({"project": {"description": "ours"}}));
    objects.projects.team["spec"]["roles"] = json!([role("by-hand")]);
    objects.reconcile(json!({"project": {"description": "ours"}})).unwrap();
    assert_eq!(objects.writes, 0);
    assert_eq!(record(&objects), r#"{"fields":["description"],"v":1}"#);
    objects.reconcile(json!({})).unwrap();
    assert_eq!(objects.team().get("description"), None);
    assert_eq!(objects.team()["roles"], json!([role("by-hand")]));
    assert_eq!(*record(&objects), Value::Null);
}

#[test]
fn an_empty_list_makes_the_field_ours() {
    let mut objects = Objects::of(json!({}));
    objects.projects.team["spec"]["roles"] = json!([role("by-hand")]);
    objects.reconcile(json!({"project": {"roles": []}})).unwrap();
    assert_eq!(objects.team()["roles"], json!([]));
}

#[test]
fn tokens_cause_no_write_and_last_as_long_as_their_role() {
    let both = json!({"project": {"roles": [role("ci"), role("old")]}});
    let mut objects = Objects::of(both.clone());
    let tokens = json!([{"iat": 1, "id": "a"}]);
    for index in 0..2 {
        objects.projects.team["spec"]["roles"][index]["jwtTokens"] = tokens.clone();
    }
    objects.projects.team["status"] = json!({"jwtTokensByRole": {"ci": {"items": tokens}, "old": {"items": tokens}}});
    objects.reconcile(both).unwrap();
    assert_eq!(objects.writes, 0);
    objects.reconcile(json!({"project": {"roles": [role("new"), {"name": "ci"}]}})).unwrap();
    assert_eq!(objects.team()["roles"], json!([role("new"), {"name": "ci", "jwtTokens": tokens}]));
    assert_eq!(objects.projects.team["status"], json!({"jwtTokensByRole": {"ci": {"items": tokens}}}));
}

#[test]
fn a_record_of_another_version_is_left_alone_with_its_fields() {
    let mut objects = Objects::of(json!({"project": all_fields()}));
    let later = json!(r#"{"v":2,"fields":["roles"]}"#);
    objects.projects.team["metadata"]["annotations"][marks::PROJECT_FIELDS] = later.clone();
    assert_eq!(objects.reconcile(json!({"project": {"roles": []}})).unwrap_err().reason, Reason::RecordTooNew);
    objects.reconcile(json!({"sourceRepos": []})).unwrap();
    assert_eq!(objects.team()["sourceRepos"], json!([]));
    assert_eq!((&objects.team()["roles"], record(&objects)), (&all_fields()["roles"], &later));
}

#[test]
fn a_former_source_namespace_stays_while_an_application_there_uses_the_project() {
    let moved = json!({"sourceNamespace": "cf-moved"});
    let mut objects = Objects::of(json!({}));
    objects.add_application("cf-team", "web", "team", json!({}));
    assert_eq!(objects.reconcile(moved.clone()).unwrap().warnings[0].reason, Reason::FormerNamespaceInUse);
    assert_eq!(objects.team()["sourceNamespaces"], json!(["cf-moved", "cf-team"]));
    objects.others[0]["spec"]["project"] = "another".into();
    assert_eq!(objects.reconcile(moved).unwrap().warnings, []);
    assert_eq!(objects.team()["sourceNamespaces"], json!(["cf-moved"]));
}

#[test]
fn what_the_server_itself_changes_is_reported_and_not_written_again() {
    let mut objects = Objects::none();
    objects.lacking = vec!["sourceRepos", "source.pth"];
    for _ in 0..2 {
        let report = objects.reconcile(json!({"source": {"repoURL": "r", "pth": "apps"}})).unwrap();
        let reasons: Vec<_> = report.warnings.iter().map(|note| note.reason).collect();
        assert_eq!(reasons, [Reason::FieldsAltered, Reason::FieldsAltered, Reason::FieldsDropped]);
        assert_eq!(objects.writes, 3);
    }
}

#[test]
fn adoption_removes_only_the_owner_reference_to_the_source() {
    let other = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "c"});
    let ours = json!({"apiVersion": "codefresh.io/v1beta1", "kind": "RestrictedGitSource", "name": "team"});
    let mut objects = Objects::none();
    objects.projects.team = json!({"metadata": {"ownerReferences": [ours, other]}, "spec": {"roles": [role("old")]}});
    objects.reconcile(json!({})).unwrap();
    assert_eq!(objects.projects.team["metadata"]["ownerReferences"], json!([other]));
    assert_eq!(objects.team()["roles"], json!([role("old")]));
}

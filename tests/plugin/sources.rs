//! What `plan` says of sources and Vendors.

use rstest::rstest;

use crate::harness::*;
use crate::support::helm::NAMESPACE;
use crate::support::*;

fn deploying_to(name: &str, namespace: &str) -> Value {
    with_spec(source(name), json!({"destinations": [{"server": LOCAL, "namespace": namespace}]}))
}

fn living_in(name: &str, namespace: &str) -> Value {
    with_spec(source(name), json!({"sourceNamespace": namespace}))
}

fn project(name: &str) -> Value {
    object("argoproj.io/v1alpha1", "AppProject", NAMESPACE, name, json!({"spec": {"sourceRepos": ["*"]}}))
}

fn profile(fields: Value) -> Value {
    with_spec(vendor("v"), json!({"complianceProfile": fields}))
}

#[rstest]
#[case::nothing(vec![source("a"), vendor("v")], vec![source("a"), vendor("v")], 0, &[])]
#[case::each_action(vec![source("b"), source("c")], vec![source("a"), deploying_to("b", "x")], 1, &["add a", "update b", "remove c"])]
#[case::protected(vec![source("a")], vec![deploying_to("a", "kube-*")], 2, &["ProtectedNamespace a"])]
#[case::the_base_is_older(vec![source("z")], vec![source("z"), living_in("a", "cf-z")], 2, &["NamespaceTaken a"])]
#[case::an_overlap(vec![source("z")], vec![source("z"), deploying_to("a", "cf-z*")], 2, &["DestinationOverlap a"])]
#[case::a_namespace_is_freed(vec![source("z")], vec![living_in("a", "cf-z")], 1, &["add a", "remove z"])]
#[case::a_project_in_use(
    vec![source("z"), application("cf-z", "web", "z", "z-web")],
    vec![application("cf-z", "web", "z", "z-web"), living_in("a", "cf-z")],
    2, &["remove z", "NamespaceTaken a", "ProjectInUse z", "SyncWouldStop web"],
)]
#[case::a_foreign_project(vec![], vec![project("a"), source("a")], 2, &["NameConflict a"])]
#[case::adoption(vec![project("a")], vec![project("a"), annotated(source("a"), "gitops-runtime.io/adopt", "true")], 1, &["adopt a"])]
#[case::an_escape(
    vec![], vec![with_spec(source("a"), json!({"clusterResourceWhitelist": [{"group": "*", "kind": "*"}]}))],
    1, &["add a", "EscapeAllowed a"],
)]
#[case::a_shared_destination(
    vec![source("a")], vec![source("a"), deploying_to("b", "a-web")],
    1, &["add b", "SharedDestination a", "SharedDestination b"],
)]
#[case::delete_hooks(vec![source("a")], vec![with_spec(source("a"), json!({"allowDeleteHooks": true}))], 1, &["update a", "EscapeAllowed a"])]
#[case::a_misspelt_key(vec![source("a")], vec![with_spec(source("a"), json!({"sourceRepo": []}))], 2, &["InvalidSpec a"])]
#[case::too_large(vec![], vec![with_helm_values(source("a"), json!({"a": "x".repeat(300_000)}))], 2, &["OverLimit a"])]
#[case::a_misspelt_field(vec![], vec![with_spec(source("a"), json!({"source": {"pth": "a"}}))], 1, &["add a", "FieldsDropped a"])]
#[case::no_destination(vec![], vec![with_spec(source("a"), json!({"destinations": []}))], 2, &["InvalidSpec a"])]
#[case::suspended_although_refused(
    vec![source("a")], vec![with_spec(deploying_to("a", "*"), json!({"suspend": true}))],
    2, &["update a", "ProtectedNamespace a"],
)]
#[case::elsewhere(
    vec![source("a")], vec![source("a"), merged(source("b"), json!({"metadata": {"namespace": "b"}}))],
    2, &["WrongNamespace b"],
)]
#[case::with_no_namespace(vec![source("a")], vec![merged(source("a"), json!({"metadata": {"namespace": null}}))], 0, &[])]
#[case::disclosed(vec![profile(json!({"phase": "Draft"}))], vec![vendor("v")], 1, &["disclose v"])]
#[case::changed(vec![vendor("v")], vec![profile(json!({"purpose": "Ads"}))], 1, &["update v"])]
#[case::withdrawn(vec![vendor("v")], vec![], 1, &["withdraw v"])]
#[case::a_private_change(vec![vendor("v")], vec![profile(json!({"riskTier": "High"}))], 0, &[])]
#[case::an_unknown_phase(vec![vendor("v")], vec![profile(json!({"phase": "active"}))], 2, &["InvalidSpec v"])]
#[case::a_country(vec![], vec![with_spec(vendor("v"), json!({"countryOfIncorporation": "de"}))], 2, &["InvalidSpec v"])]
fn a_change_is_predicted(
    #[case] base: Vec<Value>,
    #[case] files: Vec<Value>,
    #[case] code: i32,
    #[case] outline: &[&str],
) {
    plan(&base, &files).expect(code, outline);
}

fn from_repository(name: &str, url: &str) -> Value {
    with_spec(application("cf-a", name, "a", "a-web"), json!({"source": {"repoURL": url}}))
}

#[rstest]
#[case::repositories(json!({"sourceRepos": null}), &["SyncWouldStop chart", "SyncWouldStop several"])]
#[case::namespaces(json!({"destinations": [{"name": "prod", "namespace": "a-web"}, {"server": LOCAL, "namespace": "a-web"}]}), &["SyncWouldStop jobs"])]
#[case::clusters(json!({"clusterResourceWhitelist": [{"group": "", "kind": "Node"}]}), &["SyncWouldStop remote"])]
fn each_application_that_a_change_would_stop_is_named(#[case] edit: Value, #[case] expected: &[&str]) {
    let own = |name, rest| merged(from_repository(name, "https://git.example/A"), rest);
    let applications = [
        from_repository("chart", "https://charts.example"),
        own("several", json!({"spec": {"sources": [{"repoURL": "https://charts.example"}]}})),
        own("jobs", json!({"spec": {"destination": {"namespace": "a-jobs"}}})),
        own("remote", json!({"spec": {"destination": {"server": "https://prod.example"}}})),
        merged(from_repository("strangers", "https://charts.example"), json!({"metadata": {"namespace": "other"}})),
    ];
    let wide = with_spec(source("a"), json!({"sourceRepos": ["*"]}));
    let files = |source| [&applications[..], &[source]].concat();
    plan(&files(wide.clone()), &files(with_spec(wide, edit))).expect(1, &[&["update a"], expected].concat());
}

#[test]
fn the_text_says_where_a_team_can_now_deploy_and_what() {
    let before =
        with_spec(source("a"), json!({"namespaceResourceWhitelist": [{"group": "apps", "kind": "Deployment"}]}));
    let after =
        with_spec(deploying_to("a", "shared"), json!({"suspend": true, "sourceRepos": ["https://git.example/a/*"]}));
    let expected = "Sources
  ~ a changes
      destinations: adds {namespace: shared, server: https://kubernetes.default.svc}
      destinations: drops {namespace: a-*, server: https://kubernetes.default.svc}
      namespaceResourceWhitelist: [{group: apps, kind: Deployment}] -> every kind
      sourceRepos: adds https://git.example/a/*
      sourceRepos: drops https://git.example/a.git
      suspend: (none) -> true
";
    assert_has(Folder::of(&[before], &[after]).plan_as("text").out, expected);
}

#[rstest]
fn no_private_field_of_a_vendor_is_printed(#[values("text", "markdown", "json")] format: &str) {
    let refused =
        merged(profile(json!({"dpaReference": "contracts/".repeat(300)})), json!({"metadata": {"name": "w"}}));
    let out =
        Folder::of(&[], &[vendor("v"), refused]).plan_as(format).out.replace("complianceProfile.dpaReference", "");
    assert_has(&out, "Example Mail GmbH");
    assert!(!has_private_vendor_field(&json!(out)), "{out}");
}

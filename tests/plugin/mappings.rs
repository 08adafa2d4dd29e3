//! What `plan` says of mappings, and of the settings that bear on them.

use rstest::rstest;

use crate::harness::*;
use crate::support::*;

const ON_DELETE: &str = "gitops-runtime.io/on-delete";
const ADMIN: &[&str] = &["system:masters"];
const DEV: &str = "developers, viewers";

fn expiring(name: &str, time: &str) -> Value {
    with_spec(mapping(name), json!({"expiresAt": time}))
}

fn for_arn(name: &str, arn: &str) -> Value {
    with_spec(mapping(name), json!({"arn": arn}))
}

fn roles(text: String) -> Value {
    from_a_cluster(aws_auth(json!({"mapRoles": text})))
}

fn users(names: &[&str]) -> Value {
    let entry = |name| json!({"userarn": format!("arn:aws:iam::111122223333:user/{name}"), "username": name});
    aws_auth(json!({"mapUsers": names.iter().map(entry).collect::<Value>().to_string()}))
}

#[rstest]
#[case::nothing(vec![mapping("a")], vec![mapping("a")], 0, &[])]
#[case::a_rename(vec![mapping("a")], vec![renamed(mapping("a"), "b")], 0, &[])]
#[case::groups_in_another_order(vec![mapping("a")], vec![with_groups("a", &["viewers", "developers"])], 0, &[])]
#[case::admins_first(
    vec![mapping("b"), mapping("c"), with_groups("y", ADMIN), with_groups("z", ADMIN)],
    vec![mapping("a"), with_groups("b", &[]), with_groups("y", ADMIN)],
    1, &["revoke z", "grant a", "update b", "revoke c"],
)]
#[case::the_last_admin(vec![with_groups("a", ADMIN)], vec![], 1, &["hold a"])]
#[case::its_demotion(vec![with_groups("a", ADMIN)], vec![mapping("a")], 1, &["hold a", "WaitingForGuard a"])]
#[case::another_admin_in_its_place(vec![with_groups("a", ADMIN)], vec![with_groups("b", ADMIN)], 1, &["grant b", "revoke a"])]
#[case::another_arn(vec![mapping("a")], vec![for_arn("a", &role("b"))], 1, &["grant b", "revoke a"])]
#[case::a_later_expiry(vec![mapping("a")], vec![expiring("a", "2999-01-01T00:00:00Z")], 1, &["update a"])]
#[case::an_expiry_in_the_past(vec![mapping("a")], vec![expiring("a", "2001-01-01T00:00:00Z")], 1, &["revoke a", "Expired a"])]
#[case::kept(vec![annotated(mapping("a"), ON_DELETE, "keep")], vec![], 1, &["release a"])]
#[case::nodes(vec![node_mapping("a")], vec![], 1, &["release a", "NodeEntryReleased aws-auth"])]
#[case::a_warning(vec![], vec![with_groups("a", &["system:master"])], 1, &["grant a", "NearMiss a"])]
#[case::the_base_is_older(vec![mapping("z")], vec![mapping("z"), for_arn("a", &role("z"))], 2, &["DuplicateMapping a"])]
#[case::a_new_refusal(vec![], vec![for_arn("a", &role("*"))], 2, &["InvalidARN a"])]
#[case::an_old_refusal(vec![for_arn("a", &role("*"))], vec![for_arn("a", &role("*")), mapping("b")], 1, &["grant b"])]
#[case::an_equal_entry_is_ours(vec![mapping("a"), roles(entry("a", DEV))], vec![], 1, &["revoke a"])]
#[case::an_entry_with_no_mapping_is_not(vec![roles(entry("a", DEV))], vec![mapping("a")], 0, &["AlreadyPresent a"])]
#[case::a_foreign_entry(vec![roles(entry("a", "x"))], vec![mapping("a")], 2, &["ForeignEntryConflict a"])]
#[case::an_edit_of_aws_auth(
    vec![mapping("a"), roles(entry("b", "x"))],
    vec![mapping("a"), roles(entry("c", "system:masters"))],
    1, &["grant c", "revoke b"],
)]
#[case::an_edit_of_our_entry(vec![mapping("a")], vec![mapping("a"), roles(entry("a", "system:masters"))], 1, &["overwrite a"])]
#[case::another_spelling(vec![users(&["bob"])], vec![users(&["Bob", "bob"])], 1, &["grant Bob"])]
#[case::an_account(vec![], vec![aws_auth(json!({"mapAccounts": "- 012345670123"}))], 1, &["grant arn:*:iam::012345670123:*"])]
#[case::a_broken_aws_auth(vec![roles(entry("a", "x"))], vec![roles("- [".into())], 2, &["revoke a", "AwsAuthUnparsable aws-auth"])]
fn a_change_is_predicted(
    #[case] base: Vec<Value>,
    #[case] files: Vec<Value>,
    #[case] code: i32,
    #[case] outline: &[&str],
) {
    plan(&base, &files).expect(code, outline);
}

#[test]
fn json_has_both_sides_of_a_change() {
    let run = plan(&[mapping("a")], &[with_groups("a", &["system:masters"])]);
    let side = |groups: &[&str]| json!({"username": "a", "groups": groups, "expiresAt": null, "owner": "mapping", "mapping": "a"});
    let change = json!({
        "action": "update", "arn": role("a"), "admin": true,
        "before": side(&["developers", "viewers"]), "after": side(&["system:masters"]),
    });
    assert_eq!((&run.json()["version"], &run.json()["access"]), (&json!(1), &json!([change])));
    assert_eq!(run.json()["settings"], json!({"before": null, "after": null}));
}

#[rstest]
#[case::a_misspelt_field(json!({"spec": {"expireAt": "2001-01-01T00:00:00Z"}}), "spec.expireAt is not a known field")]
#[case::a_date_alone(json!({"spec": {"expiresAt": "2999-01-01"}}), "spec.expiresAt must be a time")]
#[case::a_time_that_only_we_would_read(json!({"spec": {"expiresAt": "2999-01-01 00:00:00Z"}}), "spec.expiresAt must be a time")]
#[case::no_arn(json!({"spec": {"arn": ""}}), "spec.arn needs 1 or more")]
#[case::a_misplaced_field(json!({"groups": ["a"]}), "groups is not a known field")]
fn what_the_api_server_would_refuse_changes_nothing(#[case] edit: Value, #[case] message: &str) {
    let edited = merged(with_groups("a", &["system:masters"]), edit);
    for base in [vec![], vec![mapping("a")]] {
        let run = plan(&base, std::slice::from_ref(&edited));
        assert_has(text(&run.expect(2, &["InvalidSpec a"]).json()["refusals"][0]["message"]), message);
    }
}

#[test]
fn a_name_that_kubernetes_refuses_is_no_grant() {
    let refused = [renamed(mapping("a"), "Dev_Team")];
    plan(&[], &refused).expect(2, &["InvalidSpec Dev_Team"]);
    assert_has(plan(&refused, &[]).expect(0, &[]).json()["notices"].to_string(), "Dev_Team is not valid");
}

#[test]
fn an_old_unknown_field_hides_neither_an_edit_nor_a_deletion() {
    let sloppy = |groups| with_spec(with_groups("a", groups), json!({"note": "x"}));
    plan(&[sloppy(&[])], &[sloppy(&[])]).expect(0, &[]);
    plan(&[sloppy(&[])], &[sloppy(&["system:masters"])]).expect(2, &["InvalidSpec a"]);
    plan(&[sloppy(&[])], &[]).expect(1, &["revoke a"]);
}

#[test]
fn the_settings_are_those_of_the_deployment_on_each_side() {
    let chart = json!([{"name": "glass", "arn": role("glass"), "username": "$(HOME)$$", "groups": ["system:masters"]}]);
    let strict = operator(json!({"identity": {"mappings": chart, "allow": {"groups": ["viewers"]}}}));
    let objects = [mapping("a"), with_groups("b", &["viewers"])];
    let run =
        plan(&[&objects[..], &[operator(json!({}))]].concat(), &[&objects[..], std::slice::from_ref(&strict)].concat());
    let report = run.expect(2, &["grant glass", "revoke a", "NotAllowed a"]).json();
    assert_eq!(report["access"][0]["after"]["username"], "$(HOME)$$");
    assert_has(text(&report["settings"]["after"]), "Deployment gitops-runtime/gitops-runtime at files/all.yaml:");

    // Uninstalling revokes nothing, so the base's settings go on.
    plan(&[strict], &[mapping("a")]).expect(2, &["NotAllowed a"]);
}

#[test]
fn settings_in_variables_count_and_ones_that_cannot_start_are_an_error() {
    let with = |container: Value| {
        let spec = json!({"spec": {"template": {"spec": {"containers": [{"name": "proxy"}, container]}}}});
        object("apps/v1", "Deployment", "x", "custom", spec)
    };
    let variables = json!([{"name": "G", "value": "ops"}, {"name": "IDENTITY_ALLOW_GROUPS", "value": r#"["$(G)"]"#}]);
    let files = [with(json!({"env": variables})), mapping("a"), with_groups("b", &["ops"])];
    plan(&[], &files).expect(2, &["grant b", "NotAllowed a"]);
    plan(&[], &[with(json!({"args": ["--identity-dry-run", "--newer"]}))]).expect_error("'--newer'");
    plan(&[], &[files[0].clone(), renamed(files[0].clone(), "two")]).expect_error("--operator-namespace");
}

#[test]
fn the_webhook_turns_a_refused_edit_away_and_without_it_the_entry_goes() {
    let files = [for_arn("a", "nonsense")];
    plan(&[mapping("a"), operator(json!({}))], &files).expect(2, &["InvalidARN a"]);
    let no_webhook = operator(json!({"webhook": {"enabled": false}}));
    plan(&[mapping("a"), no_webhook], &files).expect(2, &["revoke a", "InvalidARN a"]);
}

#[test]
fn the_guard_holds_a_prune_until_its_digest_is_given() {
    let guarded = |confirm: &str| {
        operator(json!({"identity": {"revocationGuard": {"enabled": true, "max": 1, "confirm": confirm}}}))
    };
    let base = [mapping("a"), mapping("b"), guarded("")];
    plan(&base, &[mapping("a")]).expect(1, &["revoke b"]);
    plan(&base, &[renamed(mapping("a"), "c"), renamed(mapping("b"), "d")]).expect(0, &[]);
    let folder = Folder::of(&base, &[]);
    let digest = text(&folder.plan().expect(1, &["hold a", "hold b"]).json()["guard"]["digest"]);
    assert_has(folder.plan_as("text").out, &format!("identity.revocationGuard.confirm={digest}\n"));
    plan(&base, &[guarded(&digest)]).expect(1, &["revoke a", "revoke b"]);
    plan(&base, &[guarded("other")]).expect(1, &["hold a", "hold b", "StaleConfirm aws-auth"]);
    let left_in_git = [mapping("a"), mapping("b"), guarded(&digest)];
    plan(&left_in_git, &[guarded(&digest)]).expect(1, &["hold a", "hold b"]);
}

#[test]
fn a_dry_run_shows_what_the_files_add_and_its_end_shows_everything() {
    let base = [mapping("a"), operator(json!({"identity": {"dryRun": true}}))];
    assert_eq!(plan(&base, &[mapping("a"), mapping("b")]).expect(1, &["grant b"]).json()["dryRun"], true);
    plan(&base, &[mapping("a"), operator(json!({}))]).expect(1, &["grant a"]);

    let with_its_entry = [&base[..], &[roles(entry("a", DEV))]].concat();
    plan(&with_its_entry, &base).expect(0, &[]);
    let by_hand = plan(&with_its_entry, &[mapping("a"), roles(entry("a", DEV) + &entry("b", "x"))]);
    assert_has(by_hand.expect(1, &["grant b"]).json()["notices"].to_string(), "take effect at once");
}

#[test]
fn a_gate_that_is_off_and_debug_mode_are_pointed_out() {
    let off = operator(merged(only(&["Compliance"]), json!({"operator": {"debug": true}})));
    let notices = plan(&[mapping("a"), off.clone()], &[mapping("b"), source("team")]).expect(0, &[]).json()["notices"]
        .to_string();
    ["featureGates.IdentityMappings is off", "featureGates.GitSources is off", "operator.debug"]
        .into_iter()
        .for_each(|part| assert_has(&notices, part));
    plan(&[mapping("a"), off], &[mapping("a"), operator(json!({}))]).expect(1, &["grant a"]);
}

#[test]
fn a_record_of_a_later_release_stops_all_predictions() {
    let newer = annotated(roles(entry("a", DEV)), "gitops-runtime.io/owned", r#"{"v":99}"#);
    plan(&[mapping("a"), newer], &[mapping("b")]).expect_error("only a later release reads");
}

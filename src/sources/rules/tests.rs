use rstest::rstest;
use serde_json::{Value, json};

use super::*;
use crate::sources::LOCAL_SERVER;
use crate::sources::fixtures::{integrity, role, settings, source, source_json, window};

fn verdict(source: &StoredSource) -> String {
    check(&settings(), source)
        .map_or_else(|note| format!("{}: {}", note.reason.as_str(), note.message), |_| "ok".into())
}

/// `expected` is "ok", or a part of the refusal.
#[track_caller]
fn assert_verdict(fields: Value, expected: &str) {
    let verdict = verdict(&source(fields));
    assert!(if expected == "ok" { verdict == "ok" } else { verdict.contains(expected) }, "{verdict}");
}

fn with(mut object: Value, field: &str, value: Value) -> Value {
    object[field] = value;
    object
}

fn deploying_to(namespace: &str) -> Value {
    json!({"destinations": [{"server": LOCAL_SERVER, "namespace": namespace}]})
}

#[rstest]
#[case(json!({"sourceNamespace": "cf-*"}), "InvalidSourceNamespace")]
#[case(json!({"sourceNamespace": "argocd"}), "ProtectedNamespace")]
#[case(json!({"sourceNamespace": "operator"}), "ProtectedNamespace")]
#[case(json!({"sourceNamespace": "kube-system"}), "ProtectedNamespace")]
#[case(deploying_to("kube-*-system"), "ProtectedNamespace")]
#[case(json!({"destinations": [{"server": "https://*", "namespace": "argo*"}]}), "ProtectedNamespace")]
#[case(json!({"destinations": [{"server": "https://remote.example", "namespace": "*"}]}), "ok")]
#[case(deploying_to("!kube-system"), "NegatedPattern")]
#[case(json!({"sourceRepos": [" !https://git.example/x"]}), "NegatedPattern")]
#[case(json!({"source": {"repoURL": "https://git.example/*"}}), "InvalidPattern")]
#[case(json!({"source": {"repoURL": " "}}), "InvalidPattern")]
#[case(json!({"destinations": 1}), "InvalidSpec")]
#[case(json!({"sourceRepos": ["a".repeat(25_000)]}), "OverLimit: sourceRepos")]
#[case(json!({"project": {"syncWindow": []}}), "InvalidProject: spec.project.syncWindow would not reach")]
fn a_source_may_not_reach_past_its_team(#[case] fields: Value, #[case] expected: &str) {
    assert_verdict(fields, expected);
}

#[test]
fn a_name_must_fit_in_a_label() {
    let named = |length| {
        let metadata = json!({"namespace": "argocd", "name": "a".repeat(length)});
        verdict(&StoredSource::from_json(with(source_json(json!({})), "metadata", metadata)))
    };
    assert_eq!(named(63), "ok");
    assert!(named(64).starts_with("InvalidName"));
}

#[test]
fn a_source_that_was_accepted_in_another_namespace_says_what_is_left_there() {
    let elsewhere = with(source_json(json!({})), "metadata", json!({"namespace": "old", "name": "team"}));
    let new = verdict(&StoredSource::from_json(elsewhere.clone()));
    assert!(new.starts_with("WrongNamespace") && !new.contains("in force"), "{new}");
    let old = verdict(&StoredSource::from_json(with(elsewhere, "status", json!({"sourceNamespace": "cf-team"}))));
    assert!(old.starts_with("WrongNamespace") && old.contains("still in force in \"old\""), "{old}");
}

#[rstest]
fn braces_that_argo_cd_misreads_are_refused(
    #[values(
        "{,x}m{}",
        "a{}",
        "a{,}",
        "a{b*,}",
        "a{,b}*",
        "a{,b}{,c}",
        "a{{,b}c,d}",
        "{a*b,a}",
        "x{a*,a}",
        "kube-system{?,xy}",
        "{a[!b],acd?}x{[!a],bc}",
        "x*{ab*ba,c}",
        "team-{dev-*,prod}",
        "{a,b"
    )]
    pattern: &str,
) {
    assert_verdict(deploying_to(pattern), "InvalidPattern: the destination pattern");
}

#[rstest]
fn other_braces_are_accepted(
    #[values(
        "team-{a,b}-*",
        "team{,-dev}",
        "{team-*,shared}",
        "team-{a-*,b-*}",
        "team-{prod,dev-*}",
        "{x,te?m}",
        "{a,team-{b,c}}",
        "a\\{\\}"
    )]
    pattern: &str,
) {
    assert_verdict(deploying_to(pattern), "ok");
}

#[rstest]
#[case("*", "ok")]
#[case("https://git.example/team/**", "ok")]
#[case("https://*.example:8443/a%20b/app-[ab]?", "ok")]
#[case("git@*.example:team/*", "ok")]
#[case("git@git.example:*", "ok")]
#[case("registry.example:5000/*", "ok")]
#[case("https://git.example/a project/one", "ok")]
#[case("https://git.example/{a,b}/*", "escapes '{'")]
#[case("https://git.example/a project/*", "escapes ' '")]
#[case("https://git.example/é/*", "escapes 'é'")]
#[case("https://git.example/100%/*", "hexadecimal")]
#[case("https://git.example/[a", "not closed")]
#[case("http*://git.example/x", "as a URL")]
#[case("https://git.example:*/x", "as a URL")]
#[case("https://git[12].example/x", "as a URL")]
#[case("*@git.example:team/x", "as a URL")]
#[case("*.example:5000/x", "as a URL")]
fn a_repository_pattern_must_survive_being_read_as_a_url(#[case] pattern: &str, #[case] expected: &str) {
    assert_verdict(json!({"sourceRepos": [pattern]}), expected);
}

#[rstest]
#[case("name", "preview-[a-z0-9]*", "ok")]
#[case("name", "system:[^a]?", "ok")]
#[case("name", "{a,b}", "clusterResourceBlacklist[0].name cannot be")]
#[case("name", "[!a]*", "plain text")]
#[case("name", "[a", "not closed")]
#[case("name", "[a-]", "brackets hold")]
#[case("name", "prod ", "space")]
#[case("kind", "{Secret,ConfigMap}", "no braces")]
#[case("group", "!apps", "plain text")]
fn a_deny_entry_that_could_match_nothing_is_refused(
    #[case] field: &str,
    #[case] pattern: &str,
    #[case] expected: &str,
) {
    let entry = with(json!({"group": "", "kind": "Namespace"}), field, json!(pattern));
    assert_verdict(json!({"clusterResourceBlacklist": [entry]}), expected);
}

#[rstest]
#[case("p,proj:team:dev,applications,action/apps/*,team/cf-team/web-*,deny", "ok")]
#[case("p, proj:other:dev, applications, get, team/*, allow", "another project")]
#[case("p, proj:team:admin, applications, get, team/*, allow", "another project or role")]
#[case("p, proj:team:dev, applications, get, other/*, allow", "outside the project")]
#[case("p, proj:team:dev, applications, get, team-restricted/*, allow", "outside the project")]
#[case("p, proj:team:dev, applications, get, team*/*, allow", "outside the project")]
#[case("p, proj:team:dev, applications, get, */*, allow", "outside the project")]
#[case("p, proj:team:dev, applications, get, team/a|other/b, allow", "team/NAME")]
#[case("p, proj:team:dev, projects, update, team/*, allow", "resources")]
#[case("p, proj:team:dev, applications, snyc, team/*, deny", "actions")]
#[case("p, proj:team:dev, applications, get, team/*, Deny", "allow or deny")]
#[case("p, proj:team:dev, applications, action/\ng, team/*, allow", "one line")]
#[case("g, proj:team:dev, role:admin", "must have the form")]
fn a_policy_stays_inside_its_project(#[case] policy: &str, #[case] expected: &str) {
    assert_verdict(json!({"project": {"roles": [with(role("dev"), "policies", json!([policy]))]}}), expected);
}

#[rstest]
#[case("groups", json!(["my-org:Team Ünï #1", "\"CN=a,OU=b\""]), "ok")]
#[case("groups", json!(["CN=a,OU=b"]), "roles[1].groups[0] has a comma")]
#[case("groups", json!(["a, role:admin\ng, b"]), "line break")]
#[case("groups", json!(["\"a\", \"b\""]), "quotation mark")]
#[case("groups", json!(["a "]), "space")]
#[case("groups", json!(["a", "a"]), "groups[1] is listed twice")]
#[case("groups", json!(["proj:other:ci"]), "another project")]
#[case("name", json!("a, b"), "letters and digits")]
#[case("name", json!("first"), "earlier role")]
#[case("jwtTokens", json!([{"iat": 1}]), "written by Argo CD")]
fn no_text_in_a_role_can_end_its_field_or_its_line(#[case] field: &str, #[case] value: Value, #[case] expected: &str) {
    assert_verdict(json!({"project": {"roles": [role("first"), with(role("dev"), field, value)]}}), expected);
}

#[rstest]
#[case("schedule", json!("*/15 9-17,20 ? JAN-jun mon-fri"), "ok")]
#[case("schedule", json!("CRON_TZ=Asia/Tokyo 0 0 * * 0"), "ok")]
#[case("schedule", json!("TZ=Tokyo 0 0 * * 0"), "unknown time zone")]
#[case("timeZone", json!("US/Eastern"), "ok")]
#[case("timeZone", json!("Local"), "ok")]
#[case("timeZone", json!(""), "ok")]
#[case("timeZone", json!("Europe/Berln"), "unknown time zone")]
#[case("timeZone", json!("europe/berlin"), "unknown time zone")]
#[case("timeZone", json!("CEST"), "unknown time zone")]
#[case("schedule", json!("@daily"), "five fields")]
#[case("schedule", json!("0 24 * * *"), "as its hour")]
#[case("schedule", json!("0 0 * * 7"), "as its day of the week")]
#[case("schedule", json!("0 22-6 * * *"), "as its hour")]
#[case("schedule", json!("*/0 * * * *"), "as its minute")]
#[case("duration", json!("1.5h30m"), "ok")]
#[case("duration", json!("2d"), "syncWindows[0].duration")]
#[case("duration", json!("1h30"), "duration")]
#[case("duration", json!("0h"), "duration")]
#[case("duration", json!("-1h"), "duration")]
#[case("kind", json!("Deny"), "allow or deny")]
#[case("applications", json!([]), "matches nothing")]
#[case("applications", json!(["*", "gitops-runtime.io/v1/suspended"]), "operator's own")]
#[case("namespaces", json!(["!dev"]), "no negation")]
#[case("clusters", json!(["{a,b}-*"]), "ok")]
#[case("clusters", json!(["{a,b-*}"]), "misreads")]
fn a_window_must_be_one_that_argo_cd_can_apply(#[case] field: &str, #[case] value: Value, #[case] expected: &str) {
    assert_verdict(json!({"project": {"syncWindows": [with(window("deny"), field, value)]}}), expected);
}

#[rstest]
#[case("defaultServiceAccount", "team-web:deployer", "ok")]
#[case("defaultServiceAccount", "team-web/deployer", "NAMESPACE:NAME")]
#[case("namespace", "!a", "destinationServiceAccounts[0].namespace")]
fn a_service_account_is_one_name(#[case] field: &str, #[case] value: &str, #[case] expected: &str) {
    let account = with(json!({"server": "*", "defaultServiceAccount": "deployer"}), field, json!(value));
    assert_verdict(json!({"project": {"destinationServiceAccounts": [account]}}), expected);
}

#[rstest]
#[case(json!({"namespaceResourceBlackList": []}), "InvalidSpec: spec.namespaceResourceBlackList is not a field")]
#[case(json!({"Suspend": true}), "spec.Suspend is not a field")]
#[case(json!({"roles": null}), "spec.roles is not a field")]
fn a_misspelt_key_refuses_the_source(#[case] fields: Value, #[case] expected: &str) {
    assert_verdict(fields, expected);
}

#[test]
fn the_message_for_a_misspelt_key_lists_every_field() {
    let schema = json!(schemars::schema_for!(SourceSpec));
    assert_eq!(Vec::from_iter(schema["properties"].as_object().unwrap().keys()), SourceSpec::FIELDS);
}

fn accounts(namespaces: [&str; 2]) -> Value {
    let account = |namespace| json!({"server": "*", "namespace": namespace, "defaultServiceAccount": "deployer"});
    json!({"project": {"destinationServiceAccounts": namespaces.map(account)}})
}

fn second_window(field: &str, value: Value) -> Value {
    json!({"project": {"syncWindows": [window("deny"), with(window("deny"), field, value)]}})
}

#[rstest]
#[case(json!({"sourceRepos": ["a", "b", "a"]}), "spec.sourceRepos[2] is the same as spec.sourceRepos[0]")]
#[case(json!({"destinations": [{"server": "a"}, {"server": "a", "name": "b"}]}), "spec.destinations[1] is the same")]
#[case(json!({"destinations": [{"name": "a"}, {"name": "b"}]}), "ok")]
#[case(second_window("manualSync", json!(true)), "syncWindows[1] is the same")]
#[case(second_window("timeZone", json!("UTC")), "syncWindows[1] is the same")]
#[case(second_window("timeZone", json!("Asia/Tokyo")), "ok")]
#[case(second_window("description", json!("é".repeat(128))), "255 bytes")]
#[case(accounts(["a", "a"]), "destinationServiceAccounts[1] is the same")]
#[case(accounts(["a", "[!a]"]), "no ! here")]
#[case(json!({"project": {"roles": [{"name": "a", "policies": ["p, proj:team:a, applications, rollback, team/*, deny"]}]}}), "actions")]
fn what_argo_cds_own_validation_refuses_is_refused(#[case] fields: Value, #[case] expected: &str) {
    assert_verdict(fields, expected);
}

#[rstest]
#[case("!https://git.example/*", json!([]), "ok")]
#[case("https://git.example/[a", json!([]), "not closed")]
#[case("*", json!([{"keyID": "A"}]), "ignores spec.project.signatureKeys")]
fn a_check_of_signatures_that_argo_cd_would_skip_is_refused(
    #[case] url: &str,
    #[case] keys: Value,
    #[case] expected: &str,
) {
    assert_verdict(json!({"project": {"sourceIntegrity": integrity(url), "signatureKeys": keys}}), expected);
}

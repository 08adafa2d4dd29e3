//! The values that choose where mappings go, and the rights that follow from them.

use gitops_operator::cli::{Cli, with_variables};
use rstest::rstest;

use crate::support::helm::*;
use crate::support::*;

/// The backend, the cluster's name and the namespace, in arguments that the binary accepts.
fn settings(objects: &[Value]) -> [String; 3] {
    let arguments = arguments(of_kind(objects, "Deployment")[0]);
    Cli::from_arguments(&with_variables(arguments.clone(), |_| None)).unwrap();
    ["backend", "access-entries-cluster-name", "access-entries-namespace"].map(|flag| {
        let start = format!("--identity-{flag}=");
        arguments.iter().find_map(|argument| argument.strip_prefix(&start)).unwrap().into()
    })
}

/// Each rule on AccessEntries, as where it holds and its verbs.
fn rights(objects: &[Value]) -> Vec<String> {
    let mut found = Vec::new();
    for role in objects {
        let place = role["metadata"]["namespace"].as_str().unwrap_or("everywhere");
        for rule in items(&role["rules"]).iter().filter(|rule| rule["resources"] == json!(["accessentries"])) {
            let verbs: Vec<_> = items(&rule["verbs"]).iter().map(text).collect();
            found.push(format!("{place}: {}", verbs.join(" ")));
        }
    }
    found
}

#[test]
fn absent_values_mean_aws_auth() {
    let objects = render(json!({"identity": {"backend": null, "accessEntries": null}}));
    assert_eq!(settings(&objects), ["aws-auth", "", "kube-system"]);
    assert_eq!(objects, render(json!({})));
}

#[rstest]
fn the_other_backends_need_the_clusters_name(#[values("both", "access-entries")] backend: &str) {
    let error = template(&json!({"identity": {"backend": backend}})).unwrap_err();
    assert_has(error, &format!("identity.backend={backend} needs identity.accessEntries.clusterName"));
    let objects = render(json!({"identity": {"backend": backend, "accessEntries": {"clusterName": "prod"}}}));
    assert_eq!(settings(&objects), [backend, "prod", "kube-system"]);
}

#[rstest]
#[case::no_name(json!({"identity": {"accessEntries": {"clusterName": ""}}}), &["everywhere: list watch", "kube-system: patch delete"])]
#[case::gate_off(only(&["Compliance"]), &[])]
#[case::dry_run(json!({"identity": {"dryRun": true, "backend": "both"}}), &["everywhere: list watch"])]
#[case::on_the_way_back(json!({}), &["everywhere: list watch", "kube-system: patch delete", "kube-system: create"])]
#[case::elsewhere(
    json!({"identity": {"backend": "access-entries", "accessEntries": {"namespace": "ack"}}}),
    &["everywhere: list watch", "ack: patch delete", "ack: create"]
)]
fn the_right_to_create_needs_the_name_and_a_dry_run_cannot_write(#[case] values: Value, #[case] expected: &[&str]) {
    let named = json!({"identity": {"accessEntries": {"clusterName": "prod"}}});
    assert_eq!(rights(&render(merged(named, values))), expected);
}

#[rstest]
#[case("--set", "123456789012")]
#[case("--set", "007")]
#[case("--set", "0")]
#[case("--set-json", "123456789012")]
fn a_name_of_digits_stays_text(#[case] option: &str, #[case] name: &str) {
    let setting = format!("identity.accessEntries.clusterName={name}");
    let yaml = run(tool("helm").args(["template", RELEASE, CHART, "--set=identity.backend=both", option, &setting]));
    let objects = yaml_documents(&yaml);
    assert_eq!(settings(&objects)[1], name);
    assert_eq!(rights(&objects).len(), 3);
}

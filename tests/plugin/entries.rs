//! Access entries from ACK's objects, Terraform and the AWS CLI, and Identity Center's roles.
//! `ci/terraform-samples` has OpenTofu and the AWS provider print the samples.

use rstest::rstest;

use crate::access::run_on;
use crate::harness::*;
use crate::rights::changes;
use crate::run::Run;
use crate::support::rbac::*;
use crate::support::*;

const SSO_NAME: &str = "AWSReservedSSO_Dev_Team_0123456789abcdef";

fn on_sample(sample: &str, arguments: &[&str]) -> Run {
    let path = root().join(format!("tests/plugin/terraform/{sample}.json"));
    let run = Folder::new().run(&[arguments, &["--filename", path.to_str().unwrap()]].concat());
    assert!(!run.out.contains("CONFIDENTIAL") && !run.err.contains("CONFIDENTIAL"), "{run:?}");
    run
}

fn rows(run: &Run, fields: &[&str]) -> Vec<String> {
    let cell = |value: &Value| value.to_string().replace('"', "").rsplit('/').next().unwrap().to_owned();
    let row = |row: &Value| fields.iter().map(|field| cell(&row[field])).collect::<Vec<_>>().join(" ");
    items(&run.json()["entries"]).iter().map(row).collect()
}

fn sso_with_path() -> String {
    role(&format!("aws-reserved/sso.amazonaws.com/eu-west-1/{SSO_NAME}"))
}

#[test]
fn a_terraform_plan_brings_its_own_before_and_shows_what_is_not_known_yet() {
    let run = on_sample("plan", &["plan", "-o", "json"]);
    let expected = [
        "(unknown):aws_eks_access_policy_association.ci admin +AmazonEKSClusterAdminPolicy",
        "(unknown):aws_eks_access_entry.ci +groups?",
        "leaver neither -AmazonEKSClusterAdminPolicy",
        "auditors +AmazonEKSViewPolicy",
        "dev +AmazonEKSEditPolicy",
    ];
    assert_eq!(changes(&run), expected);
    assert_has(on_sample("plan", &["plan"]).out, "groups: (unknown)");
    assert_eq!(on_sample("plan", &["plan", "-o", "markdown", "--fail-on", "new-admin"]).code, 2);
}

#[test]
fn a_terraform_state_is_listed_and_asked_and_terraforms_own_file_is_refused() {
    let run = on_sample("state", &["access", "-o", "json"]);
    assert_eq!(rows(&run, &["arn", "admin", "store"]), ["leaver true terraform", "dev false terraform"]);
    assert_eq!(run.json()["eksCluster"], "prod");
    assert_eq!(on_sample("state", &["access", "arn:aws:sts::111122223333:assumed-role/dev/kim"]).code, 0);
    assert_has(on_sample("plan", &["who-can", "create", "pods", "-n", "dev-a"]).out, &role("dev"));
    assert_has(on_sample("plan", &["access", "-o", "csv"]).out, "auditors");
    on_sample("applied", &["access"]).expect_error("terraform show -json");
}

#[test]
fn the_aws_clis_two_outputs_are_joined_and_either_alone_leaves_the_rest_unknown() {
    let entry = json!({"accessEntry": {"clusterName": "prod", "principalArn": role("a"), "username": "a", "kubernetesGroups": [], "type": "STANDARD"}});
    let policy = json!({"policyArn": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy", "accessScope": {"type": "cluster"}});
    let policies = json!({"clusterName": "prod", "principalArn": role("a"), "associatedAccessPolicies": [policy]});
    let listed = |input: String| {
        rows(&Folder::new().pipe(&input, &["access", "-o", "json", "-f", "-"]), &["admin", "store", "unknown"])
    };
    assert_eq!(listed(format!("{entry:#}\n{policies:#}")), ["true aws-cli null"]);
    assert_eq!(listed(entry.to_string()), ["false aws-cli [policies]"]);
    assert_eq!(listed(policies.to_string()), ["true aws-cli [username,groups]"]);

    let saved = [entry, policies];
    plan(&saved, &[]).expect(0, &[]);
    assert_eq!(changes(&plan(&saved[..1], &saved)), ["a admin +AmazonEKSClusterAdminPolicy"]);
}

#[rstest]
#[case::an_entry_overrides_a_line(
    vec![aws_auth(json!({"mapRoles": entry("a", "system:masters")})), access_entry("a", &[], &[("View", "")])],
    &["a true shadowed aws-auth", "a false active access-entry"],
)]
#[case::mappings_alone(vec![with_groups("a", &["ops"]), binding("", "b", "cluster-admin", &["Group/ops"])], &["a true active aws-auth"])]
#[case::after_the_move(
    vec![with_groups("a", &["system:masters"]), operator(json!({"identity": {"backend": "access-entries", "accessEntries": {"clusterName": "prod"}}}))],
    &["a true active access-entry"],
)]
#[case::another_clusters(
    vec![access_entry("a", &[], &[]), operator(json!({"identity": {"accessEntries": {"clusterName": "other"}}}))],
    &[],
)]
#[case::of_two_clusters(
    vec![access_entry("a", &[], &[]), with_spec(access_entry("b", &[], &[]), json!({"clusterName": "other"}))],
    &["a false uncertain access-entry", "b false uncertain access-entry"],
)]
fn access_has_every_store(#[case] objects: Vec<Value>, #[case] expected: &[&str]) {
    assert_eq!(rows(&run_on(&objects, &["access", "-o", "json"]), &["arn", "admin", "state", "store"]), expected);
}

#[test]
fn an_admin_of_one_cluster_is_a_new_admin_in_another() {
    let admin = access_entry("a", &[], &[("ClusterAdmin", "")]);
    let files = [admin.clone(), with_spec(renamed(admin, "b"), json!({"clusterName": "other"}))];
    let folder = Folder::of(&files[..1], &files);
    assert_eq!(changes(&folder.plan()), ["a admin +AmazonEKSClusterAdminPolicy"]);
    assert_eq!(folder.run(&[&PLAN[..], &["--cluster-name", "prod"]].concat()).code, 0);
}

#[test]
fn csv_says_when_it_was_made_and_from_what() {
    let out = run_on(&[mapping("a")], &["access", "-o", "csv"]).out;
    let row: std::collections::BTreeMap<String, String> =
        csv::Reader::from_reader(out.as_bytes()).deserialize().next().unwrap().unwrap();
    assert_eq!((row["generatedAt"].parse::<jiff::Timestamp>().is_ok(), &*row["cluster"]), (true, "saved.json"));
}

#[test]
fn import_keeps_an_identity_center_roles_path_or_asks_for_it() {
    let line = entry(SSO_NAME, "dev");
    let import = |lines: String, other: &[Value]| {
        run_on(&[&[aws_auth(json!({"mapRoles": lines}))], other].concat(), &["import"])
    };
    let asking = import(line.clone(), &[]);
    assert_has(asking.err, &format!("aws iam get-role --role-name {SSO_NAME}"));
    assert_has(asking.out, "# arn:");
    let of_a_line = import(line.clone() + &format!("- rolearn: {}\n", sso_with_path()), &[]);
    let of_an_entry = import(line, &[with_spec(access_entry("a", &[], &[]), json!({"principalARN": sso_with_path()}))]);
    for run in [of_a_line, of_an_entry] {
        let imported = yaml_documents(&run.out);
        assert_eq!(imported[0]["spec"]["arn"], sso_with_path());
        assert_eq!(plan(&[], &imported).json()["warnings"], json!([]));
        assert_has(run_on(&imported, &["export", "--cluster-name", "prod"]).out, &sso_with_path());
    }
}

#[test]
fn access_points_out_the_same_permission_set_under_another_suffix() {
    let objects = [with_spec(mapping("old"), json!({"arn": sso_with_path()}))];
    let near = |name: &str| {
        let run =
            run_on(&objects, &["access", &format!("arn:aws:sts::111122223333:assumed-role/{name}/kim"), "-o", "json"]);
        (run.code, items(&run.json()["otherSuffixes"]).len())
    };
    let names = [SSO_NAME, "AWSReservedSSO_Dev_Team_fedcba9876543210", "AWSReservedSSO_Dev_fedcba9876543210"];
    assert_eq!(names.map(near), [(0, 0), (1, 1), (1, 0)]);
}

fn sample(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(root().join(format!("tests/plugin/terraform/{name}.json"))).unwrap()).unwrap()
}

#[test]
fn a_state_is_compared_with_the_bases_also_beside_a_plan() {
    let mut without_the_admin = sample("state");
    without_the_admin["values"]["root_module"]["child_modules"] = json!([]);
    let idle = merged(sample("plan"), json!({"resource_changes": [], "prior_state": {"values": {"root_module": 0}}}));
    assert_eq!(
        changes(&plan(&[without_the_admin], &[sample("state"), idle])),
        ["leaver admin +AmazonEKSClusterAdminPolicy"]
    );
}

#[rstest]
#[case("kubernetes_cluster_role_binding_v1", json!({}), 2)]
#[case("kubernetes_manifest", json!({"manifest": {"kind": "RoleBinding"}}), 2)]
#[case("kubectl_manifest", json!({"yaml_body": "CONFIDENTIAL"}), 2)]
#[case("kubernetes_config_map_v1_data", json!({"metadata": [{"name": "aws-auth"}]}), 2)]
#[case("kubernetes_manifest", json!({"manifest": {"kind": "Service"}}), 0)]
fn access_that_terraform_changes_in_kubernetes_makes_a_plan_incomplete(
    #[case] kind: &str,
    #[case] values: Value,
    #[case] code: i32,
) {
    let mut state = sample("state");
    state["values"]["root_module"]["resources"][0] = json!({"mode": "managed", "type": kind, "values": values});
    let mut base = state.clone();
    base["values"]["root_module"]["resources"] = json!([]);
    let state = [state];
    assert_eq!([plan(&[base], &state).code, plan(&state, &state).code], [code, 0]);
}

#[test]
fn a_cluster_name_that_no_entry_has_is_an_error() {
    on_sample("plan", &["plan", "--cluster-name", "prd"]).expect_error("they are for prod");
}

//! A change of `identity.backend` in `plan`, and `export`.

use rstest::rstest;

use crate::harness::*;
use crate::output::{HOSTILE, assert_nothing_is_hidden};
use crate::run::Run;
use crate::support::*;

const ADMIN: &[&str] = &["system:masters"];
const ADMIN_POLICY: &str = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy";

fn on(backend: &str, more: Value) -> Value {
    let identity = json!({"backend": backend, "accessEntries": {"clusterName": "prod"}});
    operator(json!({"identity": merged(identity, more)}))
}

fn with(objects: &[Value], backend: &str) -> Vec<Value> {
    [objects, &[on(backend, json!({}))]].concat()
}

fn foreign_entry(name: &str) -> Value {
    let spec = json!({"clusterName": "prod", "principalARN": role(name), "username": "theirs"});
    object("eks.services.k8s.aws/v1alpha1", "AccessEntry", "theirs", name, json!({"spec": spec}))
}

#[rstest]
#[case("aws-auth", "both", &[])]
#[case("both", "access-entries", &[])]
#[case("aws-auth", "access-entries", &[])]
#[case("access-entries", "aws-auth", &["MovingBack aws-auth"])]
fn a_move_changes_nobodys_access(#[case] from: &str, #[case] to: &str, #[case] warnings: &[&str]) {
    let objects = [mapping("a"), with_groups("y", ADMIN), with_groups("z", ADMIN)];
    let unguarded = on(to, json!({"revocationGuard": {"enabled": false}}));
    let run = plan(&with(&objects, from), &[&objects[..], &[unguarded]].concat());
    let report = run.expect(1, &[&["move y", "move z", "move a"], warnings].concat()).json();
    assert_eq!(report["backend"], json!({"before": from, "after": to}));
    assert_eq!(report["moves"][0], json!({"arn": role("y"), "admin": true, "before": from, "after": to}));
}

#[rstest]
#[case::the_last_admins_line("both", on("access-entries", json!({})), "retirement", "kubectl auth whoami")]
#[case::going_back("both", on("aws-auth", json!({})), "goingBack", "mode is not API")]
#[case::another_cluster("both", on("both", json!({"accessEntries": {"clusterName": "x"}})), "otherCluster", "old name")]
fn a_held_move_is_a_change(#[case] from: &str, #[case] operator: Value, #[case] kind: &str, #[case] advice: &str) {
    let folder = Folder::of(&with(&[with_groups("a", ADMIN)], from), &[with_groups("a", ADMIN), operator]);
    let run = folder.plan();
    let batch = &run.json()["guard"]["batches"][0];
    assert_eq!((run.code, &batch["kind"], &batch["arns"]), (1, &json!(kind), &json!([role("a")])));
    let text = folder.plan_as("text").out;
    assert!(text.contains(advice) && text.contains("Plan: 1 held move."), "{text}");
}

#[test]
fn the_text_names_the_move_and_what_cannot_move() {
    let objects = [with_groups("a", ADMIN), with_groups("b", &["system:monitoring"]), mapping("c"), foreign_entry("c")];
    let folder = Folder::of(&[&objects[..], &[operator(json!({}))]].concat(), &with(&objects[..2], "both"));
    folder.write("files/more.yaml", yaml(&objects[2..]));
    folder.plan().expect(2, &["move a", "ForeignEntryConflict c", "NotRepresentable b"]);
    let text = folder.plan_as("text").out;
    assert_has(&text, "identity.backend: aws-auth -> both\n");
    assert_has(&text, &format!("[admin] {} gains an access entry\n", role("a")));
    assert_has(&text, "up to 30 s");
    plan(&with(&objects[..2], "both"), &with(&objects[..2], "access-entries")).expect(2, &["NotRepresentable b"]);
}

#[test]
fn after_the_move_changes_and_the_guard_are_shown_as_before() {
    let base = with(&[mapping("a"), mapping("b"), mapping("c")], "access-entries");
    plan(&base, &base).expect(0, &[]);
    let files = [renamed(mapping("a"), "x"), with_groups("b", ADMIN), mapping("d")];
    plan(&base, &files).expect(1, &["update b", "grant d", "revoke c"]);
    let guarded = on("access-entries", json!({"revocationGuard": {"enabled": true, "max": 1}}));
    plan(&base, &[mapping("a"), guarded]).expect(1, &["hold b", "hold c"]);
}

#[test]
fn entries_stay_ours_after_going_back_and_after_a_rollback() {
    let chart = json!({"mappings": [{"arn": role("glass"), "username": "glass", "groups": ADMIN}]});
    plan(&[on("access-entries", chart.clone())], &[on("aws-auth", chart)]).expect(1, &["move glass"]);
    let base = with(&[mapping("a"), mapping("b")], "both");
    plan(&base, &[mapping("a"), operator(json!({}))]).expect(1, &["revoke b", "MovingBack aws-auth"]);
}

fn export(objects: &[Value], options: &[&str]) -> Run {
    let folder = Folder::new();
    folder.write("files/all.json", json!({"items": objects}).to_string());
    folder.run(&[&["export", "--filename", "files"], options].concat())
}

#[test]
fn eksctl_gets_each_entry_that_the_operator_would_make_and_the_others_are_named() {
    let node = json!({"username": "system:node:{{SessionName}}", "groups": ["system:bootstrappers", "system:nodes"]});
    let objects = [
        with_spec(
            mapping("a"),
            json!({"arn": role("path/a"), "username": HOSTILE, "groups": ["system:masters", "no"]}),
        ),
        annotated(with_spec(mapping("b"), node), "gitops-runtime.io/access-entry-type", "HYBRID_LINUX"),
        with_spec(mapping("duplicate"), json!({"arn": role("a")})),
        with_spec(mapping("expiring"), json!({"expiresAt": "2999-01-01T00:00:00Z"})),
        with_spec(mapping("misspelt"), json!({"expireAt": "2999-01-01T00:00:00Z"})),
        with_groups("reserved", &["system:monitoring"]),
        mapping("taken"),
        foreign_entry("taken"),
        on("aws-auth", json!({})),
    ];
    let run = export(&objects, &["--output", "eksctl", "--region", "eu-west-1"]);
    let admin = json!({
        "principalARN": role("path/a"), "type": "STANDARD", "kubernetesUsername": HOSTILE, "kubernetesGroups": ["no"],
        "accessPolicies": [{"policyARN": ADMIN_POLICY, "accessScope": {"type": "cluster"}}],
    });
    let expected = json!({
        "apiVersion": "eksctl.io/v1alpha5", "kind": "ClusterConfig", "metadata": {"name": "prod", "region": "eu-west-1"},
        "accessConfig": {"accessEntries": [admin, {"principalARN": role("b"), "type": "HYBRID_LINUX"}]},
    });
    assert_eq!((run.code, yaml_documents(&run.out)), (0, vec![expected]));
    assert_nothing_is_hidden(&run);
    assert_eq!(run.err.lines().count(), 6, "{run:?}");
    [&run.out, &run.err].into_iter().for_each(|said| assert_has(said, "never updates"));
    for name in ["duplicate", "expiring", "misspelt", "reserved", "taken"] {
        assert_has(&run.err, &format!("apping {name}: "));
    }
    export(&[mapping("a")], &[]).expect_error("--cluster-name");
}

#[rstest]
#[case("${file(\"x\")}", r#""$${file(\"x\")}""#)]
#[case("%{ if x }", r#""%%{ if x }""#)]
#[case("$${a} %%{b} $$ 5%", r#""\u0024$${a} \u0025%%{b} \u0024$ 5%""#)]
#[case("\\${a}\n\u{202e}", r#""\\$${a}\U0000000a\U0000202e""#)]
fn in_terraform_users_text_is_no_template(#[case] text: &str, #[case] written: &str) {
    let objects = [with_spec(mapping("a"), json!({"username": text, "groups": [text]}))];
    let out = export(&objects, &["--cluster-name", text]).out;
    assert_eq!(out.matches(written).count(), 3, "{out}");
}

#[rstest]
#[case::edited(&[with_groups("a", &["developers"])], "update a")]
#[case::deleted(&[], "revoke a")]
fn the_mapping_of_an_admin_whose_entry_was_withdrawn_can_be_changed(#[case] files: &[Value], #[case] change: &str) {
    let withdrawn = json!({"v": 1, "entries": {role("a"): {"terms": "earlier0", "cause": "denied"}}}).to_string();
    let stored = annotated(
        aws_auth(json!({"mapRoles": entry("other", "system:masters")})),
        "gitops-runtime.io/withdrawn",
        &withdrawn,
    );
    plan(&with(&[with_groups("a", ADMIN), stored], "both"), &with(files, "both")).expect(1, &[change]);
}

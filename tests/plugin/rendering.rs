//! Kustomizations, the chart's values, revisions and several clusters.

use std::os::unix::fs::{PermissionsExt, symlink};

use rstest::rstest;

use crate::harness::*;
use crate::repository::*;
use crate::run::Run;
use crate::support::rbac::binding;
use crate::support::*;

const EACH: [&str; 2] = ["--each", "clusters/*"];

fn overlay(fields: Value) -> String {
    kustomization(merged(json!({"resources": ["../../base"]}), fields))
}

fn fleet() -> Repository {
    Repository::with(&[
        ("base/kustomization.yaml", kustomization(json!({"resources": ["a.yaml", "b.yaml"]}))),
        ("base/a.yaml", yaml(&[mapping("a")])),
        ("base/b.yaml", yaml(&[mapping("b")])),
        ("clusters/dev/kustomization.yaml", overlay(json!({}))),
        ("clusters/prod/kustomization.yaml", overlay(json!({}))),
        ("clusters/test/kustomization.yaml", overlay(json!({}))),
    ])
}

/// Each cluster as `NAME STATUS`, with its outline.
fn clusters(run: &Run) -> Vec<String> {
    let line = |cluster: &Value| {
        let outline = Run { code: 0, out: cluster.to_string(), err: String::new() }.outline();
        format!("{} {} {}", text(&cluster["name"]), cluster["status"], outline.join(", ")).trim().to_owned()
    };
    items(&run.json()["clusters"]).iter().map(line).collect()
}

#[test]
fn an_overlays_patch_changes_only_its_cluster_and_git_is_left_as_it_was() {
    let fleet = fleet();
    fleet.write("clusters/prod/kustomization.yaml", overlay(json!({"patches": promoting("a")})));
    let state = || {
        [
            fleet.git(&["status", "--porcelain", "--ignored"]),
            fleet.git(&["worktree", "list"]),
            fleet.git(&["count-objects"]),
        ]
    };
    let before = state();
    let run = fleet.plan_as("json", &EACH);
    assert_eq!(
        (run.code, clusters(&run)),
        (1, ["clusters/dev 0", "clusters/prod 1 update a", "clusters/test 0"].map(String::from).into())
    );
    assert_eq!(state(), before);
    assert_eq!(fleet.plan_as("json", &[&EACH[..], &["--fail-on=new-admin"]].concat()).code, 2);
    fleet.plan(".").expect_error("--each");
}

#[test]
fn a_file_that_is_dropped_from_resources_is_deleted_in_every_cluster_which_are_shown_together() {
    let fleet = fleet();
    fleet.write("base/kustomization.yaml", kustomization(json!({"resources": ["a.yaml"]})));
    fleet.plan("base").expect(1, &["revoke b"]);
    let out = fleet.plan_as("text", &EACH).out;
    assert_eq!(out.matches("loses access").count(), 1, "{out}");
    assert_has(out, "Clusters clusters/dev, clusters/prod, clusters/test\n");
}

#[test]
fn a_mapping_that_moves_between_clusters_and_clusters_that_come_and_go_are_seen() {
    let (a, b) = (yaml(&[mapping("a")]), yaml(&[mapping("b")]));
    let fleet = Repository::with(&[("clusters/dev/a.yaml", a.clone()), ("clusters/prod/b.yaml", b.clone())]);
    fleet
        .remove("clusters/dev")
        .write("clusters/prod/a.yaml", a)
        .write("clusters/new/b.yaml", b)
        .write("clusters/bad/a.yaml", "kind: Vendor\n- x");
    let run = fleet.plan_as("json", &EACH);
    assert_eq!(
        clusters(&run),
        ["clusters/bad 2", "clusters/dev 1 revoke a", "clusters/new 1 grant b", "clusters/prod 1 grant a"]
    );
    let without = fleet.plan_as("markdown", &[&EACH[..], &["--exclude=clusters/bad"]].concat());
    assert_eq!((run.code, without.code), (2, 1));
    assert_has(without.out, "--exclude leaves out clusters/bad");
}

#[test]
fn two_folders_outside_git_are_rendered_too() {
    let folder = Folder::new();
    for (side, fields) in [("base", json!({})), ("files", json!({"patches": promoting("a")}))] {
        folder.write(&format!("{side}/base/kustomization.yaml"), kustomization(json!({"resources": ["a.yaml"]})));
        folder.write(&format!("{side}/base/a.yaml"), yaml(&[mapping("a")]));
        folder.write(&format!("{side}/clusters/prod/kustomization.yaml"), overlay(fields));
        folder.write(&format!("{side}/values.yaml"), yaml(&[with_admin("root")]));
    }
    let arguments =
        ["plan", "-o", "json", "--base=base/clusters/prod", "-f", "files/clusters/prod", "--values=files/values.yaml"];
    folder.run(&arguments).expect(1, &["update a"]);
    assert_eq!(clusters(&folder.run(&[&PLAN[..], &EACH, &["-o", "json"]].concat())), ["clusters/prod 1 update a"]);
}

#[test]
fn an_admin_in_the_values_is_seen_with_values_and_makes_a_plan_without_incomplete() {
    let fleet = Repository::with(&[("access/a.yaml", yaml(&[mapping("a")])), ("access/values.yaml", "{}".into())]);
    fleet.write("access/values.yaml", yaml(&[with_admin("root")]));
    fleet.plan_as("json", &["-f", "access", "--values=access/values.yaml"]).expect(1, &["grant root"]);
    fleet.plan("access").expect_incomplete("--values");
    fleet.write("access/values.yaml", "identity: {mapings: []}");
    fleet.plan_as("json", &["--values=access/values.yaml"]).expect_error("mapings");
}

#[test]
fn access_and_who_can_answer_for_a_revision_and_its_day() {
    let fleet = fleet();
    fleet.write("base/b.yaml", yaml(&[binding("", "b", "cluster-admin", &["Group/developers"])])).commit();
    let ask = |arguments: &[&str], revision| {
        fleet.0.run(&[arguments, &["-f", "clusters/dev", "-o", "json", "--ref", revision]].concat())
    };
    assert_eq!(["HEAD~", "HEAD"].map(|revision| ask(&["who-can", "*", "*"], revision).code), [1, 0]);
    let then = ask(&["access"], "HEAD~").json();
    assert_eq!(
        (items(&then["entries"]).len(), text(&then["commit"])),
        (2, fleet.git(&["rev-parse", "HEAD~"]).trim().into())
    );
    ask(&["access"], "none").expect_error("Git has no commit \"none\"");
    fleet.plan("nowhere").expect_error("neither side has it");
}

#[rstest]
#[case::jsonnet("a.jsonnet", "{}", "Jsonnet")]
#[case::a_template("a.yaml.j2", "kind: ClusterRoleBinding {% if a %}", "template")]
#[case::a_chart("c/templates/a.yaml", "kind: IAMIdentityMapping\n{{- end }}", "helm template")]
#[case::a_variable("a.yaml", &yaml(&[binding("${TEAM}", "b", "own", &[])]), "${TEAM}")]
#[case::an_application_set("a.yaml", &yaml(&[object("argoproj.io/v1alpha1", "ApplicationSet", "", "s", json!({"spec": {}}))]), "ApplicationSet")]
#[case::sops("a.yaml", &yaml(&[merged(aws_auth(json!({"mapRoles": "ENC[a]"})), json!({"sops": {}}))]), "encrypted")]
#[case::git_crypt("a.yaml", "\0GITCRYPT\0\u{1}", "encrypted")]
#[case::another_version("a.yaml", &yaml(&[mapping("b")]).replace("v1alpha1", "v1"), "write iamauthenticator.k8s.aws/v1alpha1")]
#[case::a_build_that_fails("k/kustomization.yaml", "resources: [none.yaml]", "none.yaml")]
#[case::a_plugin("k/kustomization.yaml", "generators: [\"apiVersion: a/v1\\nkind: Exec\"]", "plugin")]
fn what_is_not_evaluated_makes_a_plan_incomplete_only_if_it_has_changed(
    #[case] name: &str,
    #[case] content: &str,
    #[case] part: &str,
) {
    let fleet = Repository::with(&[("x/c/Chart.yaml", "name: c".into()), ("x/kept.yaml", yaml(&[mapping("a")]))]);
    fleet.write(&format!("x/{name}"), content).plan("x").expect_incomplete(part);
    assert_has(fleet.plan_as("markdown", &["-f", "x"]).out, "### Plan, incomplete");
    fleet.plan_as("json", &["-f", "x", &format!("--exclude=x/{}", name.split('/').next().unwrap())]).expect(0, &[]);

    let run = fleet.commit().write("x/README.md", "").plan_as("markdown", &["-f", "x", "--fail-on=new-access"]);
    assert!(run.code == 0 && run.err.is_empty() && run.out.lines().count() < 10, "{run:?}");
    assert_has(run.out, "Not evaluated, and no part of this change: ");
}

#[test]
fn a_large_data_file_blocks_nothing_while_it_is_unchanged() {
    let fleet = Repository::with(&[("x/data.json", format!("[{}0]", "0,".repeat(1_000_000)))]);
    fleet.write("x/a.yaml", yaml(&[mapping("a")])).plan("x").expect(1, &["grant a"]);
}

#[test]
fn a_build_that_begins_to_fail_revokes_nobody() {
    fleet().write("base/a.yaml", "- [").plan("clusters/dev").expect_incomplete("failed");
}

#[test]
fn a_remote_base_is_left_out_and_cannot_be_judged_when_it_changes() {
    let fleet = fleet();
    let with = |version: &str| {
        overlay(json!({"resources": ["../../base", format!("https://git.example/a.git?ref={version}")]}))
    };
    fleet.write("clusters/dev/kustomization.yaml", with("1")).commit();
    fleet.write("base/a.yaml", yaml(&[mapping("c")])).plan("clusters/dev").expect(1, &["grant c", "revoke a"]);
    fleet.commit().write("clusters/dev/kustomization.yaml", with("2")).plan("clusters/dev").expect_unjudged("ref=2");
    assert_eq!(fleet.plan_as("text", &["-f", "clusters/dev", "--fail-on=new-admin"]).code, 2);
}

/// The plugin's `kustomize` is a script that notes how it was run.
fn with_stand_in(fleet: &Repository, script: &str) -> Run {
    fleet.write("bin/kustomize", format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(fleet.0.path("bin/kustomize"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = fleet.0.command(&["plan", "--base-ref=HEAD", "-f", "x", "-o", "json"]);
    Run::of(
        command.env("PATH", format!("{}:/usr/bin:/bin", fleet.0.path("bin").display())).env("TOKEN", "CONFIDENTIAL"),
    )
}

#[rstest]
#[case::a_url(json!({"patches": [{"path": "http://127.0.0.1:1/a.yaml"}]}))]
#[case::in_another_case(json!({"ConfigMapGenerator": [{"name": "a", "Files": ["a=http://127.0.0.1:1/a"]}]}))]
#[case::in_a_plugin(json!({"transformers": ["apiVersion: builtin\nkind: PatchTransformer\nPath: http://127.0.0.1:1/a"]}))]
#[case::like_inline_text(json!({"patchesStrategicMerge": ["http://127.0.0.1:1/a: b#\n"], "crds": []}))]
#[case::with_a_line_end(json!({"configurations": ["http://127.0.0.1:1/a#\n"]}))]
#[case::an_absolute_path(json!({"resources": ["OUTSIDE"]}))]
#[case::a_path_that_climbs(json!({"resources": ["../../../../../../../..OUTSIDE"]}))]
#[case::a_link(json!({"resources": ["link.yaml"]}))]
#[case::an_ignored_file(json!({"resources": ["ignored.yaml"]}))]
fn what_leaves_the_repository_is_never_passed_to_a_tool(#[case] fields: Value) {
    let elsewhere = Folder::new();
    let outside = elsewhere.write("a.yaml", yaml(&[mapping("a")])).path("a.yaml");
    let fleet = Repository::with(&[(".gitignore", "ignored.yaml".into())]);
    fleet.write("x/kustomization.yaml", kustomization(fields).replace("OUTSIDE", outside.to_str().unwrap()));
    symlink(&outside, fleet.write("x/ignored.yaml", yaml(&[mapping("a")])).0.path("x/link.yaml")).unwrap();
    let trace = elsewhere.path("trace");
    with_stand_in(&fleet, &format!("echo >{}", trace.display())).expect_incomplete("x");
    assert!(!trace.exists());
    fleet.write("y/a.yaml", "");
    symlink(&outside, fleet.0.path("y/link.yaml")).unwrap();
    fleet.plan("y").expect_incomplete("leaves the repository");
}

#[test]
fn a_tool_gets_no_variables_runs_in_a_copy_and_has_a_limit_and_a_missing_one_is_named() {
    let fleet = Repository::with(&[]);
    fleet.write("x/kustomization.yaml", kustomization(json!({"resources": []})));
    let run = with_stand_in(&fleet, r#"echo >written; echo "[$TOKEN] [$(/bin/ls -A "$HOME")]" >&2; exit 1"#);
    run.expect_incomplete("kustomize failed: [] []");
    assert!(!fleet.0.path("written").exists());
    with_stand_in(&fleet, "exec /usr/bin/yes").expect_incomplete("more than the limit of 64 MiB");

    let folder = Folder::new();
    folder.write("files/kustomization.yaml", "resources: []");
    Run::of(folder.command(&PLAN).env("PATH", folder.path("base"))).expect_error("kustomize or kubectl");
}

#[rstest]
#[case("helm.sh/resource-policy", "keep")]
#[case("kustomize.toolkit.fluxcd.io/prune", "disabled")]
#[case("argocd.argoproj.io/sync-options", "ServerSideApply=true,Prune=false")]
fn an_object_that_its_tool_keeps_loses_nothing(#[case] key: &str, #[case] value: &str) {
    let run = plan(&[annotated(mapping("a"), key, value)], &[]);
    assert_has(run.expect(0, &[]).json()["notices"].to_string(), key);
}

#[test]
fn an_aws_auth_that_leaves_the_tree_is_pruned_and_a_saved_one_is_not() {
    let held = aws_auth(json!({"mapRoles": entry("a", "g")}));
    assert_has(&plan(std::slice::from_ref(&held), &[]).expect(1, &["revoke a"]).out, "prune");
    plan(&[from_a_cluster(held)], &[]).expect(0, &[]);
}

#[test]
fn old_warnings_are_a_count() {
    let odd = [with_groups("a", &["system:master"])];
    let out = Folder::of(&odd, &odd).plan_as("text").out;
    assert!(out.contains("From before this change: 1 warning.") && !out.contains("NearMiss"), "{out}");
}

/// The manual's first plan, in a repository that has only the example.
#[test]
fn the_readmes_first_plan_prints_what_it_shows() {
    let fleet = Repository(Folder::new());
    manual::clone_examples(&fleet.0.path(""));
    let block = manual::block_with("README.md", "console", "$ git apply");
    let (apply, rest) = block.strip_prefix("$ git ").unwrap().split_once("\n$ kubectl gitops ").unwrap();
    let (command, shown) = rest.split_once('\n').unwrap();
    fleet.git(&apply.split(' ').collect::<Vec<_>>());
    let run = fleet.0.run(&command.split(' ').collect::<Vec<_>>());
    assert_eq!(run.err + &run.out, shown);
}

#[test]
fn values_beside_a_kustomization_are_never_passed_over() {
    let fleet = fleet();
    fleet
        .write("clusters/prod/values.yaml", "{}")
        .commit()
        .write("clusters/prod/values.yaml", yaml(&[with_admin("root")]));
    fleet.plan("clusters/prod").expect_incomplete("--values");
    let with = |values: &str| fleet.plan_as("json", &[&EACH[..], &["--values", values]].concat());
    for values in ["values.yaml", "clusters/prod/values.yaml"] {
        assert_eq!(clusters(&with(values)), ["clusters/dev 0", "clusters/prod 1 grant root", "clusters/test 0"]);
    }
    with("value.yaml").expect_error("neither side has it");
}

#[test]
fn a_submodule_cannot_be_judged_when_its_commit_changes() {
    let fleet = Repository::with(&[(".gitmodules", String::new()), ("x/a.yaml", yaml(&[mapping("a")]))]);
    let point_at = |digit: &str| {
        fleet.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},x/theirs", digit.repeat(40))])
    };
    point_at("1");
    fleet.git(&["commit", "--quiet", "--message=test"]);
    assert_eq!(
        fleet.write("x/theirs/b.yaml", yaml(&[mapping("b")])).plan("x").expect(0, &[]).json()["unchangedInputs"],
        1
    );
    point_at("2");
    fleet.plan("x").expect_unjudged("submodule");
}

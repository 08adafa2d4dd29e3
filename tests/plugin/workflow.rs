//! The manual's job for GitHub Actions, with a stand-in for `gh`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use rstest::rstest;

use crate::harness::*;
use crate::run::{Run, plugin};
use crate::support::*;

/// Finds the comment 42 once there has been a write, and prints each write with its body.
const GH: &str = r#"#!/bin/sh
if [ "$2" = --method ]; then
  touch "$RUNNER_TEMP/commented"
  echo "$3 $4"
  cat "${6#body=@}"
elif [ -e "$RUNNER_TEMP/commented" ]; then
  echo 42
fi
"#;

fn workflow() -> String {
    let page = std::fs::read_to_string(root().join("docs/plugin.md")).unwrap();
    page.split("```yaml\n").find(|block| block.starts_with("name: plan")).unwrap().split("```").next().unwrap().into()
}

#[test]
fn it_passes_actionlint() {
    let folder = Folder::new();
    run(tool("actionlint").arg(folder.write("plan.yaml", workflow()).path("plan.yaml")));
}

#[rstest]
#[case::a_change(yaml(&[mapping("b")]), 0, "### Plan: 1 grant, 1 revocation.")]
#[case::a_refusal(yaml(&[mapping("a"), with_spec(mapping("b"), json!({"arn": "x"}))]), 1, "### Plan: 1 new refusal.")]
#[case::an_error(yaml(&[mapping("a")]) + "- [", 1, "### The plan failed")]
fn it_comments_and_fails_only_on_status_2(#[case] manifest: String, #[case] code: i32, #[case] comment: &str) {
    let folder = Folder::new();
    let shell = |script: &str| {
        let programs = Path::new(plugin().get_program()).parent().unwrap().to_owned();
        let path = format!("{}:{}:/usr/bin:/bin", folder.path("bin").display(), programs.display());
        let mut command = Command::new("bash");
        command.env_clear().env("PATH", path).env("RUNNER_TEMP", folder.path("temp")).env("NUMBER", "7");
        command.env("GITHUB_REPOSITORY", "o/r").env("MARK", "<!-- kubectl-gitops -->");
        command.env("GITHUB_STEP_SUMMARY", folder.path("summary")).current_dir(folder.path("files"));
        Run::of(command.args(["-ec", script]))
    };
    for content in [yaml(&[mapping("a")]), manifest] {
        folder.write("files/cluster/all.yaml", content);
        let commit = shell("git init; git add .; git -c user.name=a -c user.email=a@example.com commit --message=a");
        assert_eq!(commit.code, 0, "{commit:?}");
    }
    folder.write("bin/gh", GH).write("temp/.keep", "");
    std::fs::set_permissions(folder.path("bin/gh"), PermissionsExt::from_mode(0o755)).unwrap();

    let step = text(&yaml_documents(&workflow())[0]["jobs"]["plan"]["steps"][2]["run"]);
    for request in ["POST repos/o/r/issues/7/comments", "PATCH repos/o/r/issues/comments/42"] {
        let job = shell(&format!("rm -rf \"$RUNNER_TEMP/base\"; git worktree prune\n{step}"));
        assert_eq!(job.code, code, "{job:?}");
        assert_has(job.out, &format!("{request}\n<!-- kubectl-gitops -->\n{comment}"));
    }
}

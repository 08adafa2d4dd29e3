//! A Git repository in a folder of its own, whose first commit is the base. kustomize and Helm are the real ones.

use std::process::Command;

use crate::harness::*;
use crate::run::Run;
use crate::support::*;

pub const URL: &str = "https://git.example/platform/fleet.git";
pub const ADMIN: &[&str] = &["system:masters"];

pub struct Repository(pub Folder);

pub fn kustomization(fields: Value) -> String {
    yaml(&[merged(json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}), fields)])
}

/// Patches that make the mapping an admin's.
pub fn promoting(name: &str) -> Value {
    let patch = json!([{"op": "add", "path": "/spec/groups/-", "value": ADMIN[0]}]).to_string();
    json!([{"target": {"kind": "IAMIdentityMapping", "name": name}, "patch": patch}])
}

/// The chart's values with one admin.
pub fn with_admin(name: &str) -> Value {
    json!({"identity": {"mappings": [{"arn": role(name), "username": name, "groups": ADMIN}]}})
}

impl Repository {
    pub fn with(files: &[(&str, String)]) -> Self {
        let repository = Self(Folder::new());
        repository.git(&["init", "--quiet"]);
        repository.git(&["remote", "add", "origin", "git@git.example:platform/fleet"]);
        for (name, content) in files {
            repository.write(name, content);
        }
        repository.commit();
        repository
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().current_dir(self.0.path("")).args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@git.example",
        ]);
        run(git.args(arguments))
    }

    pub fn commit(&self) -> &Self {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=test"]);
        self
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        self.0.write(name, content);
        self
    }

    pub fn remove(&self, name: &str) -> &Self {
        self.git(&["rm", "--quiet", "-r", name]);
        self
    }

    /// Of the work tree, against the last commit.
    pub fn plan_as(&self, format: &str, arguments: &[&str]) -> Run {
        self.0.run(&[&["plan", "--base-ref=HEAD", "--output", format], arguments].concat())
    }

    pub fn plan(&self, path: &str) -> Run {
        self.plan_as("json", &["--filename", path])
    }
}

impl Run {
    /// It exits 2, and says why it is incomplete.
    #[track_caller]
    pub fn expect_incomplete(&self, part: &str) {
        assert_has(self.expect(2, &[]).json()["incomplete"].to_string(), part);
    }

    #[track_caller]
    pub fn expect_unjudged(&self, part: &str) {
        assert_has(self.expect(0, &[]).json()["unjudged"].to_string(), part);
    }
}

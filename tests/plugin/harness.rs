//! Runs the plugin in a folder of its own, where it can find no cluster.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::run::{Run, plugin};
use crate::support::*;

pub const PLAN: [&str; 5] = ["plan", "--base", "base", "--filename", "files"];

pub struct Folder(TempDir);

pub fn yaml(objects: &[Value]) -> String {
    let documents: Vec<_> = objects.iter().map(|object| serde_saphyr::to_string(object).unwrap()).collect();
    documents.join("---\n")
}

impl Folder {
    /// With the empty folders `base` and `files`.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        ["base", "files"].into_iter().for_each(|name| std::fs::create_dir(folder.path(name)).unwrap());
        folder
    }

    pub fn of(base: &[Value], files: &[Value]) -> Self {
        let folder = Self::new();
        folder.write("base/all.yaml", yaml(base)).write("files/all.yaml", yaml(files));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = plugin();
        command.current_dir(&self.0).env("HOME", self.0.path()).args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    pub fn pipe(&self, input: &str, arguments: &[&str]) -> Run {
        let mut command = self.command(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // It may fail before it has read any.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        child.wait_with_output().unwrap().into()
    }

    pub fn plan_as(&self, format: &str) -> Run {
        self.run(&[&PLAN[..], &["--output", format]].concat())
    }

    pub fn plan(&self) -> Run {
        self.plan_as("json")
    }
}

pub fn plan(base: &[Value], files: &[Value]) -> Run {
    Folder::of(base, files).plan()
}

pub fn with_groups(name: &str, groups: &[&str]) -> Value {
    with_spec(mapping(name), json!({"groups": groups}))
}

pub fn renamed(object: Value, name: &str) -> Value {
    merged(object, json!({"metadata": {"name": name}}))
}

/// The operator's Deployment, as the chart renders it.
pub fn operator(values: Value) -> Value {
    helm::of_kind(&helm::render(values), "Deployment")[0].clone()
}

/// An item of `mapRoles`.
pub fn entry(name: &str, groups: &str) -> String {
    format!("- rolearn: {}\n  username: {name}\n  groups: [{groups}]\n", role(name))
}

/// As if it had been saved from a cluster.
pub fn from_a_cluster(object: Value) -> Value {
    merged(object, json!({"metadata": {"uid": "1"}}))
}

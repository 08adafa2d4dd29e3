//! `kubectl gitops` against a real API server, and beside the real operator.

mod backend;
mod connecting;
mod like_kubectl;
mod live;
#[path = "../../plugin/run.rs"]
pub mod run;
mod seeded;

use std::path::PathBuf;
use std::process::Command;

use run::{Run, plugin};

use crate::support::*;

/// As the cluster's admin.
pub fn command(cluster: &Cluster, arguments: &[&str]) -> Command {
    let mut command = plugin();
    command.env("KUBECONFIG", &cluster.kubeconfig).args(arguments);
    command
}

fn manifests(cluster: &Cluster, objects: &[Value]) -> PathBuf {
    cluster.write("files.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}))
}

pub fn plan(cluster: &Cluster, objects: &[Value], options: &[&str]) -> Run {
    Run::of(command(cluster, &["plan", "--output=json", "--filename"]).arg(manifests(cluster, objects)).args(options))
}

fn apply(cluster: &Cluster, objects: &[Value]) -> Result<String, String> {
    attempt(cluster.kubectl(&["apply", "--filename"]).arg(manifests(cluster, objects)))
}

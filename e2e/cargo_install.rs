//! Both binaries install without the checkout: the plugin plans, and the operator reconciles.

use std::path::{Path, PathBuf};
use std::process::Command;

use rstest::rstest;

use crate::support::*;

fn cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    // Build scripts watch what Cargo sets for a test, and would all run again.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        command.env_remove(name);
    }
    command.current_dir(root()).args(arguments).arg("--locked");
    command
}

/// Always in the same place, and left alone if it is the same as in the last run, so that the compiler can reuse its work.
fn unpacked_crate() -> PathBuf {
    let name = concat!("gitops-operator-", env!("CARGO_PKG_VERSION"));
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("unpacked");
    run(cargo(&["package", "--no-verify", "--allow-dirty"]).arg("--target-dir").arg(&folder));
    let (packed, unpacked_from) = (folder.join(format!("package/{name}.crate")), folder.join("unpacked.crate"));
    if std::fs::read(&unpacked_from).ok() != Some(std::fs::read(&packed).unwrap()) {
        run(Command::new("rm").arg("-rf").arg(&unpacked_from).arg(folder.join(name)));
        // The files in a crate have a fixed date, from which Cargo could not tell that they have changed.
        run(Command::new("tar").current_dir(&folder).args(["--touch", "-xzf"]).arg(&packed));
        std::fs::copy(packed, unpacked_from).unwrap();
    }
    folder.join(name)
}

#[rstest]
fn from(#[values("git", "package")] origin: &str) {
    let (folder, target) = (tempfile::tempdir().unwrap(), root().join("target"));
    // The debug profile and our own target folder spare a second build of every dependency.
    let mut install = cargo(&["install", "--debug"]);
    install.arg("--root").arg(folder.path()).arg("--target-dir").arg(&target);
    if origin == "git" {
        install.arg(format!("--git=file://{}", root().display()));
    } else {
        // With the same settings, the two builds would have the same files, and each would undo the other.
        install.arg("--config=profile.dev.package.gitops-operator.codegen-units=255");
        install.arg("--path").arg(unpacked_crate());
    }
    run(&mut install);

    let mut plugin = Command::new(folder.path().join("bin/kubectl-gitops"));
    plugin.current_dir(root().join("examples/plan")).args(["plan", "--base", "main", "--filename", "main"]);
    assert_has(run(&mut plugin), "Plan: no change.");

    let cluster = Cluster::start();
    let mut launch = cluster.install(only(&["Compliance"])).launch();
    launch.program = folder.path().join("bin/gitops-operator");
    let _operator = launch.start();
    cluster.reaches(&cluster.create(vendor("a")), "True Reconciled");
}

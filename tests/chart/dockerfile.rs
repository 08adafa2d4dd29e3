//! The Dockerfile's compiling stage, as far as it can be checked with no registry.

use std::process::Command;

use crate::support::*;

#[test]
fn cargo_accepts_the_files_that_are_copied() {
    let (dockerfile, stage) =
        (std::fs::read_to_string(root().join("Dockerfile")).unwrap(), tempfile::tempdir().unwrap());
    for copy in dockerfile.lines().filter_map(|line| line.strip_prefix("COPY ")).filter(|copy| !copy.starts_with("--"))
    {
        let (sources, destination) = copy.rsplit_once(' ').unwrap();
        if destination.ends_with('/') {
            std::fs::create_dir_all(stage.path().join(destination)).unwrap();
        }
        run(Command::new("cp")
            .current_dir(root())
            .arg("-R")
            .args(sources.split(' '))
            .arg(stage.path().join(destination)));
    }
    // Only a build looks for each target's file, so this builds one small dependency.
    run(Command::new(env!("CARGO")).current_dir(&stage).args(["check", "--locked", "--package=fastrand"]));
    assert!(stage.path().join("src/main.rs").exists());
}

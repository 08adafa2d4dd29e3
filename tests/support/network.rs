//! Runs a test again in a network namespace of its own, where it may change what it must not on the machine.

use std::io::Write;
use std::process::Command;

use super::*;

const MARK: &str = "PRIVATE_NETWORK";

/// Takes a command as further arguments, and runs it as root of a new network that has only loopback.
fn unshare() -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"]).env(MARK, "1");
    command
}

fn is_inside() -> bool {
    std::env::var_os(MARK).is_some()
}

fn is_available() -> bool {
    unshare().arg("true").output().is_ok_and(|output| output.status.success())
}

fn run_this_test_inside() {
    // The tools cannot be downloaded from in there.
    tool("helm");
    server_tool("kube-apiserver");
    let test = std::thread::current().name().unwrap().to_owned();
    assert_has(run(unshare().arg(std::env::current_exe().unwrap()).args(["--exact", &test])), "1 passed");
}

/// For a test that is better off in a private network. Says whether it has now run there, so that the caller is done.
pub fn ran_in_private_network() -> bool {
    if is_inside() {
        return false;
    }
    if !is_available() {
        eprintln!("no network namespace is available, so this test runs in the machine's network");
        return false;
    }
    run_this_test_inside();
    true
}

/// For a test that must run nowhere else. Where the machine allows no namespace, that fails in CI, and is
/// reported anywhere else.
pub fn only_in_private_network(test: impl FnOnce()) {
    if is_inside() {
        return test();
    }
    if is_available() {
        return run_this_test_inside();
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let complaint = format!("{name} needs iproute2, and the right to run unshare --map-root-user --net");
    assert!(std::env::var_os("CI").is_none(), "{complaint}");
    // Not eprintln, whose output is hidden when a test passes.
    std::io::stderr().write_all(format!("NOT RUN: {complaint}\n").as_bytes()).unwrap();
}

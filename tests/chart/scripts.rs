//! The scripts in `ci/`, in a copy of the checkout, with stand-ins for the programs that would change the machine.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use rstest::rstest;
use tempfile::TempDir;

use crate::support::helm::*;
use crate::support::*;

/// Keeps the Dockerfile that it was given, and makes up an image of the platform that was asked for.
const DOCKER: &str = r#"
[ "$1" != image ] || cat built.architecture
[ "$1" = build ] || exit 0
echo "${3#linux/}" >built.architecture
echo sha256:0123456789abcdef >"$5"
cp "$6/Dockerfile" built.Dockerfile"#;

const CARGO: &str = r#"mkdir -p "target/$5/release" && touch "target/$5/release/gitops-operator""#;
const RUSTC: &str = r#"if [ "$2" = host-tuple ]; then echo native; else echo "$PWD/ci"; fi"#;

pub struct Machine {
    folder: TempDir,
}

impl Machine {
    pub fn new(system: &str, processor: &str) -> Self {
        let machine = Self { folder: tempfile::tempdir().unwrap() };
        run(Command::new("cp")
            .current_dir(root())
            .args(["-R", "ci", "charts", "Dockerfile"])
            .arg(machine.folder.path()));
        std::fs::create_dir(machine.folder.path().join("bin")).unwrap();
        machine.is(system, processor);
        machine.stand_in("docker", DOCKER);
        machine.stand_in("cargo", CARGO);
        machine.stand_in("rustc", RUSTC);
        machine.stand_in("dpkg-query", "echo installed");
        machine.stand_in("sudo", r#"exec "$@""#);
        let helm = tool("helm").get_program().display().to_string();
        machine.stand_in("micromamba", &format!(r#"mkdir -p "$5/bin" && ln -s '{helm}' "$5/bin/helm""#));
        for name in ["apt-get", "podman", "aarch64-linux-gnu-gcc", "x86_64-linux-gnu-gcc"] {
            machine.stand_in(name, "");
        }
        machine
    }

    pub fn is(&self, system: &str, processor: &str) {
        self.stand_in("uname", &format!(r#"if [ "$1" = -s ]; then echo {system}; else echo {processor}; fi"#));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// It notes its arguments, and then runs `script`.
    pub fn stand_in(&self, name: &str, script: &str) {
        let path = self.folder.path().join("bin").join(name);
        // Written by another process: a file that this one has open may be inherited, and is then too busy to run.
        let program = format!("#!/bin/sh\necho \"$*\" >>\"$0.calls\"\n{script}\n");
        run(Command::new("sh").args(["-c", r#"printf %s "$1" >"$0""#]).arg(&path).arg(program));
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Runs a line of shell in the copy, with no variable of ours.
    pub fn shell(&self, line: &str) -> Result<String, String> {
        let path = format!("{}/bin:{}", self.folder.path().display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.env_clear().env("PATH", path).env("HOME", self.folder.path());
        attempt(shell.current_dir(&self.folder).args(["-c", line]))
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap_or_default()
    }

    pub fn calls(&self, name: &str) -> String {
        self.read(&format!("bin/{name}.calls"))
    }
}

#[rstest]
#[case::nobody_there("ci/image", false)]
#[case::just_enter("echo | ci/image", false)]
#[case::no("echo n | ci/image", false)]
#[case::yes("echo y | ci/image", true)]
#[case::spelled_out("printf 'Yes\\r\\n' | ci/image", true)]
#[case::flag("ci/image --yes", true)]
#[case::flag_after_a_name("ci/package r.example/o --yes", true)]
#[case::in_ci("CI=true ci/image", true)]
fn debian_packages_are_installed_only_with_consent(#[case] line: &str, #[case] installs: bool) {
    let machine = Machine::new("Linux", "x86_64");
    machine.stand_in("dpkg-query", r#"[ "$3" != gcc-aarch64-linux-gnu ] && echo installed"#);
    let result = machine.shell(&format!("export ARCH=arm64; {line}"));
    let install = "install -yq --no-install-recommends gcc-aarch64-linux-gnu\n";
    if installs {
        result.unwrap();
        assert_eq!(machine.calls("apt-get"), format!("update -q\n{install}"));
        assert!(!machine.calls("docker").contains("--yes"));
    } else {
        let said = result.unwrap_err();
        assert_has(&said, &format!("apt-get {install}"));
        assert_has(&said, "pass --yes");
        assert_eq!(machine.calls("apt-get") + &machine.calls("cargo"), "");
    }
}

#[rstest]
#[case("x86_64", "", "native", "linux/amd64")]
#[case("aarch64", "", "native", "linux/arm64")]
#[case("x86_64", "arm64", "aarch64-unknown-linux-gnu", "linux/arm64")]
#[case("aarch64", "linux/AMD64", "x86_64-unknown-linux-gnu", "linux/amd64")]
fn the_binary_and_the_image_are_for_the_same_architecture(
    #[case] processor: &str,
    #[case] arch: &str,
    #[case] target: &str,
    #[case] platform: &str,
) {
    let machine = Machine::new("Linux", processor);
    assert_eq!(machine.shell(&format!("ARCH={arch} ci/image")).unwrap(), "localhost/gitops-operator:0123456789ab\n");
    assert_has(machine.calls("cargo"), &format!("--target {target} "));
    assert_has(machine.calls("docker"), &format!("build --platform {platform} "));
}

#[test]
fn another_architecture_is_refused_before_anything_is_built() {
    let machine = Machine::new("Linux", "x86_64");
    assert_has(machine.shell("ARCH=s390x ci/image").unwrap_err(), "set ARCH to amd64 or arm64");
    assert_eq!(machine.calls("cargo") + &machine.calls("docker"), "");
}

#[test]
fn an_image_that_the_engine_marked_for_another_architecture_gets_no_name() {
    let machine = Machine::new("Linux", "x86_64");
    machine.stand_in("docker", &DOCKER.replace("${3#linux/}", "amd64"));
    assert_has(machine.shell("ARCH=arm64 ci/image").unwrap_err(), "marked the image as amd64");
    assert!(!machine.calls("docker").contains("tag "));
}

/// Without BuildKit, Docker runs every stage, and knows no option of COPY or RUN but `--from`.
#[rstest]
#[case("Linux", &["FROM scratch"])]
#[case("Darwin", &["FROM docker.io/library/rust:1.95-bookworm AS compiled", "FROM scratch"])]
fn the_image_needs_no_buildkit_and_a_mac_compiles_in_a_container(#[case] system: &str, #[case] stages: &[&str]) {
    let machine = Machine::new(system, "arm64");
    machine.shell("ci/image").unwrap();
    let dockerfile = machine.read("built.Dockerfile");
    assert_eq!(dockerfile.lines().filter(|line| line.starts_with("FROM")).collect::<Vec<_>>(), stages);
    let plain = dockerfile.replace("COPY --from=compiled", "COPY");
    assert!(["COPY --", "RUN --", "<<", "# syntax"].iter().all(|newer| !plain.contains(newer)), "{dockerfile}");
    assert_eq!(machine.calls("cargo").is_empty(), system == "Darwin");
    assert_has(machine.calls("docker"), "build --platform linux/arm64 ");
}

#[rstest]
fn a_mac_is_told_at_once_what_needs_linux(#[values("ci/test", "ci/bench", "ci/binary", "ci/tools")] script: &str) {
    let machine = Machine::new("Darwin", "arm64");
    // Its bash has no associative arrays.
    let old_bash = r#"echo 'declare() { echo "declare: invalid option" >&2; return 2; }' >old && export BASH_ENV=old"#;
    assert_has(machine.shell(&format!("{old_bash} && {script}")).unwrap_err(), "in a Linux virtual machine");
    assert_eq!(machine.calls("cargo") + &machine.calls("micromamba"), "");
}

#[test]
fn a_mac_with_no_engine_is_told_before_anything_is_fetched() {
    let machine = Machine::new("Darwin", "arm64");
    ["docker", "podman"].into_iter().for_each(|name| machine.stand_in(name, "exit 1"));
    assert_has(machine.shell("ci/demo").unwrap_err(), "start Docker");
    assert_eq!(machine.calls("micromamba"), "");
}

#[test]
fn packaging_fetches_only_helm_and_the_chart_defaults_to_the_image() {
    let machine = Machine::new("Linux", "x86_64");
    machine.shell("ci/package registry.example:5000/team/operator").unwrap();
    let fetched = machine.calls("micromamba");
    let packages: Vec<_> = fetched.split_whitespace().filter_map(|word| Some(word.split_once('=')?.0)).collect();
    assert_eq!(packages, ["kubernetes-helm"]);

    let version = env!("CARGO_PKG_VERSION");
    let image = format!("registry.example:5000/team/operator:{version}");
    assert_has(machine.calls("docker"), &format!("tag 0123456789abcdef {image}\n"));
    let archive = machine.folder.path().join(format!("dist/gitops-runtime-{version}.tgz"));
    for values in [json!({}), json!({"image": null})] {
        let objects = yaml_documents(&with_values(tool("helm").arg("template").arg(&archive), &values).unwrap());
        assert_eq!(container(of_kind(&objects, "Deployment")[0])["image"], image);
    }
}

#[test]
fn without_the_history_the_upgrade_test_fails_and_says_how_to_get_it() {
    let machine = Machine::new("Linux", "x86_64");
    assert_has(machine.shell("git init --quiet && ci/released").unwrap_err(), "git fetch --unshallow");
}

#[test]
fn a_cluster_that_cannot_be_created_ends_the_tests_early_and_its_error_is_repeated_last() {
    let machine = Machine::new("Linux", "x86_64");
    machine.stand_in("cargo", "");
    machine.stand_in("tools", "");
    machine.stand_in("released", "");
    machine.stand_in("binary", "seq 200");
    machine.stand_in("cluster", r#"[ "$1" != up ] || { echo the node did not boot; exit 1; }"#);
    let line = "cp bin/tools bin/released bin/binary bin/cluster ci && ci/test cluster e2e >&2";
    let said = machine.shell(line).unwrap_err();
    let (_, summary) = said.rsplit_once("==> The stages that passed").unwrap();
    assert_has(summary, "[kind] the node did not boot");
    assert_eq!(machine.calls("cargo"), "test --locked --no-run --test cluster --test e2e\n");
}

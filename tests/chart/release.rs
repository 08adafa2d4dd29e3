//! `ci/release/`, with the real cosign, syft, crane, Helm and krew, a registry on loopback, and a key in place of GitHub.

use crate::scripts::Machine;
use crate::support::helm::*;
use crate::support::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const COMMIT: &str = "1111111111111111111111111111111111111111";
/// In place of a build, a plugin that says what it was built for.
const CARGO: &str = r#"mkdir -p target/native/release && cd target/native/release
printf '#!/bin/sh\necho "%s" VERSION\n' "$(uname -s) $(uname -m)" >kubectl-gitops && chmod +x kubectl-gitops"#;
/// An image with no layer, as `docker save` writes one.
const IMAGE: &str = r#"for arch in amd64 arm64; do
  echo '{"architecture": "'$arch'", "os": "linux", "rootfs": {"type": "layers", "diff_ids": []}}' >config.json
  echo '[{"Config": "config.json", "RepoTags": ["built:latest"], "Layers": []}]' >manifest.json
  tar -cf "dist/built/gitops-operator_VERSION_$arch.tar" config.json manifest.json
done"#;

struct Release {
    machine: Machine,
    registry: String,
    /// Nothing listens there, so no tool can reach Sigstore or anyone else.
    proxy: String,
}

impl Release {
    fn built() -> Self {
        let machine = Machine::new("Linux", "x86_64");
        machine.stand_in("cargo", &CARGO.replace("VERSION", VERSION));
        for system in ["Darwin", "Linux"] {
            for processor in ["arm64", "x86_64"] {
                machine.is(system, processor);
                machine.shell("ci/release/plugin").unwrap();
            }
        }
        machine.shell(&IMAGE.replace("VERSION", VERSION)).unwrap();
        tool_from("release", "cosign");
        let ours = root().display();
        machine
            .shell(&format!("mkdir .tools && ln -s '{ours}'/.tools/release* .tools && cp '{ours}/Cargo.lock' ."))
            .unwrap();
        let [registry, proxy] = [free_port(), free_port()].map(|port| format!("127.0.0.1:{port}"));
        Self { machine, registry: format!("{registry}/org/repo"), proxy }
    }

    fn shell(&self, script: &str) -> Result<String, String> {
        let variables = format!(
            "export PATH=$PWD/.tools/release/bin:$PATH HTTPS_PROXY={0} HTTP_PROXY={0} COSIGN_PASSWORD= \
             GITHUB_SERVER_URL=https://git.example GITHUB_REPOSITORY=org/repo GITHUB_REF=refs/tags/v{VERSION} \
             GITHUB_REF_NAME=v{VERSION} GITHUB_SHA={COMMIT} GITHUB_RUN_ID=7 GITHUB_RUN_ATTEMPT=1 GITHUB_WORKFLOW_REF=release",
            self.proxy
        );
        std::fs::write(
            self.machine.path("script"),
            format!("{variables}\n{}", script.replace("REGISTRY/", &format!("{}/", self.registry))),
        )
        .unwrap();
        self.machine.shell("bash -e -o pipefail script")
    }

    fn assemble(&self) {
        self.shell(&format!("ci/release/assemble {}", self.registry)).unwrap();
    }

    fn serve(&self) -> Process {
        let address = self.registry.split('/').next().unwrap();
        let mut crane = tool_from("release", "crane");
        let registry =
            Process::spawn(crane.args(["registry", "serve", "--address", address]), self.machine.path("registry.log"));
        until("the registry", || std::net::TcpStream::connect(address).is_ok());
        registry
    }

    /// The manual's commands, with a key as the signer.
    fn verify(&self, key: &str) -> Result<String, String> {
        let commands = manual::block_with("docs/installing.md", "sh", "cosign verify-blob");
        self.shell(&format!("signer=(--key $PWD/{key}.pub --insecure-ignore-tlog)\ncd dist/release\n{commands}"))
    }
}

#[test]
fn a_release_passes_the_manuals_checks_and_nothing_else_does() {
    let release = Release::built();
    let _registry = release.serve();
    release.assemble();
    release.shell("for name in ours theirs; do cosign generate-key-pair --output-key-prefix $name; done").unwrap();
    let with_a_key = "--key ours.key --use-signing-config=false --tlog-upload=false";
    release.shell(&format!("ci/release/publish {} {with_a_key}", release.registry)).unwrap();

    release.verify("ours").unwrap();
    let attested = |kind: &str| {
        let verify = format!(
            "cosign verify-attestation --key ours.pub --insecure-ignore-tlog --type {kind} REGISTRY/gitops-operator:{VERSION}"
        );
        release.shell(&format!("{verify} | jq '.payload | @base64d | fromjson | .predicate'")).unwrap()
    };
    let provenance: Value = serde_json::from_str(&attested("slsaprovenance1")).unwrap();
    assert_eq!(provenance["buildDefinition"]["resolvedDependencies"][0]["digest"]["gitCommit"], COMMIT);
    assert_has(attested("spdxjson"), "pkg:cargo/rustls@");
    let platforms =
        format!("crane manifest REGISTRY/gitops-operator:{VERSION} | jq -r '.manifests[].platform.architecture'");
    assert_eq!(release.shell(&platforms).unwrap(), "amd64\narm64\n");
    let chart = release.shell(&format!("helm template --plain-http oci://REGISTRY/charts/gitops-runtime --version {VERSION} 2>/dev/null | sed -n '/^---/,$p'"));
    let objects = yaml_documents(&chart.unwrap());
    assert_eq!(
        container(of_kind(&objects, "Deployment")[0])["image"],
        format!("{}/gitops-operator:{VERSION}", release.registry)
    );

    assert_has(release.verify("theirs").unwrap_err(), "signature");
    let tampered = [
        ("echo >>checksums.txt".to_owned(), "signature"),
        ("echo >>gitops.yaml".into(), "FAILED"),
        (format!("echo >>kubectl-gitops_{VERSION}_linux_amd64.tar.gz"), "FAILED"),
        (
            format!(
                "crane mutate --label a=b REGISTRY/gitops-operator:{VERSION}-amd64 --tag REGISTRY/gitops-operator:{VERSION}"
            ),
            "no signatures",
        ),
    ];
    release.shell("cp -R dist/release whole").unwrap();
    for (change, complaint) in tampered {
        release.shell(&format!("cp whole/* dist/release && cd dist/release && {change}")).unwrap();
        assert_has(release.verify("ours").unwrap_err(), complaint);
    }
}

#[test]
fn krew_installs_each_platforms_plugin_from_the_manifest() {
    let release = Release::built();
    release.assemble();
    let manifest = yaml_documents(&release.machine.read("dist/release/gitops.yaml")).remove(0);
    let mut installed = Vec::new();
    for (number, platform) in items(&manifest["spec"]["platforms"]).iter().enumerate() {
        let uri = text(&platform["uri"]);
        let archive = uri.strip_prefix(&format!("https://git.example/org/repo/releases/download/v{VERSION}/")).unwrap();
        let [system, arch] = ["os", "arch"].map(|label| text(&platform["selector"]["matchLabels"][label]));
        let script = format!(
            "export KREW_ROOT=$PWD/krew-{number} KREW_OS={system} KREW_ARCH={arch} KREW_NO_UPGRADE_CHECK=1
            kubectl-krew install --manifest dist/release/gitops.yaml --archive dist/release/{archive} >&2
            $KREW_ROOT/bin/kubectl-gitops"
        );
        installed.push(format!("{system}/{arch}: {}", release.shell(&script).unwrap().replace(VERSION, "").trim()));
    }
    let expected = [
        "linux/amd64: Linux x86_64",
        "linux/arm64: Linux arm64",
        "darwin/amd64: Darwin x86_64",
        "darwin/arm64: Darwin arm64",
    ];
    assert_eq!(installed, expected);
}

#[test]
fn a_release_with_a_wrong_version_or_a_missing_platform_is_refused() {
    let release = Release::built();
    assert_has(
        release.shell("GITHUB_REF_NAME=v9 ci/release/assemble r.example/o").unwrap_err(),
        "not the chart's version",
    );
    assert_has(
        release.shell("rm dist/built/*darwin_arm64*; ci/release/assemble r.example/o").unwrap_err(),
        "darwin_arm64",
    );
    release.machine.stand_in("cargo", &CARGO.replace("VERSION", "9"));
    assert_has(release.shell("ci/release/plugin").unwrap_err(), "Cargo.toml does not have");
}

#[test]
fn the_image_is_saved_under_the_name_that_is_pushed_and_must_start() {
    let machine = Machine::new("Linux", "aarch64");
    machine.shell("ci/release/image").unwrap();
    assert_has(machine.calls("docker"), &format!("save --output dist/built/gitops-operator_{VERSION}_arm64.tar "));
    assert!(machine.calls("docker").ends_with(" --version\n"));
}

//! A static binary cannot load the C library's resolver modules, and the image has no other file.

use std::net::UdpSocket;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::*;
use rstest::rstest;

use crate::support::helm::*;
use crate::support::network::only_in_private_network;
use crate::support::pki::Authority;
use crate::support::*;

const FULL_NAME: &str = "api.milo.svc.cluster.test";
const RESOLV_CONF: &str = "search svc.cluster.test\nnameserver 127.0.0.1\noptions ndots:5\n";

fn static_binary() -> PathBuf {
    let target = format!("../{}-unknown-linux-gnu", std::env::consts::ARCH);
    let binary = Path::new(env!("CARGO_TARGET_TMPDIR")).join(target).join("release/gitops-operator");
    assert!(binary.exists(), "the static binary is missing: run these tests with ci/test e2e");
    binary
}

/// The limits on memory in the cluster tests count on this.
#[test]
fn the_static_binary_is_under_12_mib() {
    let bytes = static_binary().metadata().unwrap().len();
    assert!(bytes < 12 << 20, "{bytes} bytes");
}

/// The reply to a DNS query: 127.0.0.1 for [`FULL_NAME`], which has no other record, and no such name for the rest.
fn dns_reply(query: &[u8]) -> Vec<u8> {
    const HEADER: usize = 12;
    let name_length = query[HEADER..].iter().position(|byte| *byte == 0).unwrap();
    let question = &query[HEADER..HEADER + name_length + 5];
    let ours: Vec<u8> =
        FULL_NAME.split('.').flat_map(|label| [&[label.len() as u8], label.as_bytes()].concat()).collect();
    let is_known = question[..name_length] == ours;
    let has_address = is_known && question[name_length + 1..name_length + 3] == [0, 1];
    let code = if is_known { 0 } else { 3 };
    let header = [query[0], query[1], 0x81, 0x80 | code, 0, 1, 0, has_address.into(), 0, 0, 0, 0];
    let address: &[u8] = if has_address { &[0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 30, 0, 4, 127, 0, 0, 1] } else { &[] };
    [&header, question, address].concat()
}

/// Until the process ends, which runs only this test.
fn serve_dns() {
    let socket = UdpSocket::bind("127.0.0.1:53").unwrap();
    std::thread::spawn(move || {
        let mut query = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut query) {
            socket.send_to(&dns_reply(&query[..length]), client).unwrap();
        }
    });
}

/// A cluster, and the `cluster` of a kubeconfig that names it `host`.
fn cluster_named(host: &str, folder: &Path) -> (Cluster, Value) {
    let authority = Authority::new();
    let pair = authority.issue(host, 3600);
    let file = folder.join("named.pem");
    std::fs::write(&file, pair.certificate + &pair.key).unwrap();
    let cluster = Cluster::start_with(&[&format!("--tls-sni-cert-key={0},{0}", file.display())]);
    let server = format!("https://{host}:{}", cluster.port);
    (cluster, json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(authority.pem())}))
}

#[rstest]
#[case::by_dns_with_a_search_domain("api.milo")]
#[case::by_a_host_alias("alias.test")]
fn the_static_binary_finds_a_server_by_its_host_name(#[case] host: &str) {
    only_in_private_network(|| {
        serve_dns();
        let pod = tempfile::tempdir().unwrap();
        let (cluster, address) = cluster_named(host, pod.path());
        cluster.install(only(&["Compliance"]));

        // The image, and the two files that the kubelet adds.
        std::fs::copy(static_binary(), pod.path().join("gitops-operator")).unwrap();
        std::fs::create_dir(pod.path().join("etc")).unwrap();
        std::fs::write(pod.path().join("etc/resolv.conf"), RESOLV_CONF).unwrap();
        std::fs::write(pod.path().join("etc/hosts"), "127.0.0.1 localhost alias.test\n").unwrap();
        let config = kubeconfig(address, cluster.token(RELEASE), NAMESPACE);
        std::fs::write(pod.path().join("kubeconfig"), config.to_string()).unwrap();

        let mut command = Command::new("unshare");
        command.env_clear().arg("--root").arg(pod.path()).args(["/gitops-operator", "--kubeconfig=/kubeconfig"]);
        command.arg("--feature-gates=GitSources=false,IdentityMappings=false");
        let _operator = Process::spawn(&mut command, cluster.file("operator.log"));
        cluster.reaches(&cluster.create(vendor("a")), "True Reconciled");
    });
}

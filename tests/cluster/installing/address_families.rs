//! `:PORT` on nodes with unusual settings for IPv6.

use std::net::TcpStream;
use std::process::Command;

use rstest::rstest;

use crate::support::helm::*;
use crate::support::network::only_in_private_network;
use crate::support::*;

#[rstest]
#[case::ipv6_sockets_take_no_ipv4("bindv6only", &["127.0.0.1", "::1"])]
#[case::no_ipv6("conf/all/disable_ipv6", &["127.0.0.1"])]
fn every_port_answers_on_each_family_that_the_node_has(#[case] setting: &str, #[case] hosts: &[&str]) {
    only_in_private_network(|| {
        std::fs::write(format!("/proc/sys/net/ipv6/{setting}"), "1").unwrap();
        let objects = render(json!({"metrics": {"enabled": true}, "operator": {"debug": true}}));
        let deployment = of_kind(&objects, "Deployment")[0];
        // The ports open whether or not the API server answers.
        let folder = tempfile::tempdir().unwrap();
        let config = kubeconfig(json!({"server": "http://127.0.0.1:1"}), json!({}), NAMESPACE);
        std::fs::write(folder.path().join("kubeconfig"), config.to_string()).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_gitops-operator"));
        command.env_clear().env("KUBECONFIG", folder.path().join("kubeconfig")).args(arguments(deployment));
        let mut operator = Process::spawn(&mut command, folder.path().join("operator.log"));

        let ports = items(&container(deployment)["ports"]);
        assert_eq!(ports.len(), 3);
        for port in ports.iter().map(|port| port["containerPort"].as_u64().unwrap() as u16) {
            for host in hosts {
                until(&format!("port {port} of {host}"), || {
                    assert_eq!(operator.exited(), None);
                    TcpStream::connect((*host, port)).is_ok()
                });
            }
        }
    });
}

//! Milo as a second control plane: a second real API server.

use std::path::{Path, PathBuf};

use base64::prelude::*;

use crate::support::helm::{NAMESPACE, RELEASE, milo_manifests};
use crate::support::pki::{Authority, Pair};
use crate::support::*;

/// Like a default Milo, it serves only core/v1 Events.
fn milo() -> Cluster {
    let milo = Cluster::start_with(&["--runtime-config=events.k8s.io/v1=false"]);
    milo.namespace("milo-system");
    milo.apply(&milo_manifests(), &["--server-side"]);
    milo
}

pub fn inline(pair: &Pair) -> Value {
    json!({"client-certificate-data": BASE64_STANDARD.encode(&pair.certificate), "client-key-data": BASE64_STANDARD.encode(&pair.key)})
}

fn credentials(milo: &Cluster, user: &str, namespace: &str) -> PathBuf {
    milo.write("milo.kubeconfig", kubeconfig(milo.address(), inline(&milo.authority.issue(user, 3600)), namespace))
}

fn values(kubeconfig: &Path) -> Value {
    merged(
        merged(only(&["Compliance", "IdentityMappings"]), quick_leases()),
        json!({"milo": {"kubeconfigPath": kubeconfig}}),
    )
}

fn disclose(milo: &Cluster, name: &str) {
    milo.reaches(&milo.create(vendor(name)), "True Reconciled");
}

fn map(host: &Cluster, name: &str) {
    host.reaches(&host.create(mapping(name)), "True Mapped");
}

#[test]
fn two_hosts_share_milos_lease_and_each_keeps_its_own() {
    let (milo, hosts) = (milo(), [Cluster::start(), Cluster::start()]);
    let by_value = merged(
        values(&credentials(&milo, MILO_USER, "default")),
        json!({"leaderElection": {"namespace": "milo-system"}}),
    );
    let for_another = json!({"milo": {"manifestsForUser": "another"}, "leaderElection": {"namespace": "milo-system"}});
    milo.apply(&helm::template(&for_another).unwrap(), &["--server-side"]);
    let first = hosts[0].operate(by_value);
    disclose(&milo, "a");
    assert_has(text(&eventually("an Event", || milo.events("Disclosed").pop())["message"]), "Example Mail");
    let second = hosts[1].operate(values(&credentials(&milo, "another", "milo-system")));
    for (host, operator) in hosts.iter().zip([&first, &second]) {
        map(host, "dev");
        assert_eq!(host.lease_holder(NAMESPACE, RELEASE), operator.identity());
        assert!(!host.exists(VENDORS) && !json!(host.audit()).to_string().contains("miloapis"));
    }
    disclose(&milo, "b");
    assert_eq!(milo.lease_holder("milo-system", MILO_LEASE), first.identity());
    assert!(milo.writes_of(&second).is_empty());
    first.stop();
    disclose(&milo, "c");
    assert_eq!(milo.lease_holder("milo-system", MILO_LEASE), second.identity());
}

#[test]
fn a_wrong_configuration_exits_with_one_message_and_releases_the_hosts_lease() {
    let (milo, host) = (milo(), Cluster::start());
    let fix = "leaderElection.namespace (--leader-election-namespace)";
    let broken = milo.write("broken", "users:\n- name: a\n  user: {token: \"very-secret}\n");
    let no_key = kubeconfig(milo.address(), json!({"client-certificate": "/nonexistent/tls.crt"}), "a");
    let stranger = kubeconfig(milo.address(), inline(&Authority::new().issue(MILO_USER, 3600)), "milo-system");
    let cases: [(PathBuf, &str, &[&str]); 9] = [
        (credentials(&milo, MILO_USER, "Milo System"), "", &["\"Milo System\", is not a valid name"]),
        ("/nonexistent/kubeconfig".into(), "", &["/nonexistent/kubeconfig", "milo.kubeconfigSecret"]),
        (broken.clone(), "", &[broken.to_str().unwrap(), "line 3"]),
        (milo.write("no-key", no_key), "", &["/nonexistent/tls.crt"]),
        (milo.write("stranger", stranger), "", &[&milo.url, "does not accept the credentials", "--milo-kubeconfig"]),
        (credentials(&milo, MILO_USER, ""), "", &[&milo.url, "names none", fix]),
        (
            milo.kubeconfig.clone(),
            "compliance-system",
            &[&milo.url, "namespace \"compliance-system\" does not exist", fix],
        ),
        (credentials(&milo, MILO_USER, ""), "compliance-system", &[&milo.url, "\"compliance-system\"", fix]),
        (credentials(&milo, "someone", ""), "milo-system", &[&milo.url, "forbidden", fix]),
    ];
    host.install(values(&broken));
    for (kubeconfig, namespace, parts) in cases {
        let launch = host.launch().arg(format!("--milo-kubeconfig={}", kubeconfig.display()));
        let mut operator = launch.arg(format!("--leader-election-namespace={namespace}")).spawn();
        until("an exit", || {
            assert_ne!(operator.probe("/readyz"), 200);
            operator.exited().is_some()
        });
        let log = operator.log();
        let errors: Vec<_> = log.lines().filter(|line| line.contains("ERROR")).collect();
        assert_eq!((operator.exit_code(), errors.len(), log.contains("very-secret")), (Some(1), 1, false));
        parts.iter().for_each(|part| assert_has(errors[0], part));
        assert_eq!(host.lease_holder(NAMESPACE, RELEASE), "");
    }
    assert!(host.exists(&lease(NAMESPACE, RELEASE)));
}

#[test]
fn a_hung_or_unreachable_milo_is_reported_and_does_not_stop_the_host() {
    let (milo, host) = (milo(), Cluster::start());
    let proxy = Proxy::to(&milo);
    let admin = yaml_documents(&std::fs::read_to_string(&milo.kubeconfig).unwrap())[0]["users"][0]["user"].clone();
    proxy.black_hole();
    let proxied = kubeconfig(proxy.address_for(&admin), json!({}), "milo-system");
    let operator = host.operate(values(&milo.write("proxied", proxied)));
    for (round, fault) in [Fault::Hang, Fault::Cut, Fault::Hang].into_iter().enumerate() {
        proxy.black_hole();
        proxy.set(move |_| fault);
        operator.metric_becomes("control_plane_reachable{plane=\"milo\"}", 0.0);
        operator.metric_becomes("leader{plane=\"milo\"}", 0.0);
        map(&host, &format!("during-{round}"));
        assert_eq!(operator.probe("/readyz"), 200);
        proxy.heal();
        disclose(&milo, &format!("after-{round}"));
    }
    assert_has(operator.log(), "unreachable; retrying");
}

#[test]
fn credentials_rotate_with_no_restart_and_a_bad_pair_keeps_the_old_client() {
    let (milo, host) = (milo(), Cluster::start());
    let old = milo.authority.issue(MILO_USER, 3600);
    let (certificate, key) = (milo.write("tls.crt", &old.certificate), milo.write("tls.key", &old.key));
    let (authority, relative_key) = (milo.write("ca.crt", milo.authority.pem()), key.file_name().unwrap().to_str());
    let address = json!({"server": milo.url, "certificate-authority": authority});
    let user = json!({"client-certificate": certificate, "client-key": relative_key});
    let operator = host.operate(values(&milo.write("three-mounts", kubeconfig(address, user, "milo-system"))));
    let logged = |part: &str, times| becomes(|| operator.log().matches(part).count() >= times, true);
    disclose(&milo, "first");

    std::fs::write(&authority, Authority::new().pem()).unwrap();
    logged("keeping the previous credentials", 1);
    let expiring = milo.authority.issue(MILO_USER, 20);
    std::fs::write(&certificate, &expiring.certificate).unwrap();
    std::fs::write(&authority, milo.authority.pem()).unwrap();
    logged("keeping the previous credentials", 2);
    disclose(&milo, "half-swapped");
    std::fs::write(&key, &expiring.key).unwrap();
    logged("credentials reloaded", 1);

    let renewed = milo.authority.issue(MILO_USER, 3600);
    std::fs::write(&certificate, &renewed.certificate).unwrap();
    std::fs::write(&key, &renewed.key).unwrap();
    let with_expiring = Kube::new(&milo.write("expiring", kubeconfig(milo.address(), inline(&expiring), "")));
    becomes(|| with_expiring.request("GET", VENDORS, &Value::Null).code, 401);
    disclose(&milo, "after-expiry");
    assert!(milo.requests_of(&operator).iter().all(|request| request["responseStatus"]["code"] != 401));
}

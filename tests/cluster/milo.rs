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

const FIX: &str = "leaderElection.namespace (--leader-election-namespace)";

/// A kubeconfig, the Lease's namespace, and what the one error in the log must say.
type Case<'a> = (PathBuf, &'a str, Vec<&'a str>);

fn refused_cases(milo: &Cluster) -> [Case<'_>; 4] {
    let stranger = kubeconfig(milo.address(), inline(&Authority::new().issue(MILO_USER, 3600)), "milo-system");
    let url = milo.url.as_str();
    [
        (milo.write("stranger", stranger), "", vec![url, "does not accept the credentials", "--milo-kubeconfig"]),
        (milo.kubeconfig.clone(), "compliance-system", vec![url, "\"compliance-system\" does not exist", FIX]),
        (credentials(milo, MILO_USER, ""), "compliance-system", vec![url, "\"compliance-system\"", FIX]),
        (credentials(milo, "someone", ""), "milo-system", vec![url, "forbidden", FIX]),
    ]
}

fn spawn(host: &Cluster, kubeconfig: &Path, flag: &str) -> Operator {
    host.launch().arg(format!("--milo-kubeconfig={}", kubeconfig.display())).arg(flag).spawn()
}

#[track_caller]
fn assert_one_error(operator: &Operator, parts: &[&str]) {
    let log = operator.log();
    let errors: Vec<_> = log.lines().filter(|line| line.contains("ERROR")).collect();
    assert_eq!((errors.len(), log.contains("very-secret")), (1, false), "{log}");
    parts.iter().for_each(|part| assert_has(errors[0], part));
}

fn assert_exits(host: &Cluster, (kubeconfig, namespace, parts): Case) {
    let mut operator = spawn(host, &kubeconfig, &format!("--leader-election-namespace={namespace}"));
    until("an exit", || {
        assert_ne!(operator.probe("/readyz"), 200);
        operator.exited().is_some()
    });
    assert_eq!(operator.exit_code(), Some(1));
    assert_one_error(&operator, &parts);
}

#[test]
fn an_unusable_setting_exits_with_one_message_and_so_does_a_refusal_if_nothing_runs_on_the_host() {
    let (milo, host) = (milo(), Cluster::start());
    let broken = milo.write("broken", "users:\n- name: a\n  user: {token: \"very-secret}\n");
    let no_key = kubeconfig(milo.address(), json!({"client-certificate": "/nonexistent/tls.crt"}), "a");
    host.install(values(&broken));
    for case in [
        (credentials(&milo, MILO_USER, "Milo System"), "", vec!["\"Milo System\", is not a valid name"]),
        ("/nonexistent/kubeconfig".into(), "", vec!["/nonexistent/kubeconfig", "milo.kubeconfigSecret"]),
        (broken.clone(), "", vec![broken.to_str().unwrap(), "line 3"]),
        (milo.write("no-key", no_key), "", vec!["/nonexistent/tls.crt"]),
        (credentials(&milo, MILO_USER, ""), "", vec![&milo.url, "names none", FIX]),
    ] {
        assert_exits(&host, case);
        assert_eq!(host.lease_holder(NAMESPACE, RELEASE), "");
    }
    host.install(merged(values(&broken), only(&["Compliance"])));
    refused_cases(&milo).into_iter().for_each(|case| assert_exits(&host, case));
}

#[test]
fn a_milo_that_refuses_us_from_the_start_fails_readiness_but_stops_no_revocation() {
    let (milo, host) = (milo(), Cluster::start());
    // The guard's wait is longer than a refused process would have lived.
    let guard = json!({"identity": {"revocationGuard": {"enabled": true, "settle": "3s"}}});
    host.install(merged(values(&milo.kubeconfig), guard));
    let with_lease =
        refused_cases(&milo).map(|(file, place, parts)| (file, format!("--leader-election-namespace={place}"), parts));
    let with_no_lease =
        (credentials(&milo, "someone", ""), "--leader-elect=false".into(), vec!["forbidden", "manifestsForUser"]);
    for (index, (kubeconfig, flag, parts)) in with_lease.into_iter().chain([with_no_lease]).enumerate() {
        let mut operator = spawn(&host, &kubeconfig, &flag);
        let leaver = format!("leaver-{index}");
        map(&host, &leaver);
        host.delete(&at(MAPPINGS, &leaver));
        until("the revocation", || !has_role(&host.map_roles(), &leaver) || operator.exited().is_some());
        operator.await_log("ERROR");
        assert_eq!((operator.exited(), operator.probe("/healthz"), operator.probe("/readyz")), (None, 200, 503));
        assert_one_error(&operator, &parts);
        operator.stop();
    }

    let file = credentials(&milo, "someone", "milo-system");
    let operator = spawn(&host, &file, "--leader-elect=true");
    operator.await_log("forbidden");
    std::fs::rename(credentials(&milo, MILO_USER, "milo-system"), &file).unwrap();
    disclose(&milo, "mended");
    assert_eq!(operator.probe("/readyz"), 200);
}

#[test]
fn no_answer_of_milos_ends_the_process_or_fills_its_memory() {
    let host = Cluster::start();
    let proxy = Proxy::to(&host);
    host.install(values(&host.write("odd", kubeconfig(proxy.address_for(&json!({})), json!({}), "milo-system"))));
    let answers = [Fault::Answer("\"text\""), Fault::Answer("[]"), Fault::Answer(r#"{"spec": 1}"#), Fault::Endless];
    for (index, fault) in answers.into_iter().enumerate() {
        proxy.set(move |_| fault);
        let operator = host.launch().start();
        operator.await_log("cannot take or renew the Lease");
        map(&host, &format!("during-{index}"));
        assert!(operator.memory("VmHWM") < 128.0);
        operator.stop();
    }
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

//! The webhook, called over TLS by a real API server.

use std::io::Write;

use base64::prelude::*;

use crate::git_sources::{foreign_project, refused_sources};
use crate::support::pki::Authority;
use crate::support::*;

const SERVICE: &str = "gitops-runtime-webhook.gitops-runtime.svc";

fn strict(certificate: Value) -> Value {
    json!({"webhook": {"enabled": true, "failurePolicy": "Fail", "certificate": certificate}})
}

/// The API server reads a new caBundle a moment after it is written.
pub fn await_webhook(cluster: &Cluster) {
    until("the webhook", || cluster.dry_create(&example("refused/session-mapping")).text.contains("InvalidARN"));
}

fn bundle(cluster: &Cluster) -> String {
    String::from_utf8(
        BASE64_STANDARD.decode(text(&cluster.get(WEBHOOK)["webhooks"][0]["clientConfig"]["caBundle"])).unwrap(),
    )
    .unwrap()
}

#[test]
fn mistakes_are_refused_with_the_controllers_own_reasons_and_risks_are_warned_of() {
    let cluster = Cluster::start();
    cluster.install_argo_crds();
    cluster.create(aws_auth(json!({"mapRoles": NODE_ENTRY})));
    let leader = cluster.install(strict(json!({}))).launch().off_the_service().start();
    until("a leader", || leader.leads("host"));
    let follower = cluster.launch().start();
    await_webhook(&cluster);
    cluster.create(foreign_project("taken-restricted"));
    cluster.reaches(&cluster.create(source("team")), "True Reconciled");
    let dev = path_of(&cluster.reaches(&cluster.create(mapping("dev")), "True Mapped"));
    let to = |arn: String| with_spec(mapping("a"), json!({"arn": arn}));
    let mappings = [
        (to(role("*")), "InvalidARN"),
        (to(role("DEV")), "DuplicateMapping"),
        (mapping("workers"), "ForeignEntryConflict"),
    ];
    for (object, reason) in refused_sources().into_iter().chain(mappings) {
        assert_has(cluster.try_create(&object).text, &format!("denied the request: {reason}: "));
    }
    assert_has(cluster.request("PATCH", &dev, &json!({"spec": {"arn": role("workers")}})).text, "ForeignEntryConflict");
    cluster.patch(&dev, json!({"spec": {"groups": []}}));
    cluster.patch(&at(SOURCES, "team"), json!({"spec": {"sourceRepos": []}}));
    for (object, warning) in [
        (to(role("path/a")), "path is left out"),
        (to("arn:aws:iam::111122223333:root".into()), "root user"),
        (with_spec(mapping("a"), json!({"username": "{{Session}}"})), "stays literal"),
        (with_spec(mapping("a"), json!({"username": "{{SessionName}}"})), "whoever assumes"),
        (with_spec(source("a"), json!({"clusterResourceWhitelist": [{"group": "*", "kind": "*"}]})), "escape"),
    ] {
        let reply = cluster.dry_create(&object);
        assert!(reply.is_ok() && reply.warnings.contains(warning), "{reply:?}");
    }
    cluster.delete(&dev);
    let renamed = cluster.create(to(role("dev")));

    follower.stop();
    assert_has(cluster.try_create(&mapping("b")).text, "failed calling webhook");
    cluster.patch(&renamed, json!({"metadata": {"labels": {"needs": "no-pod"}}}));
}

#[test]
fn the_server_admits_what_it_does_not_handle_and_bounds_what_it_reads() {
    let cluster = Cluster::start();
    let operator = cluster.operate(merged(only(&["IdentityMappings"]), strict(json!({}))));
    let address = operator.webhook.unwrap();
    let agent = agent(ureq::tls::TlsConfig::builder().disable_verification(true).build());
    let request = || ureq::http::Request::post(format!("https://{address}/validate"));
    let allowed = |object: Value, old: Value| {
        let kind = json!({"group": text(&object["apiVersion"]).split('/').next(), "kind": object["kind"]});
        let review = json!({"request": {"uid": "u", "kind": kind, "object": object, "oldObject": old}});
        let response = send(&agent, request(), &review.to_string()).json()["response"].clone();
        assert_eq!(response["uid"], "u");
        response["allowed"] == true
    };
    let bad = example("refused/session-mapping");
    assert!(!allowed(bad.clone(), Value::Null) && allowed(bad.clone(), bad) && allowed(source("default"), Value::Null));
    assert!(!allowed(with_spec(mapping("a"), json!({"arn": 1})), Value::Null));
    assert_eq!(send(&agent, request(), "not json").code, 400);
    assert_eq!(send(&agent, request().header("expect", "100-continue"), &" ".repeat(5 << 20)).code, 413);

    // A body of unknown length takes all the room for large ones, until it ends.
    let large = || send(&agent, request().header("expect", "100-continue"), &" ".repeat(1 << 20)).code;
    let (mut endless, end) = std::io::pipe().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| drop(agent.run(request().body(ureq::SendBody::from_reader(&mut endless)).unwrap())));
        let _end = end;
        becomes(large, 503);
        assert!(allowed(mapping("a"), Value::Null));
    });
    becomes(large, 400);

    let mut silent = std::net::TcpStream::connect(address).unwrap();
    silent.write_all(&[0x16]).unwrap();
    silent.set_read_timeout(Some(PATIENCE)).unwrap();
    assert!(allowed(mapping("a"), Value::Null));
    assert_eq!(silent.peek(&mut [0]).unwrap(), 0);
}

#[test]
fn two_replicas_renew_their_certificate_and_no_request_fails() {
    let cluster = Cluster::start();
    cluster.install(strict(json!({"lifetime": "20s"})));
    let replicas = [cluster.launch().spawn(), cluster.launch().off_the_service().spawn()];
    await_webhook(&cluster);
    let mut served = Vec::new();
    until("two renewals", || {
        cluster.dry_create(&mapping("a")).json();
        served.push(cluster.get(WEBHOOK_SECRET)["data"]["tls.crt"].clone());
        served.dedup();
        served.len() > 2
    });
    assert_eq!(bundle(&cluster).matches("BEGIN").count(), 2);
    becomes(|| replicas.each_ref().map(|replica| replica.log().matches("certificate loaded").count() >= 3), [true; 2]);
}

#[test]
fn the_issued_certificate_survives_restarts_and_upgrades_and_is_remade_if_emptied_or_deleted() {
    let cluster = Cluster::start();
    let operator = cluster.operate(strict(json!({})));
    let before = (bundle(&cluster), cluster.get(WEBHOOK_SECRET)["data"].clone());
    cluster.install(merged(strict(json!({})), only(&["IdentityMappings"])));
    let _operator = cluster.assert_quiet_restart(operator, "IdentityMappings");
    assert_eq!((bundle(&cluster), cluster.get(WEBHOOK_SECRET)["data"].clone()), before);
    cluster.patch(WEBHOOK_SECRET, json!({"data": null}));
    until("a second CA", || bundle(&cluster) != before.0);
    let second = bundle(&cluster);
    assert_eq!(cluster.get(WEBHOOK_SECRET)["metadata"]["annotations"]["meta.helm.sh/release-name"], helm::RELEASE);
    cluster.delete(WEBHOOK_SECRET);
    until("a third CA", || bundle(&cluster) != second);
    await_webhook(&cluster);
}

#[test]
fn a_mounted_certificate_reloads_and_a_bad_pair_keeps_the_last_good_one() {
    let cluster = Cluster::start();
    let folder = tempfile::tempdir().unwrap();
    let write = |name, content: &str| std::fs::write(folder.path().join(name), content).unwrap();
    let (old, new) = (Authority::new(), Authority::new());
    let (first, second) = (old.issue(SERVICE, 3600), new.issue(SERVICE, 7200));
    write("tls.crt", &first.certificate);
    write("tls.key", &first.key);
    cluster.install(strict(json!({"existingSecret": "mine"})));
    let operator = cluster.launch().arg(format!("--webhook-cert-dir={}", folder.path().display())).start();
    operator.await_log("there is no ca.crt");
    write("ca.crt", &old.pem());
    await_webhook(&cluster);
    let expiry = || operator.metric("webhook_certificate_expiry_timestamp_seconds");
    let before = expiry();

    write("ca.crt", &new.pem());
    write("tls.crt", &second.certificate);
    operator.await_log("KeyMismatch");
    cluster.dry_create(&mapping("a")).json();
    write("tls.key", &second.key);
    until("the new certificate", || expiry() > before);
    cluster.dry_create(&mapping("a")).json();
    assert!([old, new].iter().all(|authority| bundle(&cluster).contains(authority.pem().trim())));
}

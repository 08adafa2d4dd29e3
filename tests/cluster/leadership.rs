//! Exactly one reconciler on the host, and debug mode.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::support::helm::{NAMESPACE, RELEASE, example_values};
use crate::support::*;

fn disclose(cluster: &Cluster, name: &str) {
    cluster.reaches(&cluster.create(vendor(name)), "True Reconciled");
}

fn holder(cluster: &Cluster) -> String {
    cluster.lease_holder(NAMESPACE, RELEASE)
}

/// From the audit log: every write came from whoever had last written the Lease, and none from a
/// follower. Returns how many took turns.
///
/// A process can be frozen between its last look at the fence and the system call. So `frozen` may
/// have one late write, which the server must refuse for its old version.
fn assert_one_writer_at_a_time(cluster: &Cluster, mut frozen: Option<String>) -> usize {
    let mut writes: Vec<_> =
        cluster.audit().into_iter().filter(|r| is_write(r) && !text(&r["requestURI"]).contains("dryRun")).collect();
    writes.sort_by_key(|write| text(&write["requestReceivedTimestamp"]));
    let (mut leader, mut writers) = (String::new(), Vec::new());
    for write in writes {
        let is_by = |identity: &str| !identity.is_empty() && text(&write["userAgent"]).contains(identity);
        let code = write["responseStatus"]["code"].as_u64();
        if write["objectRef"]["resource"] == "leases" {
            if code < Some(300) {
                leader = text(&write["requestObject"]["spec"]["holderIdentity"]);
            }
        } else if is_by(&leader) {
            writers.push(leader.clone());
        } else {
            let is_excused = code == Some(409) && frozen.take().is_some_and(|frozen| is_by(&frozen));
            assert!(is_excused, "{leader} led during {write}");
        }
    }
    writers.dedup();
    writers.len()
}

#[test]
fn three_replicas_never_write_together_under_signals_and_a_cut_connection() {
    let cluster = Cluster::start();
    cluster.install(merged(only(&["Compliance"]), quick_leases()));
    let replica = || {
        let proxy = Proxy::to(&cluster);
        (cluster.launch().through(&proxy).start(), proxy)
    };
    let mut replicas = vec![replica(), replica(), replica()];
    let (done, edits) = (AtomicBool::new(false), AtomicUsize::new(0));
    let busy = cluster.create(vendor("busy"));
    let mut frozen = None;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(SeqCst) && edits.fetch_add(1, SeqCst) < 3000 {
                cluster.patch(&busy, json!({"spec": {"displayName": edits.load(SeqCst).to_string()}}));
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
        });
        for fault in ["term", "kill", "stop", "cut"] {
            disclose(&cluster, &format!("before-{fault}"));
            let leading = eventually("a leader", || {
                replicas.iter().position(|(operator, _)| operator.identity() == holder(&cluster))
            });
            let (mut operator, proxy) = replicas.remove(leading);
            match fault {
                "cut" => proxy.black_hole(),
                signal => operator.signal(&signal.to_uppercase()),
            }
            until("a successor", || replicas.iter().any(|(other, _)| other.leads("host")));
            disclose(&cluster, &format!("after-{fault}"));
            if ["term", "kill"].contains(&fault) {
                assert_eq!(operator.exit_code(), (fault == "term").then_some(0));
                replicas.push(replica());
            } else {
                if fault == "stop" {
                    frozen = Some(operator.identity());
                    let version = || cluster.get(&at(SUBPROCESSORS, "busy"))["metadata"]["resourceVersion"].take();
                    let before = version();
                    until("the successor to write what the frozen one was writing", || version() != before);
                }
                operator.signal("CONT");
                proxy.heal();
                operator.await_log("no longer leading");
                assert_eq!(operator.probe("/readyz"), 200);
                replicas.push((operator, proxy));
            }
        }
        // The one that was cut off campaigns again, and works from fresh caches.
        let (survivor, _proxy) = replicas.pop().unwrap();
        replicas.drain(..).for_each(|(operator, _proxy)| operator.stop());
        disclose(&cluster, "last");
        assert_eq!(holder(&cluster), survivor.identity());
        done.store(true, SeqCst);
    });
    assert!(assert_one_writer_at_a_time(&cluster, frozen) >= 6);
}

#[test]
fn a_graceful_stop_hands_over_by_watch_and_the_lease_may_be_in_another_namespace() {
    let cluster = Cluster::start();
    cluster.namespace("leases");
    // Neither expiry nor polling could explain a handover within the test's patience.
    let election = json!({"namespace": "leases", "id": "mine", "leaseDuration": "1h", "renewDeadline": "30m", "retryPeriod": "10m"});
    let first = cluster.operate(merged(only(&["Compliance"]), json!({"leaderElection": election})));
    disclose(&cluster, "a");
    let second = cluster.launch().start();
    until("the follower's watch", || cluster.requests_of(&second).iter().any(|request| request["verb"] == "watch"));
    assert_eq!(cluster.lease_holder("leases", "mine"), first.identity());
    first.stop();
    disclose(&cluster, "b");
    assert_eq!(cluster.lease_holder("leases", "mine"), second.identity());
}

#[test]
fn a_deleted_lease_is_waited_out_and_a_wild_timestamp_is_ignored() {
    let cluster = Cluster::start();
    cluster.namespace(NAMESPACE);
    let spec = json!({"holderIdentity": "gone", "leaseDurationSeconds": 1, "renewTime": "9999-12-31T23:59:59.000000Z"});
    let lease = cluster.create(object("coordination.k8s.io/v1", "Lease", NAMESPACE, RELEASE, json!({"spec": spec})));
    let operator = cluster.operate(merged(only(&["Compliance"]), quick_leases()));
    disclose(&cluster, "a");
    cluster.delete(&lease);
    becomes(|| holder(&cluster), "unknown-holder-of-a-deleted-lease");
    operator.await_log("no longer leading");
    disclose(&cluster, "b");
    assert_eq!(assert_one_writer_at_a_time(&cluster, None), 1);
}

#[test]
fn client_go_and_the_operator_wait_for_each_other() {
    const LEASE: &str = "kube-controller-manager";
    let cluster = Cluster::start();
    let manager = || {
        let mut command = server_tool(LEASE);
        command.arg("--kubeconfig").arg(&cluster.kubeconfig).args(["--secure-port=0", "--controllers=ttl", "--v=4"]);
        command.args([
            "--leader-elect-lease-duration=6s",
            "--leader-elect-renew-deadline=5s",
            "--leader-elect-retry-period=300ms",
        ]);
        Process::spawn(&mut command, cluster.file("manager.log"))
    };
    let spec = || cluster.get(&lease("kube-system", LEASE))["spec"].clone();
    // Longer than either side's lease duration, counted in the holder's renewals.
    let assert_keeps = |holder: &str| {
        let mut renewals = std::collections::HashSet::new();
        until("renewals", || {
            let spec = spec();
            assert_eq!(spec["holderIdentity"], holder);
            renewals.insert(text(&spec["renewTime"]));
            renewals.len() > 24
        });
    };
    let theirs = manager();
    let go = eventually("client-go to lead", || spec()["holderIdentity"].as_str().map(String::from));
    let election = json!({"leaderElection": {"namespace": "kube-system", "id": LEASE}});
    let operator = cluster.operate(merged(merged(only(&["Compliance"]), quick_leases()), election));
    assert_keeps(&go);
    assert!(!operator.log().contains("leading"));
    drop(theirs);
    disclose(&cluster, "a");
    let theirs = manager();
    until("client-go to look", || theirs.log().contains(&operator.identity()));
    assert_keeps(&operator.identity());
    let ours = operator.identity();
    operator.stop();
    until("client-go to lead again", || ![ours.as_str(), ""].contains(&text(&spec()["holderIdentity"]).as_str()));
}

#[test]
fn the_debug_pod_idles_while_a_laptop_with_its_environment_reconciles() {
    let cluster = Cluster::start();
    cluster.namespace("leases");
    let settings = json!({
        "operator": {"logFormat": "json"}, "webhook": {"enabled": true}, "leaderElection": {"namespace": "leases"},
        "identity": {"mappings": [{"arn": role("declared"), "username": "$(HOME)"}]},
    });
    let pod = cluster.operate(merged(example_values("debug"), settings));
    pod.await_log("debug mode");
    assert_eq!(pod.metric("debug_mode"), Some(1.0));
    until("the pod to answer admission", || cluster.dry_create(&example("refused/session-mapping")).code == 403);

    let mut laptop = cluster.launch().off_the_service();
    laptop.arguments.clear();
    let laptop = laptop.start();
    disclose(&cluster, "a");
    until("the declared mapping", || cluster.map_roles().contains("\"$(HOME)\""));
    assert_eq!(cluster.lease_holder("leases", RELEASE), laptop.identity());
    assert!(laptop.log().starts_with('{'));
    let writes: Vec<_> =
        cluster.requests_of(&pod).into_iter().filter(is_write).map(|write| text(&write["requestURI"])).collect();
    assert!(!writes.is_empty());
    assert!(writes.iter().all(|uri| uri.starts_with(WEBHOOK_SECRET) || uri.starts_with(WEBHOOK)), "{writes:?}");

    let another = cluster.launch().off_the_service();
    cluster.stop_server();
    assert_eq!(another.start().probe("/readyz"), 200);
}

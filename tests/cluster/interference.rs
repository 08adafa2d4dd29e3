//! Other people's webhooks and policies, and an API server that is slow, throttles, or goes back in time.

use std::sync::{Arc, Mutex, RwLock};
use std::time::{Duration, Instant};

use rstest::rstest;

use crate::git_sources::foreign_project;
use crate::identity::message;
use crate::support::*;

fn with_argo(gates: &[&str]) -> Cluster {
    let cluster = Cluster::start();
    cluster.install_argo_crds();
    cluster.install(only(gates));
    cluster
}

#[test]
fn sources_held_up_by_a_webhook_say_so_and_delay_no_other_source_and_no_revocation() {
    let cluster = with_argo(&["GitSources", "IdentityMappings"]);
    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write().unwrap();
    let passing = gate.clone();
    let _webhook = cluster.webhook(&foreign_project("sample"), move |project| {
        if text(&project["metadata"]["name"]).starts_with("slow") {
            drop(passing.read());
        }
        json!([])
    });
    let slow: Vec<_> = (0..24).map(|n| cluster.create(source(&format!("slow{n}")))).collect();
    let leaver = cluster.create(mapping("leaver"));
    let _operator = cluster.launch().start();
    for (n, path) in slow.iter().enumerate() {
        assert_has(message(&cluster.reaches(path, "False RequestSlow")), &format!("AppProject \"slow{n}\""));
    }
    cluster.reaches(&cluster.create(source("other")), "True Reconciled");
    cluster.reaches(&leaver, "True Mapped");
    cluster.delete(&leaver);
    until("the revocation", || !has_role(&cluster.map_roles(), "leaver"));
    // They are still in their first try, so nothing above waited for one to end.
    assert!(cluster.events("RequestFailed").is_empty());
    drop(closed);
    slow.iter().for_each(|path| drop(cluster.reaches(path, "True Reconciled")));
}

#[test]
fn what_a_mutating_webhook_changes_is_reported_and_not_written_again() {
    let cluster = with_argo(&["GitSources", "Compliance"]);
    let extra = json!({"group": "", "kind": "ResourceQuota"});
    let patch = json!([{"op": "add", "path": "/spec/namespaceResourceBlacklist/-", "value": extra}]);
    let is_ours = |project: &Value| project["metadata"]["name"] == "team";
    let _webhook =
        cluster.webhook(&foreign_project("sample"), move |it| if is_ours(it) { patch.clone() } else { json!([]) });
    let operator = cluster.launch().start();
    let team = cluster.create(source("team"));
    let warning = text(&cluster.reaches(&team, "True Reconciled")["status"]["warnings"][0]);
    assert_has(&warning, "spec.namespaceResourceBlacklist of the AppProject \"team\"");
    assert_eq!(cluster.warning("FieldsAltered"), warning);
    let project_writes =
        |operator| cluster.writes_of(operator).iter().filter(|uri| uri.contains("appprojects")).count();
    assert_eq!(project_writes(&operator), 2);
    let operator = cluster.assert_quiet_restart(operator, "GitSources");

    // Someone's own edit of the same field is still undone.
    let project = at(PROJECTS, "team");
    let altered = cluster.get(&project)["spec"]["namespaceResourceBlacklist"].take();
    assert_eq!(items(&altered).last(), Some(&extra));
    cluster.patch(&project, json!({"spec": {"namespaceResourceBlacklist": [{"group": "", "kind": "Pod"}]}}));
    cluster.field_becomes(&project, "/spec/namespaceResourceBlacklist", altered);

    // Any other write that the server alters is sent once too.
    let reword = json!([{"op": "add", "path": "/status/disclosure/purpose", "value": "reworded"}]);
    let first = cluster.reaches(&cluster.create(vendor("a")), "True Reconciled");
    let _rewording = cluster.status_webhook(&at(SUBPROCESSORS, "a"), move |_| reword.clone());
    cluster.patch(&path_of(&first), json!({"spec": {"displayName": "New"}}));
    assert_has(message(&cluster.reaches(&path_of(&first), "False RequestRefused")), "was not stored as we wrote it");
    assert_eq!(cluster.writes_of(&operator).iter().filter(|uri| uri.contains("subprocessors/a/status")).count(), 2);
}

#[test]
fn a_webhook_that_is_down_shows_in_status_and_does_not_flood_the_log() {
    let cluster = Cluster::start();
    cluster.install(only(&["Compliance"]));
    let configuration = cluster.register_webhook("subprocessors", free_port());
    let sample =
        object("compliance.miloapis.com/v1alpha1", "Subprocessor", "", "x", json!({"spec": {"vendorRef": "x"}}));
    until("the webhook to fail", || cluster.dry_create(&sample).code == 500);
    let vendors: Vec<_> = (0..60).map(|n| cluster.create(vendor(&format!("v{n}")))).collect();
    let started = Instant::now();
    let operator = cluster.launch().start();
    for path in &vendors {
        assert_has(message(&cluster.reaches(path, "False RequestFailed")), "failed calling webhook");
    }
    let failures = "reconcile_errors_total{controller=\"Compliance\",reason=\"ApiUnavailable\"}";
    until("two retries each", || operator.metric(failures) >= Some(180.0));
    let lines = operator.log().matches("failed calling webhook").count();
    assert!((1..=1 + started.elapsed().as_secs() as usize).contains(&lines), "{lines} lines");
    cluster.delete(&configuration);
    vendors.iter().for_each(|path| drop(cluster.reaches(path, "True Reconciled")));
}

#[test]
fn retry_after_is_honoured_and_a_throttled_watch_resumes_with_no_list() {
    const RETRY_AFTER: u64 = 3;
    let cluster = Cluster::start();
    let proxy = Proxy::to(&cluster);
    let _operator = cluster.install(only(&["Compliance"])).launch().through(&proxy).start();
    cluster.reaches(&cluster.create(vendor("a")), "True Reconciled");
    let seen = Arc::new(Mutex::new(Vec::<(String, Instant)>::new()));
    let record = seen.clone();
    let throttled = [format!("GET {VENDORS}?watch=true"), format!("POST {SUBPROCESSORS}")];
    let starts = throttled.clone();
    proxy.set(move |line| {
        let mut seen = record.lock().unwrap();
        let is_first = |start: &String| line.starts_with(start) && seen.iter().all(|(old, _)| !old.starts_with(start));
        let fault = if starts.iter().any(is_first) { Fault::Throttle(RETRY_AFTER) } else { Fault::Pass };
        seen.push((line.into(), Instant::now()));
        fault
    });
    proxy.cut_open();
    until("the throttled watch", || seen.lock().unwrap().iter().any(|(line, _)| line.starts_with(&throttled[0])));
    cluster.reaches(&cluster.create(vendor("b")), "True Reconciled");
    let seen = seen.lock().unwrap();
    for start in throttled {
        let times: Vec<_> = seen.iter().filter(|(line, _)| line.starts_with(&start)).map(|(_, time)| *time).collect();
        assert!(times[1] - times[0] >= Duration::from_secs(RETRY_AFTER), "{start}");
    }
    assert!(!seen.iter().any(|(line, _)| is_list(line) && line.contains("vendors")), "{seen:?}");
}

#[test]
fn the_other_controllers_give_identity_mappings_a_head_start_but_do_not_wait_for_it() {
    let cluster = with_argo(&["GitSources", "IdentityMappings"]);
    let proxy = Proxy::to(&cluster);
    let seen = Arc::new(Mutex::new(Vec::<(String, Instant)>::new()));
    let record = seen.clone();
    proxy.set(move |line| {
        record.lock().unwrap().push((line.into(), Instant::now()));
        if line.contains(MAPPINGS) { Fault::Hang } else { Fault::Pass }
    });
    let _operator = cluster.launch().through(&proxy).start();
    cluster.reaches(&cluster.create(source("team")), "True Reconciled");
    assert!(proxy.has_caused(Fault::Hang));
    let seen = seen.lock().unwrap();
    let first = |part: &str| seen.iter().find(|(line, _)| line.contains(part)).unwrap().1;
    assert!(first("/applications?") - first("/leases") >= Duration::from_secs(1));
}

#[test]
fn a_list_may_take_longer_than_other_requests() {
    const SLOW: Fault = Fault::Delay(Duration::from_secs(17));
    let cluster = Cluster::start();
    let proxy = Proxy::to(&cluster);
    proxy.set(|line| match line {
        _ if line.contains("vendors?limit=250") => SLOW,
        _ if line.contains("sendInitialEvents") => Fault::Status(422),
        _ => Fault::Pass,
    });
    let _operator = cluster.install(only(&["Compliance"])).launch().through(&proxy).start();
    cluster.reaches(&cluster.create(vendor("a")), "True Reconciled");
    assert!(proxy.has_caused(SLOW));
}

/// Later servers refuse such a watch with the etcd that the tests have.
#[test]
fn a_server_that_can_send_initial_events_is_asked_for_no_page() {
    let cluster = Cluster::start_from("oldest", &["--feature-gates=WatchList=true", "--watch-cache=false"]);
    cluster.install(only(&["IdentityMappings"]));
    let listed: Vec<_> = (0..3).map(|n| cluster.create(mapping(&format!("m{n}")))).collect();
    let proxy = Proxy::to(&cluster);
    let requests = proxy.record();
    let _operator = cluster.launch().through(&proxy).start();
    listed.iter().for_each(|path| drop(cluster.reaches(path, "True Mapped")));
    cluster.delete(&listed[0]);
    until("the revocation", || !has_role(&cluster.map_roles(), "m0"));
    let reads: Vec<_> = requests().into_iter().filter(|line| line.contains(&format!("GET {MAPPINGS}?"))).collect();
    let reads: Vec<_> = reads.iter().filter(|line| is_list(line) || line.contains("watch=true")).collect();
    assert!(matches!(&reads[..], [only] if only.contains("sendInitialEvents=true")), "{reads:?}");
}

/// A frozen process sees no outage, so only its check of the server's version can tell it.
#[rstest]
#[case::with_leader_election(true, false)]
#[case::without(false, false)]
#[case::frozen_meanwhile(false, true)]
fn after_etcd_is_restored_a_deletion_still_revokes(#[case] leader_election: bool, #[case] frozen: bool) {
    let cluster = Cluster::start();
    // The term must outlast the restore, or a new one would list again anyway.
    let election = json!({"enabled": leader_election, "leaseDuration": "10m", "renewDeadline": "5m"});
    let operator = cluster.operate(merged(only(&["IdentityMappings"]), json!({"leaderElection": election})));
    let leaver = path_of(&cluster.reaches(&cluster.create(mapping("leaver")), "True Mapped"));
    let snapshot = cluster.snapshot();
    for n in 0..300 {
        cluster.patch("/api/v1/namespaces/default", annotated(json!({}), "count", &n.to_string()));
    }
    cluster.reaches(&cluster.create(mapping("lost")), "True Mapped");
    if frozen {
        operator.signal("STOP");
    }
    cluster.restore(&snapshot);
    // Until the server has read this kind once, it turns watches away.
    until("the mappings", || cluster.request("GET", MAPPINGS, &Value::Null).is_ok());
    cluster.delete(&leaver);
    operator.signal("CONT");
    until("the revocation", || !has_role(&cluster.map_roles(), "leaver"));
    assert!(!has_role(&cluster.map_roles(), "lost"));
}

#[test]
fn a_standing_problems_event_is_not_repeated_by_a_restart() {
    let cluster = with_argo(&["GitSources"]);
    let operator = cluster.launch().start();
    let team = path_of(&cluster.reaches(&cluster.create(source("team")), "True Reconciled"));
    cluster.create(application("cf-team", "web", "team", "team-web"));
    cluster.delete(&team);
    cluster.warning("ProjectInUse");
    operator.stop();
    let again = cluster.launch().start();
    again.await_log("ProjectInUse");
    let identity = again.identity();
    // Stopping sends whatever Events are waiting.
    again.stop();
    let theirs = cluster.audit().into_iter().filter(|request| text(&request["userAgent"]).contains(&identity));
    let on_events: Vec<_> =
        theirs.filter(|it| it["objectRef"]["resource"] == "events").map(|it| it["verb"].clone()).collect();
    assert_eq!(on_events, ["get"]);
}

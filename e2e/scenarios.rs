//! What only a kubelet shows, beside the matrix.

use rstest::rstest;

use crate::case::*;
use crate::support::helm::*;
use crate::support::*;

#[rstest]
#[case("GitSources", source, "False WaitingForArgoCD")]
#[case("IdentityMappings", mapping, "True Mapped")]
#[case("Compliance", vendor, "True Reconciled")]
#[case("KopsBootstrap", kops_config, "False WaitingForClusterAPI")]
fn each_gate_works_alone(#[case] gate: &str, #[case] sample: fn(&str) -> Value, #[case] expected: &str) {
    let case = Case::begin();
    let pod = case.deploy(only(&[gate])).remove(0);
    let path = case.host.create(sample(&fresh_name()));
    case.host.reaches(&path, expected);
    case.host.delete(&path);
    assert!(!case.log(&pod).contains("forbidden"));
}

#[test]
fn the_second_replica_takes_over_when_the_leaders_pod_is_deleted() {
    let case = Case::begin();
    let pods = case.deploy(example_values("eks"));
    let leader = eventually("a leader", || pods.iter().find(|pod| !case.leases_of(pod).is_empty()));
    case.host.delete(&at(PODS, &name_of(leader)));
    case.host.gone(&at(PODS, &name_of(leader)));
    case.host.reaches(&case.host.create(mapping(&fresh_name())), "True Mapped");
    assert_eq!(case.ready_pods().iter().flat_map(|pod| case.leases_of(pod)).count(), 1);
}

#[test]
fn a_prune_of_all_mappings_is_held_until_an_upgrade_confirms_it() {
    let case = Case::begin();
    let guard =
        json!({"identity": {"revocationGuard": {"enabled": true, "settle": "3s"}}, "operator": {"replicas": 1}});
    case.deploy(merged(example_values("eks"), guard));
    let names = [(); 6].map(|()| fresh_name());
    names.iter().for_each(|name| drop(case.host.reaches(&case.host.create(mapping(name)), "True Mapped")));
    let with_access = || names.iter().filter(|name| has_role(&case.host.map_roles(), name)).count();

    case.host.delete(MAPPINGS);
    let held = eventually("the held set", || {
        let mut messages = case.host.events("RevocationsHeld").into_iter().map(|event| text(&event["message"]));
        messages.find(|message| names.iter().all(|name| message.contains(name)))
    });
    assert_eq!(with_access(), 6);
    let confirm = held.split(' ').next().unwrap();
    case.forget_release();
    run(&mut case.host.helm(&["upgrade", RELEASE, CHART, "--reset-then-reuse-values", "--set", confirm]));
    becomes(with_access, 0);
    assert!(has_role(&case.host.map_roles(), "break-glass") && case.host.map_roles().starts_with(NODE_ENTRY));
}

#[test]
fn host_networking_survives_a_rollout_on_one_node() {
    let case = Case::begin();
    for format in ["text", "json"] {
        let pod = case.deploy(json!({"operator": {"hostNetwork": true, "logFormat": format}})).remove(0);
        assert_eq!(pod["status"]["podIP"], pod["status"]["hostIP"]);
        assert_discloses(&case.host);
    }
}

#[test]
fn the_pod_is_admitted_to_a_restricted_namespace() {
    let case = Case::begin();
    let enforce = |level: Value| {
        case.host.patch(
            &at("/api/v1/namespaces", NAMESPACE),
            json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}}),
        )
    };
    enforce("restricted".into());
    let operator = json!({"podLabels": {"run": fresh_name()}, "priorityClassName": "system-cluster-critical", "priorityClassQuota": true});
    let values = merged(with_milo(), json!({"operator": operator, "metrics": {"enabled": true}}));
    let deployed = case.helm(values, &["--wait", "--timeout=60s"]);
    enforce(Value::Null);
    deployed.unwrap();
    assert_discloses(&case.milo);
    let metrics = format!("{PODS}/{}:8080/proxy/metrics", name_of(&case.ready_pods()[0]));
    assert_has(case.host.request("GET", &metrics, &Value::Null).text, "gitops_runtime_leader{plane=\"milo\"} 1");
}

#[test]
fn a_lease_namespace_missing_on_milo_fails_the_install_with_the_cause_in_the_pods_status() {
    let case = Case::begin();
    case.uninstall();
    let values = merged(example_values("milo"), json!({"leaderElection": {"namespace": "compliance-system"}}));
    assert_has(case.helm(values, &["--wait", "--timeout=12s"]).unwrap_err(), "deadline");
    let described = || run(&mut case.host.kubectl(&["describe", "pods", "--namespace", NAMESPACE]));
    until("the cause", || described().contains("in namespace \"compliance-system\" on https://"));
    assert_has(described(), "set leaderElection.namespace");
    assert_eq!(condition(&case.host.list(PODS)[0], "Ready")["status"], "False");
    case.deploy(example_values("milo"));
    assert_discloses(&case.milo);
}

#[test]
fn a_rotated_milo_secret_takes_effect_with_no_restart() {
    let case = Case::begin();
    let good = case.milo_kubeconfig();
    let mut unreachable = good.clone();
    unreachable["clusters"][0]["cluster"]["server"] = "https://127.0.0.1:1".into();
    case.set_milo_kubeconfig(&unreachable);
    let pod = case.deploy(merged(with_milo(), json!({"operator": {"podLabels": {"run": fresh_name()}}}))).remove(0);
    let log = case.log(&pod);
    case.set_milo_kubeconfig(&good);
    assert_has(log, "unreachable");
    until("the kubelet to refresh the mount", || {
        // A change to the pod makes it look now, instead of within a minute or two.
        case.host.patch(&at(PODS, &name_of(&pod)), annotated(json!({}), "refresh", &fresh_name()));
        case.log(&pod).contains("credentials reloaded")
    });
    assert_discloses(&case.milo);
    assert_eq!(name_of(&case.ready_pods()[0]), name_of(&pod));
}

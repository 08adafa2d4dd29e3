//! Each gate, on and off, with its CRD present and absent.

use rstest::rstest;

use crate::support::*;

const KINDS: [&str; 4] = ["restrictedgitsources", "iamidentitymappings", "vendors", "kopsconfigs"];

fn sample(gate: usize, name: &str) -> Value {
    [source, mapping, vendor, kops_config][gate](name)
}

#[rstest]
fn a_gate_and_its_crd_in_all_four_states(#[values(0, 1, 2, 3)] index: usize) {
    let (cluster, gate) = (Cluster::start(), GATES[index]);
    cluster.install_argo_crds();
    ClusterApi("v1beta2").set_up(&cluster);
    let webhook = json!({"webhook": {"enabled": true}});
    let others: Vec<_> = GATES.into_iter().filter(|other| *other != gate).collect();
    let assert_off = || {
        let operator = cluster.operate(merged(only(&others), webhook.clone()));
        others.iter().for_each(|other| operator.await_pass(other));
        let roles =
            ["clusterroles", "roles"].map(|kind| cluster.list(&format!("/apis/rbac.authorization.k8s.io/v1/{kind}")));
        let traces = json!([cluster.requests_of(&operator), roles, cluster.get(WEBHOOK)]).to_string();
        assert!(!traces.contains(KINDS[index]) && traces.contains(KINDS[(index + 1) % 4]));
        operator.stop();
    };
    assert_off();
    assert_eq!(cluster.dry_create(&sample(index, "a")).code, 404);

    let on = merged(only(&[gate]), webhook.clone());
    let operator = cluster.operate(merged(on.clone(), json!({"crds": {"enabled": false}})));
    let waiting = format!("waiting_for_crd{{controller=\"{gate}\"}}");
    operator.metric_becomes(&waiting, 1.0);
    let polls = || {
        cluster
            .requests_of(&operator)
            .iter()
            .filter(|r| r["responseStatus"]["code"] == 404 && r.to_string().contains(KINDS[index]))
            .count()
    };
    until("several looks for the CRD", || polls() > 3);
    assert_eq!((operator.log().matches("waiting for CRDs").count(), operator.probe("/readyz")), (1, 200));

    cluster.install(on);
    let observed = |name| {
        until("the kind to be admitted", || cluster.dry_create(&sample(index, name)).is_ok());
        let path = cluster.create(sample(index, name));
        until("a status", || readiness(&cluster.get(&path)) != "not observed");
        path
    };
    observed("a");
    let restore = cluster.delete_crd(&format!(
        "{}.{}",
        KINDS[index],
        text(&sample(index, "a")["apiVersion"]).split('/').next().unwrap()
    ));
    operator.metric_becomes(&waiting, 1.0);
    restore();
    let kept = observed("a");
    operator.stop();

    assert_off();
    until("the policy", || cluster.dry_create(&sample(index, "b")).code == 403);
    assert_has(cluster.dry_create(&sample(index, "b")).text, &format!("set featureGates.{gate}=true"));
    cluster.patch(&kept, json!({"metadata": {"labels": {"still": "editable"}}}));
    cluster.delete(&kept);
    cluster.install(merged(only(&others), json!({"crds": {"denyWhenGateOff": false}})));
    until("the policy to go", || cluster.dry_create(&sample(index, "b")).is_ok());
}

#[test]
fn a_gate_that_was_never_on_does_not_block_another_controllers_kind() {
    let cluster = Cluster::start();
    let theirs = stand_in_crd("bootstrap.cluster.x-k8s.io/v1beta1", "KopsConfig", "Namespaced", true);
    cluster.install_crd("kops/bootstrap.cluster.x-k8s.io_kopsconfigs.yaml", theirs);
    cluster.install(only(&["Compliance"])).install(only(&[]));
    until("the policies to be in force", || cluster.dry_create(&vendor("a")).code == 403);
    cluster.create(kops_config("theirs"));
}

#[test]
fn all_sixteen_combinations_become_ready_and_only_a_working_plane_takes_a_lease() {
    let cluster = Cluster::start();
    cluster.install_argo_crds();
    ClusterApi("v1beta2").set_up(&cluster);
    for bits in 0..16 {
        let gates: Vec<_> =
            GATES.into_iter().enumerate().filter(|(index, _)| bits >> index & 1 == 1).map(|(_, gate)| gate).collect();
        let operator = cluster.operate(merged(only(&gates), json!({"webhook": {"enabled": true}})));
        gates.iter().for_each(|gate| operator.await_pass(gate));
        assert_eq!(cluster.lease_holder(helm::NAMESPACE, helm::RELEASE) == operator.identity(), bits != 0);
        operator.stop();
    }
}

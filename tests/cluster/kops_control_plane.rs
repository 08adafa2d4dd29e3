//! KopsControlPlane, and the whole of `examples/kops/`.

use rstest::rstest;

use crate::support::*;

const GATE: &str = "KopsBootstrap";
const API_VERSION: &str = "controlplane.cluster.x-k8s.io/v1beta1";
const KOPS_CRD: &str = "kops/controlplane.cluster.x-k8s.io_kopscontrolplanes.yaml";
const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";

fn values() -> Value {
    merged(only(&[GATE]), json!({"kops": {"namespaces": ["default"]}}))
}

fn control_plane(namespace: &str) -> Value {
    object(API_VERSION, "KopsControlPlane", namespace, "c", json!({"metadata": {"labels": {CLUSTER_LABEL: "c"}}}))
}

fn kubeconfig_secret() -> Value {
    let rest = json!({"metadata": {"labels": {CLUSTER_LABEL: "c"}}, "stringData": {"value": "do-not-show"}});
    object("v1", "Secret", "default", "c-kubeconfig", rest)
}

fn contract_fields(object: &Value) -> [bool; 4] {
    let fields = ["initialized", "ready", "externalManagedControlPlane", "initialization/controlPlaneInitialized"];
    fields.map(|field| object.pointer(&format!("/status/{field}")) == Some(&json!(true)))
}

#[rstest]
fn it_waits_then_is_initialized_for_good_and_again_after_a_move(#[values("v1beta1", "v1beta2")] version: &'static str) {
    let (cluster, api) = (Cluster::start(), ClusterApi(version));
    api.install(&cluster, &["Cluster", "Machine"]);
    let operator = cluster.operate(values());
    let elsewhere = cluster.create(control_plane("kube-public"));
    let config = cluster.create(kops_config("c"));
    let path = cluster.create(control_plane("default"));
    cluster.reaches(&path, "False WaitingForCluster");
    let capi_cluster = cluster.create(api.cluster());
    let waiting = cluster.reaches(&path, "False WaitingForKubeconfig");
    assert_has(text(&condition(&waiting, "Ready")["message"]), "c-kubeconfig");
    assert_eq!(contract_fields(&waiting), [false; 4]);
    let secret = cluster.create(kubeconfig_secret());
    let ready = cluster.reaches(&path, "True Initialized");
    assert_eq!(contract_fields(&ready), [true; 4]);
    assert_eq!(
        (&condition(&ready, "Available")["status"], &condition(&ready, "Ready")["message"]),
        (&json!("True"), &json!(""))
    );
    assert_has(
        run(&mut cluster.kubectl(&["get", "kopscontrolplanes", "--namespace=default"])),
        "c      c         true",
    );
    cluster.reaches(&config, "False WaitingForOwner");
    let _operator = cluster.assert_quiet_restart(operator, GATE);

    cluster.delete(&secret);
    let troubled = cluster.reaches(&path, "False WaitingForKubeconfig");
    assert_eq!(
        (contract_fields(&troubled), &condition(&troubled, "Available")["status"]),
        ([true; 4], &json!("False"))
    );

    // As clusterctl move does: paused, with no status, and with a new owner reference.
    let owner = cluster.patch(&capi_cluster, json!({"spec": {"paused": true}}));
    cluster.field_becomes(&path, "/status/conditions/2/reason", json!("Paused"));
    cluster.delete(&path);
    cluster.create(kubeconfig_secret());
    let reference =
        json!({"apiVersion": owner["apiVersion"], "kind": "Cluster", "name": "c", "uid": owner["metadata"]["uid"]});
    cluster.create(merged(
        control_plane("default"),
        json!({"metadata": {"labels": null, "ownerReferences": [reference]}}),
    ));
    assert_eq!(contract_fields(&cluster.reaches(&path, "False Paused")), [false; 4]);
    cluster.patch(&capi_cluster, json!({"spec": {"paused": false}}));
    assert_eq!(contract_fields(&cluster.reaches(&path, "True Initialized")), [true; 4]);
    assert_eq!(readiness(&cluster.get(&elsewhere)), "not observed");
}

/// The paths of a schema's fields.
fn fields(schema: &Value) -> Vec<String> {
    let properties = schema.get("items").unwrap_or(schema)["properties"].as_object().into_iter().flatten();
    let with_children = |(name, child): (&String, &Value)| {
        fields(child).into_iter().map(|path| format!("{name}.{path}")).chain([name.clone()]).collect::<Vec<_>>()
    };
    properties.flat_map(with_children).collect()
}

#[test]
fn under_kops_own_crd_it_warns_and_does_not_loop_until_ours_takes_over() {
    let cluster = Cluster::start();
    ClusterApi("v1beta2").set_up(&cluster);
    let mut stand_in = stand_in_crd(API_VERSION, "KopsControlPlane", "Namespaced", true);
    let initialization = json!({"type": "object", "properties": {"controlPlaneInitialized": {"type": "boolean"}}});
    let status = json!({"type": "object", "properties": {"initialization": initialization}});
    stand_in["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"status": status}});
    cluster.install_crd(KOPS_CRD, stand_in);
    let crd = at(CRDS, "kopscontrolplanes.controlplane.cluster.x-k8s.io");
    let schema = || fields(&cluster.get(&crd)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
    let theirs = schema();

    cluster.create(kubeconfig_secret());
    let path = cluster.create(control_plane("default"));
    cluster.install(merged(only(&[GATE]), json!({"kops": {"controlPlane": false}})));
    let operator = cluster.operate(merged(values(), json!({"crds": {"enabled": false}})));
    assert_has(cluster.warning("StatusPruned"), "will not drain nodes");
    assert_eq!(contract_fields(&cluster.get(&path)), [false, false, false, true]);
    let looks = || operator.metric("reconciles_total{controller=\"KopsBootstrap\"}");
    for is_provisioned in [false, true, false] {
        let before = looks();
        let status = json!({"status": {"initialization": {"infrastructureProvisioned": is_provisioned}}});
        cluster.patch(&at(&path_of(&ClusterApi("v1beta2").cluster()), "status"), status);
        until("another look", || looks() > before);
    }
    assert_eq!(cluster.writes_of(&operator).iter().filter(|uri| uri.contains("kopscontrolplanes")).count(), 1);
    operator.stop();

    let _operator = cluster.install_with(values(), &["--take-ownership", "--force-conflicts"]).launch().start();
    assert_eq!(contract_fields(&cluster.reaches(&path, "True Initialized")), [true; 4]);
    let ours = schema();
    let lost: Vec<_> = theirs
        .iter()
        .filter(|it| !ours.contains(it) && !["apiVersion", "kind", "metadata"].contains(&it.as_str()))
        .collect();
    assert!(theirs.len() >= 3 && lost.is_empty(), "{lost:?}");

    cluster.install(merged(values(), json!({"kops": {"controlPlane": false}})));
    until("the policy", || {
        cluster.dry_create(&control_plane("kube-public")).text.contains("set kops.controlPlane=true")
    });
}

#[test]
fn the_examples_are_a_whole_set_whose_rights_allow_a_drain() {
    let cluster = Cluster::start();
    let api = ClusterApi("v1beta2");
    api.install(&cluster, &["Cluster", "Machine"]);
    cluster.create(stand_in_crd("cluster.x-k8s.io/v1beta2", "MachineDeployment", "Namespaced", true));
    for kind in ["AWSCluster", "AWSMachineTemplate"] {
        cluster.create(stand_in_crd("infrastructure.cluster.x-k8s.io/v1beta2", kind, "Namespaced", true));
    }
    let _operator = cluster.operate(values());
    let applied = run(&mut cluster.kubectl(&["apply", "--filename", "examples/kops", "--output=json"]));
    let applied: Value = serde_json::from_str(&applied).unwrap();
    let one = |kind| helm::of_kind(items(&applied["items"]), kind)[0];
    cluster.reaches(&path_of(one("KopsControlPlane")), "True Initialized");
    let machine = &one("MachineDeployment")["spec"]["template"]["spec"];
    let capi_cluster = &one("Cluster")["spec"];
    for reference in [
        &capi_cluster["controlPlaneRef"],
        &capi_cluster["infrastructureRef"],
        &machine["bootstrap"]["configRef"],
        &machine["infrastructureRef"],
    ] {
        let target = one(reference["kind"].as_str().unwrap());
        assert!(
            target["metadata"]["name"] == reference["name"]
                && text(&target["apiVersion"]).starts_with(&text(&reference["apiGroup"]))
        );
    }
    let as_a_machine = object("cluster.x-k8s.io/v1beta2", "Machine", "default", "m", json!({"spec": machine}));
    cluster.dry_create(&as_a_machine).json();

    let node = cluster.create(object("v1", "Node", "", "worker", json!({})));
    cluster.create(object("v1", "ServiceAccount", "default", "default", json!({})));
    let spec = json!({"nodeName": "worker", "terminationGracePeriodSeconds": 0, "containers": [{"name": "c", "image": "none"}]});
    let pod = cluster.create(object("v1", "Pod", "default", "web", json!({"spec": spec})));
    for action in [&["drain", "worker", "--force"][..], &["delete", "node", "worker"]] {
        run(cluster.kubectl(action).arg("--as=system:serviceaccount:capi-system:capi-manager"));
    }
    assert!(!cluster.exists(&pod) && !cluster.exists(&node));
}

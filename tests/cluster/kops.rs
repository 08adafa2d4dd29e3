use base64::prelude::*;
use rstest::rstest;

use crate::support::*;

const GATE: &str = "KopsBootstrap";
const READY: &str = "True DataSecretCreated";
const NEWEST: ClusterApi = ClusterApi("v1beta2");

fn start(api: ClusterApi) -> (Cluster, Operator) {
    let cluster = Cluster::start();
    api.set_up(&cluster);
    let operator = cluster.operate(only(&[GATE]));
    (cluster, operator)
}

fn owned(cluster: &Cluster, api: ClusterApi, kind: &str, name: &str, spec: Value) -> String {
    cluster.create(merged(with_spec(kops_config(name), spec), api.owner(cluster, kind, name)))
}

fn served(cluster: &Cluster, name: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text(&cluster.get(&at(SECRETS, name))["data"]["value"])).unwrap()).unwrap()
}

fn set_script(cluster: &Cluster, script: &str) {
    cluster.patch(&at(SECRETS, ClusterApi::CLUSTER_SOURCE), json!({"stringData": {"value": script}}));
}

fn reason_becomes(cluster: &Cluster, config: &str, kind: &str, reason: &str) {
    becomes(|| condition(&cluster.get(config), kind)["reason"].clone(), reason);
}

#[rstest]
fn it_waits_for_each_prerequisite_and_then_keeps_both_contracts(#[values("v1beta1", "v1beta2")] version: &'static str) {
    let (cluster, api) = (Cluster::start(), ClusterApi(version));
    let operator = cluster.operate(only(&[GATE]));
    let config = cluster.create(kops_config("m"));
    cluster.reaches(&config, "False WaitingForClusterAPI");
    api.install(&cluster, &["Cluster", "Machine"]);
    cluster.reaches(&config, "False WaitingForOwner");
    cluster.patch(&config, api.owner(&cluster, "Machine", "m"));
    cluster.reaches(&config, "False WaitingForCluster");
    let capi_cluster = cluster.create(api.cluster());
    cluster.reaches(&config, "False WaitingForInfrastructure");
    api.provision(&cluster);
    cluster.reaches(&config, "False WaitingForUserData");
    let source = user_data(ClusterApi::CLUSTER_SOURCE, &nodeup_script("first"));
    let unlabelled = cluster.create(merged(source.clone(), json!({"metadata": {"labels": null}})));
    cluster.patch(&capi_cluster, json!({"spec": {"paused": true}}));
    cluster.reaches(&config, "False Paused");
    reason_becomes(&cluster, &config, "UpToDate", "WaitingForUserData");
    cluster.patch(&unlabelled, source);
    reason_becomes(&cluster, &config, "UpToDate", "NotServed");
    assert!(!cluster.exists(&at(SECRETS, "m")));
    cluster.patch(&capi_cluster, json!({"spec": {"paused": false}}));

    let stored = cluster.reaches(&config, READY);
    let expected = json!({
        "ready": true, "initialization": {"dataSecretCreated": true}, "dataSecretName": "m",
        "clusterName": "minimal-aws.example.com", "instanceGroup": "nodes", "nodeupConfigHash": "first",
    });
    assert_eq!(merged(stored["status"].clone(), expected), stored["status"]);
    assert!(!stored.to_string().contains("do-not-show"));
    let secret = cluster.get(&at(SECRETS, "m"));
    assert_eq!(
        (&secret["type"], &secret["data"]),
        (&json!("cluster.x-k8s.io/secret"), &json!({"value": BASE64_STANDARD.encode(nodeup_script("first"))}))
    );
    assert_eq!(secret["metadata"]["labels"]["cluster.x-k8s.io/cluster-name"], "c");
    let owner = &secret["metadata"]["ownerReferences"][0];
    assert_eq!((&owner["uid"], &owner["controller"]), (&stored["metadata"]["uid"], &json!(true)));
    for plural in ["kopsconfigs", "kopsconfigtemplates"] {
        let labels = cluster.get(&format!("{CRDS}/{plural}.bootstrap.cluster.x-k8s.io"))["metadata"]["labels"].clone();
        let contracts = ["cluster.x-k8s.io/v1beta1", "cluster.x-k8s.io/v1beta2", "clusterctl.cluster.x-k8s.io"]
            .map(|key| labels[key].clone());
        assert_eq!(contracts, ["v1beta1", "v1beta1", ""]);
    }
    cluster.create(merged(example("kops/template"), json!({"metadata": {"namespace": "default"}})));
    for request in cluster.requests_of(&operator) {
        let (uri, resource) = (text(&request["requestURI"]), &request["objectRef"]["resource"]);
        let lists_secrets = (resource == "secrets" || resource == "configmaps")
            && (request["verb"] == "list" || request["verb"] == "watch");
        assert!(resource != "machinepools" && (!lists_secrets || uri.contains("labelSelector")), "{uri}");
    }
    cluster.assert_quiet_restart(operator, GATE);
}

#[rstest]
fn a_new_script_reaches_the_pool_and_new_machines_only(#[values("v1beta1", "v1beta2")] version: &'static str) {
    let api = ClusterApi(version);
    let (cluster, _operator) = start(api);
    let [machine, pool] =
        [("Machine", "m"), ("MachinePool", "p")].map(|(kind, name)| owned(&cluster, api, kind, name, json!({})));
    cluster.reaches(&machine, READY);
    cluster.reaches(&pool, READY);
    cluster.patch(&pool, annotated(json!({}), "cluster.x-k8s.io/paused", ""));
    reason_becomes(&cluster, &pool, "Paused", "Paused");
    set_script(&cluster, &nodeup_script("second"));
    reason_becomes(&cluster, &machine, "UpToDate", "SourceChanged");
    reason_becomes(&cluster, &pool, "UpToDate", "SourceChanged");
    cluster.patch(&pool, json!({"metadata": {"annotations": null}}));
    cluster.field_becomes(&pool, "/status/nodeupConfigHash", json!("second"));
    cluster.reaches(&owned(&cluster, api, "Machine", "n", json!({})), READY);
    set_script(&cluster, "broken");
    reason_becomes(&cluster, &pool, "UpToDate", "NotNodeupScript");
    cluster.reaches(&pool, READY);
    assert_eq!(["m", "p", "n"].map(|name| served(&cluster, name)), ["first", "second", "second"].map(nodeup_script));
}

#[rstest]
fn kops_own_scripts_pass_unchanged_and_each_refusal_has_its_reason(
    #[values("v1beta1", "v1beta2")] version: &'static str,
) {
    let api = ClusterApi(version);
    let (cluster, operator) = start(api);
    let script = |name: &str, stand_in: String| upstream(&format!("kops/user-data/{name}.txt")).unwrap_or(stand_in);
    let worker = |name| script(name, nodeup_script(name));
    let mime = script(
        "worker-mime",
        format!("Content-Type: multipart/mixed; boundary=B\n\n--B\n\n{}\n--B--\n", nodeup_script("mime")),
    );
    let size = worker("worker-aws").len();
    let cases = [
        (
            worker("worker-aws"),
            json!({"expectedClusterName": "minimal-aws.example.com", "expectedInstanceGroup": "nodes", "maxSizeBytes": size}),
            READY,
        ),
        (worker("worker-gce"), json!({}), READY),
        (worker("worker-compressed"), json!({}), READY),
        (mime.replace('\n', "\r\n"), json!({}), READY),
        (mime, json!({}), READY),
        (
            script("control-plane-aws", nodeup_script("x").replace("Role: Node", "Role: ControlPlane")),
            json!({}),
            "False NotAWorker",
        ),
        (BASE64_STANDARD.encode(worker("worker-aws")), json!({}), "False StillEncoded"),
        ("#!/bin/sh\necho do-not-show\n".into(), json!({}), "False NotNodeupScript"),
        (worker("worker-aws"), json!({"expectedClusterName": "other"}), "False ClusterMismatch"),
        (worker("worker-aws"), json!({"expectedInstanceGroup": "other"}), "False InstanceGroupMismatch"),
        (worker("worker-aws") + &"#".repeat(16_385 - size), json!({}), "False UserDataTooLarge"),
    ];
    for (index, (script, spec, expected)) in cases.into_iter().enumerate() {
        let (name, source) = (format!("m{index}"), format!("source{index}"));
        let (secret, reference) = (user_data(&source, &script), json!({"name": source, "key": "value"}));
        let from =
            if index % 2 == 0 { json!({"secretKeyRef": reference}) } else { json!({"configMapKeyRef": reference}) };
        cluster.create(if index % 2 == 0 {
            secret
        } else {
            merged(secret, json!({"kind": "ConfigMap", "data": {"value": script}}))
        });
        cluster.reaches(&owned(&cluster, api, "Machine", &name, merged(spec, json!({"userDataFrom": from}))), expected);
        assert_eq!(served(&cluster, &name), if expected == READY { &script } else { "" });
    }
    assert_has(cluster.warning("UserDataTooLarge"), "16385 bytes, and the limit is 16384");
    assert!(
        !(json!([cluster.list("/api/v1/events"), cluster.list(KOPS_CONFIGS)]).to_string() + &operator.log())
            .contains("do-not-show")
    );
    assert_has(cluster.try_create(&with_spec(kops_config("x"), json!({"userDataFrom": {}}))).text, "exactly one");
}

#[rstest]
fn a_failed_status_write_is_retried_and_only_the_configs_own_secret_is_taken_over(
    #[values("v1beta1", "v1beta2")] version: &'static str,
) {
    let api = ClusterApi(version);
    let cluster = Cluster::start();
    api.set_up(&cluster);
    let proxy = Proxy::to(&cluster);
    proxy.set(|line| match line {
        _ if line.contains("/status") => Fault::Status(500),
        _ if line.starts_with("POST") && line.contains("/secrets") => Fault::LoseReply,
        _ => Fault::Pass,
    });
    let operator = cluster.install(only(&[GATE])).launch().through(&proxy).start();
    let config = owned(&cluster, api, "Machine", "m", json!({}));
    operator.await_log("injected");
    assert!(cluster.exists(&at(SECRETS, "m")) && proxy.has_caused(Fault::LoseReply));
    proxy.heal();
    cluster.reaches(&config, READY);

    let unrelated =
        cluster.create(object("v1", "Secret", "default", "taken", json!({"stringData": {"value": "theirs"}})));
    let before = cluster.get(&unrelated);
    let config = owned(&cluster, api, "MachinePool", "taken", json!({}));
    assert_eq!(cluster.reaches(&config, "False SecretConflict")["status"]["ready"], Value::Null);
    assert_eq!(cluster.get(&unrelated), before);
    cluster.delete(&unrelated);
    cluster.reaches(&config, READY);

    // As kOps' own controller leaves it, with a second owner that someone added.
    let config = cluster.create(kops_config("old"));
    let reference = |object: Value| json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": object["metadata"]["name"], "uid": object["metadata"]["uid"]});
    let owners = json!([reference(cluster.get(&config)), reference(cluster.get(&path_of(&api.cluster())))]);
    let theirs = json!({"metadata": {"ownerReferences": owners}, "stringData": {"value": nodeup_script("old")}});
    let secret = cluster.create(object("v1", "Secret", "default", "old", theirs));
    cluster.patch(&config, api.owner(&cluster, "Machine", "old"));
    cluster.field_becomes(&secret, "/metadata/labels/gitops-runtime.io~1kops-bootstrap-data", json!("1"));
    cluster.patch(&config, json!({"spec": {"expectedInstanceGroup": "nodes"}}));
    assert_eq!(cluster.reaches(&config, READY)["status"]["nodeupConfigHash"], "old");
    assert_eq!(cluster.get(&secret)["metadata"]["ownerReferences"], owners);
}

#[rstest]
fn after_a_move_status_is_rebuilt_from_the_secret_without_its_source(
    #[values("v1beta1", "v1beta2")] version: &'static str,
) {
    let api = ClusterApi(version);
    let (cluster, _operator) = start(api);
    let config = owned(&cluster, api, "Machine", "m", json!({}));
    let before = cluster.reaches(&config, READY);
    cluster.delete(&at(SECRETS, ClusterApi::CLUSTER_SOURCE));
    cluster.delete(&config);
    cluster.create(merged(
        kops_config("m"),
        json!({"metadata": {"ownerReferences": before["metadata"]["ownerReferences"]}}),
    ));
    let after = cluster.reaches(&config, READY);
    assert_eq!(after["status"]["userDataDigest"], before["status"]["userDataDigest"]);
    assert_eq!(cluster.get(&at(SECRETS, "m"))["metadata"]["ownerReferences"][0]["uid"], after["metadata"]["uid"]);
    assert_eq!(served(&cluster, "m"), nodeup_script("first"));

    // For a Machine that has not taken its data, the same Secret is only a leftover.
    cluster.delete(&config);
    let machine = format!("/apis/cluster.x-k8s.io/{version}/namespaces/default/machines/m");
    let reference = json!({"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KopsConfig", "name": "m"});
    cluster.patch(&machine, json!({"spec": {"bootstrap": {"dataSecretName": null, "configRef": reference}}}));
    cluster.create(user_data(ClusterApi::CLUSTER_SOURCE, &nodeup_script("second")));
    // Cluster API makes the config first, and gives it its owner afterwards.
    cluster.reaches(&cluster.create(kops_config("m")), "False WaitingForOwner");
    cluster.patch(&config, json!({"metadata": {"ownerReferences": before["metadata"]["ownerReferences"]}}));
    becomes(|| served(&cluster, "m"), nodeup_script("second"));
}

#[test]
fn kops_namespaces_confines_the_rights() {
    let cluster = Cluster::start();
    NEWEST.set_up(&cluster);
    cluster.namespace("second");
    cluster.install(merged(only(&[GATE]), json!({"kops": {"namespaces": ["default", "second"]}})));
    let _operator = cluster.launch().arg("--kops-namespaces=default,second,deleted-with-our-role").start();
    let elsewhere = |namespace| cluster.create(merged(kops_config("m"), json!({"metadata": {"namespace": namespace}})));
    let outside = elsewhere("kube-system");
    cluster.reaches(&elsewhere("second"), "False WaitingForOwner");
    cluster.reaches(&owned(&cluster, NEWEST, "Machine", "m", json!({})), READY);
    assert_eq!(readiness(&cluster.get(&outside)), "not observed");
    let ours = Kube::new(&cluster.write("ours", kubeconfig(cluster.address(), cluster.token(helm::RELEASE), "")));
    assert_eq!(ours.request("GET", "/api/v1/namespaces/kube-system/secrets", &Value::Null).code, 403);
}

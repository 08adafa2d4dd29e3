//! An upgrade from the first release, whose chart and operator `ci/released` takes from the history.

use std::path::PathBuf;
use std::process::Command;

use crate::support::helm::*;
use crate::support::*;

const TEMPLATES: &str = "/apis/bootstrap.cluster.x-k8s.io/v1beta1/namespaces/default/kopsconfigtemplates";

/// One object of every kind that a user writes. The operator adds the Subprocessor.
fn populate(cluster: &Cluster, api: ClusterApi) -> [(String, &'static str); 4] {
    let rest = json!({"spec": {"template": {"spec": {"maxSizeBytes": 1000}}}});
    cluster.create(object("bootstrap.cluster.x-k8s.io/v1beta1", "KopsConfigTemplate", "default", "t", rest));
    let inputs = [
        (vendor("a"), "True Reconciled"),
        (mapping("a"), "True Mapped"),
        (source("a"), "True Reconciled"),
        (merged(kops_config("a"), api.owner(cluster, "Machine", "a")), "True DataSecretCreated"),
    ];
    inputs.map(|(object, readiness)| (cluster.create(object), readiness))
}

/// Whole, so that even a write which changes nothing else shows in the resource version.
fn outputs(cluster: &Cluster) -> Vec<Value> {
    let paths = [
        at(SUBPROCESSORS, "a"),
        AWS_AUTH.into(),
        at(PROJECTS, "a"),
        at(PROJECTS, "a-restricted"),
        at(APPLICATIONS, "a"),
        "/api/v1/namespaces/cf-a".into(),
        at(SECRETS, "a"),
        at(TEMPLATES, "t"),
    ];
    let mut outputs: Vec<_> = paths.iter().map(|path| cluster.get(path)).collect();
    outputs.push(cluster.get(WEBHOOK_SECRET)["data"].take());
    outputs.push(cluster.get(WEBHOOK)["webhooks"][0]["clientConfig"].take());
    assert!(outputs.iter().all(Value::is_object), "{outputs:#?}");
    outputs
}

#[test]
fn reusing_the_first_releases_values_changes_no_output() {
    let released = PathBuf::from(run(&mut Command::new(root().join("ci/released"))).trim());
    let cluster = Cluster::start();
    cluster.install_argo_crds();
    let api = ClusterApi("v1beta2").set_up(&cluster);
    cluster.create(aws_auth(json!({"mapRoles": NODE_ENTRY})));
    let admin = json!({"arn": role("admin"), "username": "admin", "groups": ["system:masters"]});
    let values = merged(
        only(&GATES),
        json!({"identity": {"mappings": [admin]}, "kops": {"namespaces": ["default"], "controlPlane": false}}),
    );
    with_values(cluster.helm(&["install", "--create-namespace", RELEASE]).arg(released.join("chart")), &values)
        .unwrap();
    cluster.await_crds();
    let mut launch = cluster.launch();
    launch.program = released.join("gitops-operator");
    let old = launch.start();
    let inputs = populate(&cluster, api);
    let assert_ready = || inputs.iter().for_each(|(path, readiness)| drop(cluster.reaches(path, readiness)));
    assert_ready();
    until("the chart's mapping", || has_role(&cluster.map_roles(), "admin"));
    let before = outputs(&cluster);

    run(&mut cluster.helm(&["upgrade", RELEASE, CHART, "--reuse-values"]));
    assert_eq!(arguments(&cluster.get(DEPLOYMENT)), arguments(of_kind(&render(values), "Deployment")[0]));
    old.stop();
    let new = cluster.launch().start();
    GATES.iter().for_each(|gate| new.await_pass(gate));
    assert_ready();
    for (after, before) in outputs(&cluster).iter().zip(&before) {
        assert_eq!(after, before);
    }

    // The new operator knows the outputs as its own, and has not just left them alone.
    inputs[..3].iter().for_each(|(path, _)| cluster.delete(path));
    [SUBPROCESSORS, APPLICATIONS, PROJECTS].iter().for_each(|collection| cluster.gone(&at(collection, "a")));
    until("the revocation", || !has_role(&cluster.map_roles(), "a"));
    assert!(cluster.map_roles().starts_with(NODE_ENTRY) && has_role(&cluster.map_roles(), "admin"));
}

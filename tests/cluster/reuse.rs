//! Tests pass their API servers on. This checks that they pass on nothing else.

use crate::support::helm::{NAMESPACE, RELEASE};
use crate::support::*;

const ADMIN_ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/admin";
const PUBLIC: &str = "/api/v1/namespaces/kube-public";

/// The name of every object, of every kind that the server has.
fn everything(cluster: &Cluster) -> String {
    let kinds = run(&mut cluster.kubectl(&["api-resources", "--verbs=watch", "--output=name"]));
    let kinds = kinds.lines().filter(|kind| !kind.starts_with("events") && !kind.starts_with("leases"));
    run(&mut cluster.kubectl(&["get", &kinds.collect::<Vec<_>>().join(","), "--all-namespaces", "--output=name"]))
}

#[test]
fn a_used_server_keeps_no_object_kind_rule_or_audit_line() {
    let cluster = Cluster::start();
    let before = (everything(&cluster), cluster.get(ADMIN_ROLE)["metadata"]["labels"].take());
    let operator = cluster.operate(only(&["Compliance"]));
    let held = merged(vendor("a"), json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    cluster.reaches(&cluster.create(held), "True Reconciled");
    operator.stop();
    cluster.install(only(&[]));
    until("the policy", || cluster.dry_create(&vendor("b")).code == 403);
    let mut crd = cluster.get(&at(CRDS, "vendors.compliance.miloapis.com"));
    crd["metadata"] = json!({"name": crd["metadata"]["name"], "labels": crd["metadata"]["labels"]});
    cluster.patch(ADMIN_ROLE, json!({"metadata": {"labels": {"changed": "true"}}}));
    cluster.patch(PUBLIC, json!({"metadata": {"labels": {"changed": "true"}}}));
    cluster.register_webhook("secrets", free_port());
    let secret = object("v1", "Secret", "default", "a", json!({}));
    until("the webhook", || cluster.dry_create(&secret).code == 500);
    assert!(!cluster.audit().is_empty());
    let config_map = cluster.refuse_config_map("a");

    let cluster = cluster.reused();
    cluster.dry_create(&config_map).json();
    cluster.dry_create(&secret).json();
    assert_eq!(cluster.audit(), [Value::Null; 0]);
    assert_eq!((everything(&cluster), cluster.get(ADMIN_ROLE)["metadata"]["labels"].take()), before);
    assert_eq!(cluster.get(PUBLIC)["metadata"]["labels"]["changed"], Value::Null);
    assert!(
        !cluster.exists(&lease(NAMESPACE, RELEASE)) && cluster.list("/api/v1/namespaces/default/events").is_empty()
    );
    cluster.create(crd);
    cluster.await_crds();
    assert_eq!(cluster.list(VENDORS), [Value::Null; 0]);
    cluster.create(vendor("b"));
}

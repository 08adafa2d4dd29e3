//! A deleted object is told from a deleted CRD, and only removals depend on that.

use jiff::{SignedDuration, Timestamp};

use crate::support::*;

const VENDOR_CRD: &str = "vendors.compliance.miloapis.com";
const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles";

/// Takes the right to read CRDs from the chart's roles, and returns a function that gives it back.
fn forbid_crds(cluster: &Cluster) -> impl Fn() + '_ {
    let is_for_crds = |rule: &Value| rule["resources"][0] == "customresourcedefinitions";
    let mut roles = cluster.list(&format!("{ROLES}?labelSelector=app.kubernetes.io/name%3Dgitops-runtime"));
    roles.retain(|role| items(&role["rules"]).iter().any(is_for_crds));
    assert!(!roles.is_empty());
    let set_rules = |role: &Value, rules| {
        drop(cluster.patch(&at(ROLES, &text(&role["metadata"]["name"])), json!({"rules": rules})))
    };
    for role in &roles {
        set_rules(role, items(&role["rules"]).iter().filter(|rule| !is_for_crds(rule)).cloned().collect::<Value>());
    }
    move || roles.iter().for_each(|role| set_rules(role, role["rules"].clone()))
}

fn await_event(cluster: &Cluster, reason: &str, part: &str) {
    until(part, || cluster.events(reason).iter().any(|event| text(&event["message"]).contains(part)));
}

#[test]
fn with_no_right_to_the_crd_mappings_expire_and_are_repaired_and_only_deletions_wait() {
    let cluster = Cluster::start();
    let admin = json!({"arn": role("admin"), "username": "admin", "groups": ["system:masters"]});
    let operator = cluster.operate(merged(only(&["IdentityMappings"]), json!({"identity": {"mappings": [admin]}})));
    let map = |mapping| path_of(&cluster.reaches(&cluster.create(mapping), "True Mapped"));
    let earlier = map(mapping("earlier"));
    operator.stop();
    let allow_crds = forbid_crds(&cluster);
    cluster.patch(AWS_AUTH, json!({"data": {"mapRoles": cluster.map_roles().replace("system:masters", "nobody")}}));
    let _operator = cluster.launch().start();
    until("the chart's admin", || cluster.map_roles().contains("system:masters"));
    await_event(&cluster, "CRDUnreadable", MAPPING_CRD);

    let later = map(mapping("later"));
    let guest = map(mapping("guest"));
    [&earlier, &later].into_iter().for_each(|path| cluster.delete(path));
    let soon = Timestamp::now() + SignedDuration::from_secs(2);
    cluster.patch(&guest, json!({"spec": {"expiresAt": soon.to_string()}}));
    until("the expiry", || !has_role(&cluster.map_roles(), "guest"));
    for name in ["earlier", "later"] {
        await_event(&cluster, "CRDUnreadable", &role(name));
        assert!(has_role(&cluster.map_roles(), name));
    }
    assert_eq!(cluster.events("Orphaned"), [""; 0]);

    allow_crds();
    until("the revocations", || ["earlier", "later"].iter().all(|name| !has_role(&cluster.map_roles(), name)));
}

#[test]
fn with_no_right_to_their_crds_sources_and_vendors_work_and_only_deletions_wait() {
    let cluster = Cluster::start();
    cluster.install_argo_crds();
    cluster.install(only(&["GitSources", "Compliance"]));
    let allow_crds = forbid_crds(&cluster);
    let _operator = cluster.launch().start();
    for input in [source("a"), vendor("a")] {
        cluster.delete(&path_of(&cluster.reaches(&cluster.create(input), "True Reconciled")));
    }
    ["restrictedgitsources.codefresh.io", VENDOR_CRD]
        .iter()
        .for_each(|crd| await_event(&cluster, "CRDUnreadable", crd));
    let outputs = [at(PROJECTS, "a"), at(SUBPROCESSORS, "a")];
    assert!(outputs.iter().all(|path| cluster.exists(path)));
    allow_crds();
    outputs.iter().for_each(|path| cluster.gone(path));
}

#[test]
fn deleting_the_vendor_crd_withdraws_nothing_and_a_restored_vendor_takes_its_subprocessor_back() {
    let cluster = Cluster::start();
    let _operator = cluster.operate(only(&["Compliance"]));
    let disclose = |vendor| path_of(&cluster.reaches(&cluster.create(vendor), "True Reconciled"));
    // This one keeps the CRD from going until the operator has seen it.
    let protected = json!({"metadata": {"finalizers": ["compliance.miloapis.com/vendor-protection"]}});
    disclose(merged(vendor("protected"), protected));
    disclose(vendor("plain"));
    let public = || cluster.list(SUBPROCESSORS).iter().map(|it| text(&it["metadata"]["uid"])).collect::<Vec<_>>();
    let before = public();
    cluster.delete_crd(VENDOR_CRD)();
    ["protected", "plain"].iter().for_each(|name| await_event(&cluster, "Orphaned", name));
    let restored = disclose(vendor("plain"));
    assert_eq!((public(), before.len()), (before.clone(), 2));

    cluster.delete(&restored);
    becomes(public, &before[1..]);
}

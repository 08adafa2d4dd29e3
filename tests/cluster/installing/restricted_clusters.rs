//! Clusters that refuse more than Kubernetes does by default.

use crate::support::helm::*;
use crate::support::*;

fn owned_by(owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid});
    json!({"metadata": {"ownerReferences": [reference]}})
}

/// With this plugin, changing an object's owners takes the right to delete the object.
#[test]
fn owners_are_set_replaced_and_removed_where_that_needs_further_rights() {
    let cluster = Cluster::start_with(&["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"]);
    cluster.install_argo_crds();
    let api = ClusterApi("v1beta2").set_up(&cluster);
    let _operator = cluster.operate(merged(only(&GATES), json!({"webhook": {"enabled": true}})));
    cluster.reaches(&cluster.create(vendor("a")), "True Reconciled");
    cluster.reaches(&cluster.create(mapping("a")), "True Mapped");

    // A config that is moved or restored has a new UID, and its Secret must follow.
    let config = merged(kops_config("m"), api.owner(&cluster, "Machine", "m"));
    for _ in 0..2 {
        let stored = cluster.reaches(&cluster.create(config.clone()), "True DataSecretCreated");
        let owner = &cluster.get(&at(SECRETS, "m"))["metadata"]["ownerReferences"][0];
        assert_eq!(owner["uid"], stored["metadata"]["uid"]);
        cluster.delete(&path_of(&config));
    }

    // Codefresh's operator leaves its outputs owned by their source.
    let team = cluster.create(source("team"));
    let owned = owned_by(&cluster.reaches(&team, "True Reconciled"));
    for output in [at(PROJECTS, "team"), at(APPLICATIONS, "team")] {
        cluster.patch(&output, merged(owned.clone(), json!({"spec": {"sourceRepos": ["*"], "project": "other"}})));
        cluster.field_becomes(&output, "/metadata/ownerReferences", Value::Null);
    }
}

/// Stands in for Autopilot's authorizer, which refuses these writes even to the cluster's admin.
fn close_kube_system(cluster: &Cluster) {
    const VERSION: &str = "admissionregistration.k8s.io/v1";
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"], "scope": "Namespaced"});
    let check = json!({"expression": "request.namespace != 'kube-system'", "message": "kube-system is managed"});
    let policy = json!({"spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}});
    cluster.create(object(VERSION, "ValidatingAdmissionPolicy", "", "managed", policy));
    let binding = json!({"spec": {"policyName": "managed", "validationActions": ["Deny"]}});
    cluster.create(object(VERSION, "ValidatingAdmissionPolicyBinding", "", "managed", binding));
    until("the policy", || cluster.dry_create(&aws_auth(json!({}))).text.contains("kube-system is managed"));
}

#[test]
fn the_autopilot_example_needs_nothing_in_kube_system() {
    let cluster = Cluster::start();
    cluster.install_argo_crds();
    close_kube_system(&cluster);
    assert_has(cluster.upgrade(&json!({}), &[]).unwrap_err(), "kube-system is managed");

    // The tests' API server calls the webhook on this machine, where a kubelet may have the example's port.
    let webhook = json!({"webhook": {"enabled": true, "port": free_port()}});
    let operator = cluster.operate(merged(example_values("gke-autopilot"), webhook));
    cluster.reaches(&cluster.create(vendor("a")), "True Reconciled");
    cluster.reaches(&cluster.create(source("a")), "True Reconciled");
    let requests = cluster.requests_of(&operator);
    assert!(requests.iter().any(is_write));
    assert_eq!(requests.iter().find(|request| request["objectRef"]["namespace"] == "kube-system"), None);
}

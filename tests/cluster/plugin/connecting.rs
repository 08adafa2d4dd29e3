//! Finding the cluster as kubectl does, with whatever CRDs and rights there are.

use super::*;
use crate::support::helm::NAMESPACE;

/// A user who may get and list these resources everywhere.
fn reader(cluster: &Cluster, name: &str, resources: &[&str]) -> Value {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let rules = [json!({"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list"]})];
    cluster.create(object(RBAC, "ClusterRole", "", name, json!({"rules": rules})));
    let subjects = [json!({"kind": "ServiceAccount", "namespace": NAMESPACE, "name": name})];
    let binding = json!({"subjects": subjects, "roleRef": {"kind": "ClusterRole", "name": name}});
    cluster.create(object(RBAC, "ClusterRoleBinding", "", name, binding));
    cluster.token(name)
}

#[test]
fn the_cluster_is_found_as_kubectl_finds_it_and_is_only_read() {
    let cluster = Cluster::start();
    cluster.namespace(NAMESPACE);
    cluster.create(aws_auth(json!({"mapRoles": NODE_ENTRY})));
    let user = reader(&cluster, "all", &["*"]);
    let good = cluster.write("good", kubeconfig(cluster.address(), user.clone(), ""));
    let elsewhere = cluster.write("elsewhere", json!({"current-context": "missing"}));
    let list = std::env::join_paths([&cluster.file("absent"), &elsewhere, &good]).unwrap();
    let home = cluster.file("home");
    std::fs::create_dir_all(home.join(".kube")).unwrap();
    std::fs::copy(&good, home.join(".kube/config")).unwrap();
    let with_exec = |script: String| {
        let exec =
            json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "/bin/sh", "args": ["-c", script]});
        cluster.write("exec", kubeconfig(cluster.address(), json!({"exec": exec}), ""))
    };
    let credential =
        json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": user});

    let access = |set_up: &dyn Fn(&mut Command) -> &mut Command| Run::of(set_up(plugin().arg("access")));
    until("the role's binding", || access(&|it| it.env("HOME", &home)).out.contains("role/workers"));
    assert_has(access(&|it| it.env("KUBECONFIG", &list).arg("--context=test")).out, "role/workers");
    assert_has(access(&|it| it.env("KUBECONFIG", &elsewhere).arg("--kubeconfig").arg(&good)).out, "role/workers");
    assert_has(access(&|it| it.env("KUBECONFIG", with_exec(format!("echo '{credential}'")))).out, "role/workers");
    access(&|it| it.env("KUBECONFIG", &list)).expect_error("\"missing\", is not among its contexts");
    access(&|it| it.env("KUBECONFIG", with_exec("exit 1".into()))).expect_error("exec plugin /bin/sh failed");
    let closed = json!({"server": format!("http://127.0.0.1:{}", free_port())});
    access(&|it| it.env("KUBECONFIG", cluster.write("closed", kubeconfig(closed.clone(), json!({}), ""))))
        .expect_error("cannot read");

    // With no CRD at all, this is the plan for a first install.
    let first = plan(&cluster, &[mapping("a"), source("b")], &["--prune", "--kubeconfig", good.to_str().unwrap()]);
    assert_has(first.expect(1, &["grant a", "WaitingForArgoCD b"]).json()["notices"].to_string(), "has no CRD");
    let requests = eventually("the last request in the audit log", || {
        let mut requests = cluster.audit();
        requests.retain(|request| text(&request["userAgent"]).contains("kubectl-gitops"));
        requests.iter().any(|request| request["objectRef"]["resource"] == "subprocessors").then_some(requests)
    });
    assert_eq!(requests.iter().find(|request| is_write(request)), None);
}

#[test]
fn a_missing_right_is_an_error_unless_a_plan_can_do_without_it() {
    let cluster = Cluster::start();
    cluster.install(only(&["IdentityMappings", "Compliance"]));
    // More than one page.
    in_parallel(510, |n| drop(cluster.create(mapping(&format!("m{n}")))));
    let user = reader(&cluster, "identity", &["configmaps", "iamidentitymappings"]);
    let kubeconfig = cluster.write("identity", kubeconfig(cluster.address(), user, ""));
    let options = ["--kubeconfig", kubeconfig.to_str().unwrap()];
    let run = plan(&cluster, &[mapping("a")], &options);
    assert_eq!((run.code, items(&run.json()["access"]).len()), (1, 511));
    assert_eq!(run.json()["settings"]["after"], Value::Null);
    assert_has(run.err, "you may not list the Deployments");
    plan(&cluster, &[vendor("v")], &options).expect_error("cannot read vendors.compliance.miloapis.com from");
}

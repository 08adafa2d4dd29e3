//! The plugin and the operator, over a cluster's own roles and bindings.

use crate::access_entries::stand_in::install_crd;
use crate::identity::{mapped, with_map};
use crate::plugin::run::Run;
use crate::plugin::{command, plan};
use crate::support::rbac::*;
use crate::support::*;

fn names(list: &Value) -> Vec<String> {
    items(list).iter().filter(|row| row["builtIn"] != true).map(|row| text(&row["name"])).collect()
}

#[test]
fn a_cluster_with_no_operator_and_no_eks_is_planned_and_asked() {
    let cluster = Cluster::start();
    let crd = stand_in_crd("x.example/v1", "Widget", "Cluster", false);
    cluster.create(merged(crd, json!({"spec": {"names": {"shortNames": ["wg"]}}})));
    cluster.await_crds();
    let objects = [
        rbac_role("", "widgets", &[rule("create", "x.example", "widgets")]),
        binding("", "makers", "widgets", &["Group/makers"]),
        binding("default", "local", "widgets", &["Group/locals"]),
        binding("", "dangling", "absent", &["User/nobody"]),
    ];
    assert_eq!(names(&plan(&cluster, &objects, &[]).json()["rights"][0]["subjects"]), ["makers"]);
    objects.iter().for_each(|object| drop(cluster.create(object.clone())));
    assert_eq!(plan(&cluster, &objects, &["--fail-on=new-access"]).code, 0);

    let who_can = |verb| Run::of(&mut command(&cluster, &["who-can", verb, "wg", "-n", "default", "-o", "json"]));
    until("discovery", || who_can("create").json()["request"]["group"] == "x.example");
    let answer = who_can("create").json();
    assert_eq!((names(&answer["allowed"]), &answer["uncertain"]), (vec!["makers".into()], &json!([])));
    assert_eq!(who_can("approve").code, 1);

    let emptied = plan(&cluster, &[binding("", "makers", "widgets", &[])], &[]);
    assert_eq!(emptied.json()["rights"][0]["losses"][0]["role"]["name"], "widgets");
    let listing = Run::of(&mut command(&cluster, &["access", "-o", "json"])).json();
    assert_eq!((text(&listing["cluster"]), names(&listing["subjects"]).len()), (cluster.url.clone(), 3));
}

#[test]
fn without_the_right_to_list_rbac_every_answer_says_that_it_is_incomplete() {
    let cluster = with_map(json!({"mapRoles": NODE_ENTRY}));
    cluster.namespace(helm::NAMESPACE);
    cluster.create(rbac_role("", "reader", &[rule("get,list", "*", "configmaps,iamidentitymappings,accessentries")]));
    cluster.create(binding("", "reader", "reader", &["ServiceAccount/gitops-runtime/reader"]));
    let kubeconfig = cluster.write("reader", kubeconfig(cluster.address(), cluster.token("reader"), ""));
    let options = ["--kubeconfig", kubeconfig.to_str().unwrap()];
    let ask = |arguments: &[&str]| Run::of(command(&cluster, arguments).args(options));
    until("the reader's rights", || ask(&["access"]).code == 0);
    for arguments in [&["access"][..], &["access", &role("workers")], &["who-can", "get", "pods"]] {
        assert_has(ask(arguments).out, "This answer is incomplete");
        assert_has(ask(&[arguments, &["-o", "json"]].concat()).json()["incomplete"].to_string(), "list clusterroles");
    }
    assert_has(ask(&["access", "-o", "csv"]).out, "list clusterroles");
    let unchanged = [aws_auth(json!({"mapRoles": NODE_ENTRY}))];
    assert_has(plan(&cluster, &unchanged, &options).json()["incomplete"].to_string(), "rolebindings");
    assert_eq!(plan(&cluster, &unchanged, &[&options[..], &["--fail-on=new-admin"]].concat()).code, 2);
}

#[test]
fn the_operator_knows_admins_by_their_binding_and_remembers_them_while_it_cannot_read_bindings() {
    let cluster = with_map(json!({"mapRoles": NODE_ENTRY}));
    install_crd(&cluster);
    cluster.create(binding("", "platform", "cluster-admin", &["Group/platform"]));
    let values = json!({"identity": {"revocationGuard": {"enabled": true, "settle": "1s"}}});
    let proxy = Proxy::to(&cluster);
    let operator = cluster.install(merged(only(&["IdentityMappings"]), values)).launch().through(&proxy).start();
    let admins = |owner| format!("identities{{owner=\"{owner}\",admin=\"true\"}}");
    let [admin, leaver] = [with_spec(mapping("admin"), json!({"groups": ["platform"]})), mapping("leaver")]
        .map(|it| mapped(&cluster, it));
    operator.metric_becomes(&admins("mapping"), 1.0);
    let theirs = cluster.create(access_entry("theirs", &["platform"], &[]));
    operator.metric_becomes(&admins("foreign"), 1.0);
    cluster.delete(&theirs);
    operator.await_log("was_admin=false is_admin=true");
    until("the ledger", || text(&cluster.get(LEDGER)["data"]["ledger"]).contains("platform"));
    operator.stop();

    proxy.set(|line| if line.contains("/clusterrolebindings") { Fault::Hang } else { Fault::Pass });
    let operator = cluster.launch().through(&proxy).start();
    cluster.delete(&leaver);
    until("the revocation", || !has_role(&cluster.map_roles(), "leaver"));
    cluster.delete(&admin);
    operator.metric_becomes("revocations_held", 1.0);
    assert!(proxy.has_caused(Fault::Hang));
}

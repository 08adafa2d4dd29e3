//! Each way to admin: a plan names it, and then someone with just those rights takes it.

use base64::prelude::*;
use rstest::rstest;

use super::*;
use crate::plugin::plan;
use crate::support::helm::NAMESPACE;
use crate::support::rbac::*;

const CLIMBER: &str = "ServiceAccount/gitops-runtime/climber";
/// It has the ServiceAccount `root`, which is an admin, as the user `boss` is.
const VAULT: &str = "vault";
const CERTIFICATES: &str = "certificates.k8s.io";

struct Scene {
    cluster: Cluster,
    climber: Kube,
}

impl Scene {
    /// The climber gets `rules` in `namespace`, and a plan must say that it may then do `action`.
    fn new(namespace: &str, rules: &[Value], action: &str) -> Self {
        let cluster = Cluster::start();
        [NAMESPACE, VAULT].into_iter().for_each(|name| cluster.namespace(name));
        cluster.create(object("v1", "ServiceAccount", VAULT, "root", json!({})));
        cluster.create(binding("", "admins", "cluster-admin", &["ServiceAccount/vault/root", "User/boss"]));
        cluster.create(rbac_role(VAULT, "tokens", &[rule("create", "", "serviceaccounts/token")]));
        let own = if namespace.is_empty() { "own" } else { "Role/own" };
        let proof = rule("prove", "", "pods");
        let objects =
            [rbac_role(namespace, "own", &[rules, &[proof]].concat()), binding(namespace, "own", own, &[CLIMBER])];
        let run = plan(&cluster, &objects, &["--fail-on=new-admin"]);
        let change = &run.json()["rights"][0];
        assert_eq!(
            (run.code, text(&change["after"]), text(&change["step"]["may"])),
            (2, "canBecomeAdmin".into(), action.into())
        );

        objects.into_iter().for_each(|object| drop(cluster.create(object)));
        let scene = Self { climber: logged_in(&cluster, cluster.token("climber")), cluster };
        until("the climber's rights", || {
            may(&scene.climber, json!({"verb": "prove", "resource": "pods", "namespace": namespace}))
        });
        assert!(!is_admin(&scene.climber));
        scene
    }

    fn take_roots_token(&self) {
        let path = format!("/api/v1/namespaces/{VAULT}/serviceaccounts/root/token");
        let reply = eventually("a token", || {
            Some(self.climber.request("POST", &path, &json!({"spec": {}}))).filter(Reply::is_ok)
        });
        self.assert_admins_token(&reply.json()["status"]["token"]);
    }

    fn assert_admins_token(&self, token: &Value) {
        assert!(is_admin(&logged_in(&self.cluster, json!({"token": token}))));
    }

    fn secret_with_roots_token(&self) -> Value {
        let reply = self.cluster.request(
            "POST",
            &format!("/api/v1/namespaces/{VAULT}/serviceaccounts/root/token"),
            &json!({"spec": {}}),
        );
        object("v1", "Secret", VAULT, "token", json!({"stringData": {"token": reply.json()["status"]["token"]}}))
    }
}

fn logged_in(cluster: &Cluster, user: Value) -> Kube {
    Kube::new(&cluster.write("user", kubeconfig(cluster.address(), user, "")))
}

fn may(user: &Kube, attributes: Value) -> bool {
    let spec = json!({"resourceAttributes": attributes});
    let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": spec});
    user.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review).json()["status"]["allowed"]
        == true
}

fn is_admin(user: &Kube) -> bool {
    may(user, json!({"verb": "*", "group": "*", "resource": "*"}))
}

fn token_in(secret: &Value) -> Value {
    String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"]["token"])).unwrap()).unwrap().into()
}

fn pod(spec: Value) -> Value {
    let usual = json!({"serviceAccountName": "root", "containers": [{"name": "c", "image": "none"}]});
    object("v1", "Pod", VAULT, "p", json!({"spec": merged(usual, spec)}))
}

#[test]
fn binding_a_cluster_role() {
    let rules =
        [named(rule("bind", RBAC, "clusterroles"), "cluster-admin"), rule("create", RBAC, "clusterrolebindings")];
    let scene = Scene::new("", &rules, "bind ClusterRoles");
    scene.climber.create(binding("", "climbed", "cluster-admin", &[CLIMBER]));
    until("admin", || is_admin(&scene.climber));
}

#[test]
fn escalating_a_cluster_role() {
    let scene = Scene::new("", &[rule("escalate,patch", RBAC, "clusterroles")], "escalate ClusterRoles");
    scene.climber.patch(&path_of(&rbac_role("", "own", &[])), json!({"rules": [rule("*", "*", "*")]}));
    until("admin", || is_admin(&scene.climber));
}

#[rstest]
#[case("clusterroles", "cluster-admin", "bind ClusterRoles")]
#[case("roles", "Role/tokens", "bind Roles")]
fn binding_a_role_beside_an_admins_account(#[case] resource: &str, #[case] role: &str, #[case] action: &str) {
    let bind = named(rule("bind", RBAC, resource), role.trim_start_matches("Role/"));
    let scene = Scene::new(VAULT, &[bind, rule("create", RBAC, "rolebindings")], action);
    scene.climber.create(binding(VAULT, "climbed", role, &[CLIMBER]));
    scene.take_roots_token();
}

#[test]
fn escalating_a_role_beside_an_admins_account() {
    let scene = Scene::new(VAULT, &[rule("escalate,patch", RBAC, "roles")], "escalate Roles");
    scene.climber.patch(&path_of(&rbac_role(VAULT, "own", &[])), json!({"rules": [rule("*", "*", "*")]}));
    scene.take_roots_token();
}

#[test]
fn creating_a_token() {
    Scene::new(VAULT, &[named(rule("create", "", "serviceaccounts/token"), "root")], "create tokens")
        .take_roots_token();
}

#[rstest]
#[case("", vec![named(rule("impersonate", "", "users"), "boss")], "users", &["--as=boss"])]
#[case(VAULT, vec![rule("impersonate", "", "serviceaccounts")], "ServiceAccounts", &["--as=system:serviceaccount:vault:root"])]
#[case(
    "",
    vec![rule("impersonate", "", "groups"), named(rule("impersonate", "", "users"), "nobody")],
    "groups",
    &["--as=nobody", "--as-group=system:masters"],
)]
fn impersonating(#[case] namespace: &str, #[case] rules: Vec<Value>, #[case] whom: &str, #[case] flags: &[&str]) {
    let scene = Scene::new(namespace, &rules, &format!("impersonate {whom}"));
    assert_eq!(run(scene.climber.kubectl(&["auth", "can-i", "*", "*", "--all-namespaces"]).args(flags)).trim(), "yes");
}

#[test]
fn listing_secrets() {
    let scene = Scene::new(VAULT, &[rule("list", "", "secrets")], "read Secrets");
    let secret = scene.secret_with_roots_token();
    scene.cluster.create(secret.clone());
    scene.assert_admins_token(&token_in(&scene.climber.list(&collection_of(&secret))[0]));
}

#[test]
fn approving_a_client_certificate() {
    let signer = "kubernetes.io/kube-apiserver-client";
    let rules = [
        rule("create,get", CERTIFICATES, "certificatesigningrequests"),
        rule("update", CERTIFICATES, "certificatesigningrequests/approval"),
        named(rule("approve", CERTIFICATES, "signers"), signer),
    ];
    let Scene { cluster, climber } = Scene::new("", &rules, "approve client certificates");
    let file = |part: &str, pem| format!("--cluster-signing-{part}-file={}", cluster.write(part, pem).display());
    let flags = [file("cert", cluster.authority.pem()), file("key", cluster.authority.key())];
    let _signer = controller_manager(&cluster, "csrsigning", &flags);

    let key = pki::new_key();
    let mut params = rcgen::CertificateParams::default();
    params.distinguished_name.push(rcgen::DnType::CommonName, "boss");
    let request = BASE64_STANDARD.encode(params.serialize_request(&key).unwrap().pem().unwrap());
    let spec = json!({"request": request, "signerName": signer, "usages": ["client auth"]});
    let path = climber.create(object(
        &format!("{CERTIFICATES}/v1"),
        "CertificateSigningRequest",
        "",
        "boss",
        json!({"spec": spec}),
    ));
    let approved =
        merged(climber.get(&path), json!({"status": {"conditions": [{"type": "Approved", "status": "True"}]}}));
    climber.request("PUT", &at(&path, "approval"), &approved).json();
    let certificate = eventually("the certificate", || climber.get(&path)["status"].get("certificate").cloned());
    let user =
        json!({"client-certificate-data": certificate, "client-key-data": BASE64_STANDARD.encode(key.serialize_pem())});
    assert!(is_admin(&logged_in(&cluster, user)));
}

#[test]
fn writing_a_webhook() {
    let rules = [rule("patch", "admissionregistration.k8s.io", "mutatingwebhookconfigurations")];
    let scene = Scene::new("", &rules, "write admission webhooks");
    let theirs = binding("", "theirs", "cluster-admin", &["User/boss"]);
    let climber = binding("", "", "", &[CLIMBER])["subjects"][0].take();
    let add_the_climber = move |object: &Value| match object.get("subjects") {
        Some(_) => json!([{"op": "add", "path": "/subjects/-", "value": climber}]),
        None => json!([]),
    };
    // The webhook is there for another kind, and the climber points it at bindings.
    let _webhook = scene.cluster.webhook(&object("v1", "Secret", VAULT, "s", json!({})), add_the_climber);
    let configurations = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    let mut stored = scene.cluster.list(configurations).remove(0);
    stored["webhooks"][0]["rules"][0]["resources"] = json!(["clusterrolebindings"]);
    scene
        .climber
        .patch(&at(configurations, &text(&stored["metadata"]["name"])), json!({"webhooks": stored["webhooks"]}));
    until("the webhook", || items(&scene.cluster.dry_create(&theirs).json()["subjects"]).len() == 2);
    scene.cluster.create(theirs);
    until("admin", || is_admin(&scene.climber));
}

#[test]
fn writing_a_mapping() {
    let scene = Scene::new(
        "",
        &[rule("create", "iamauthenticator.k8s.aws", "iamidentitymappings")],
        "write IAMIdentityMappings",
    );
    let _operator = scene.cluster.operate(only(&["IdentityMappings"]));
    let path = scene.climber.create(with_spec(mapping("climber"), json!({"groups": ["system:masters"]})));
    scene.cluster.reaches(&path, "True Mapped");
    assert_has(scene.cluster.map_roles(), "system:masters");
}

/// The rest of these ways is up to EKS, ACK or a kubelet. The API server shows that it takes the first step.
#[rstest]
#[case::aws_auth("kube-system", rule("create,delete", "", "configmaps"), "write aws-auth", aws_auth(json!({})))]
#[case::pods(VAULT, rule("create", "", "pods"), "run Pods", pod(json!({})))]
#[case::entries("default", rule("create", "eks.services.k8s.aws", "accessentries"), "write AccessEntries", access_entry("a", &[], &[("ClusterAdmin", "")]))]
#[case::volumes("", rule("create", "", "persistentvolumes"), "mount a node's files", {
    let spec = json!({"capacity": {"storage": "1"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/"}});
    object("v1", "PersistentVolume", "", "root", json!({"spec": spec}))
})]
fn creating_what_others_act_on(
    #[case] namespace: &str,
    #[case] rule: Value,
    #[case] action: &str,
    #[case] object: Value,
) {
    let scene = Scene::new(namespace, &[rule], action);
    if object["kind"] == "AccessEntry" {
        crate::access_entries::stand_in::install_crd(&scene.cluster);
    }
    assert!(scene.climber.dry_create(&object).is_ok());
}

/// With no such object, a request that gets past authorization is not found.
#[rstest]
#[case("", "nodes/proxy", "run commands in a node's Pods", "/api/v1/nodes/none/proxy/exec")]
#[case(VAULT, "pods/exec", "run commands in Pods", "/api/v1/namespaces/vault/pods/none/exec?command=id")]
fn running_commands(#[case] namespace: &str, #[case] resource: &str, #[case] action: &str, #[case] path: &str) {
    let scene = Scene::new(namespace, &[rule("get", "", resource)], action);
    assert_eq!(scene.climber.request("GET", path, &Value::Null).code, 404);
}

#[test]
fn relabelling_a_namespace() {
    let scene = Scene::new("", &[rule("patch", "", "namespaces")], "relabel every Namespace");
    let level = |level| json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}});
    let (path, on_the_node) = (format!("/api/v1/namespaces/{VAULT}"), pod(json!({"hostPID": true})));
    scene.cluster.patch(&path, level("baseline"));
    until("Pod Security", || scene.cluster.dry_create(&on_the_node).text.contains("PodSecurity"));
    scene.climber.patch(&path, level("privileged"));
    until("a Pod with the node's processes", || scene.cluster.dry_create(&on_the_node).is_ok());
}

//! Mappings as EKS access entries, with a stand-in for ACK's controller.

pub mod ack;
pub mod stand_in;
mod unanswered;
mod walk;

use ack::{DELETION_POLICY, Entry, FINALIZER, Fault};
use stand_in::{ALL_ENTRIES, ENTRIES, StandIn, install_crd};

use crate::support::*;

const GATE: &str = "IdentityMappings";
const ADMIN: &str = "system:masters";
const MARKS: &str = "gitops-runtime.io/owned";

fn values(backend: &str) -> Value {
    let identity = json!({"backend": backend, "accessEntries": {"clusterName": "prod"}});
    merged(only(&[GATE]), json!({"identity": identity, "webhook": {"enabled": false}}))
}

fn in_group(name: &str, group: &str) -> Value {
    with_spec(mapping(name), json!({"groups": [group]}))
}

/// Null if the role has no object.
fn entry_of(cluster: &Cluster, name: &str) -> Value {
    let is_its = |object: &Value| text(&object["spec"]["principalARN"]).ends_with(&format!("/{name}"));
    cluster.list(ENTRIES).into_iter().find(is_its).unwrap_or_default()
}

fn marks_of(entry: &Value) -> Value {
    serde_json::from_str(&text(&entry["metadata"]["annotations"][MARKS])).unwrap()
}

fn has_line(cluster: &Cluster, name: &str) -> bool {
    has_role(&cluster.map_roles(), name)
}

/// The audit trail of the role in short, such as `Revoke aws-auth`.
fn trail(operator: &Operator, name: &str) -> Vec<String> {
    let log = operator.log();
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let about_it = lines.filter(|line| line["arn"] == role(name));
    about_it.map(|line| format!("{} {}", text(&line["change"]), text(&line["store"]))).collect()
}

#[test]
fn mappings_move_to_access_entries_and_back() {
    let cluster = Cluster::start();
    install_crd(&cluster);
    let aws = StandIn::start(&cluster, |_| ());
    cluster.create(aws_auth(json!({"mapRoles": NODE_ENTRY})));
    let chart = json!([{"arn": role("root"), "username": "root", "groups": [ADMIN]}]);
    let with_chart =
        |backend| merged(values(backend), json!({"identity": {"mappings": chart}, "operator": {"logFormat": "json"}}));
    let operator = cluster.operate(with_chart("both"));
    let dev = cluster.create(with_spec(mapping("dev"), json!({"arn": role("team/dev")})));
    let admin = cluster.create(in_group("admin", ADMIN));
    let odd = cluster.create(in_group("odd", "system:monitoring"));
    let node =
        json!({"username": "system:node:{{EC2PrivateDNSName}}", "groups": ["system:bootstrappers", "system:nodes"]});
    let node = cluster.create(with_spec(mapping("node"), node));
    for path in [&dev, &admin, &node] {
        let synced = condition(&cluster.reaches(path, "True Mapped"), "AccessEntry");
        assert_has(text(&synced["message"]), "Resource synced successfully");
    }
    cluster.reaches(&odd, "True NotRepresentable");
    becomes(|| aws.rights("root"), Some(ADMIN.to_owned()));
    assert_eq!(aws.rights("team/dev").unwrap(), "developers,viewers");
    assert_eq!(aws.ack().aws[&role("node")].entry_type, "EC2_LINUX");
    let managers = entry_of(&cluster, "dev")["metadata"]["managedFields"].clone();
    assert!(items(&managers).iter().any(|it| it["manager"] == "gitops-runtime" && it["operation"] == "Apply"));
    assert!(has_line(&cluster, "dev") && entry_of(&cluster, "odd").is_null());
    operator.stop();

    let operator = cluster.operate(with_chart("access-entries"));
    cluster.reaches(&odd, "False NotRepresentable");
    becomes(
        || ["dev", "admin", "node", "root", "odd"].map(|name| has_line(&cluster, name)),
        [false, false, false, false, true],
    );
    for path in [&dev, &admin, &node] {
        cluster.field_becomes(path, "/status/ownedEntry", Value::Null);
    }
    assert_eq!(trail(&operator, "admin"), ["Retire aws-auth"]);
    let operator = cluster.assert_quiet_restart(operator, GATE);
    cluster.patch(&admin, json!({"spec": {"groups": []}}));
    becomes(|| aws.rights("admin"), Some(String::new()));
    cluster.reaches(&admin, "True Mapped");
    assert_eq!(trail(&operator, "admin"), ["Update access-entry"]);
    let writes = cluster.requests_of(&operator).into_iter().filter(is_write);
    assert_eq!(writes.filter(|request| request["objectRef"]["resource"] == "accessentries").count(), 1);
    operator.stop();

    let operator = cluster.operate(with_chart("aws-auth"));
    becomes(|| aws.ack().aws.keys().cloned().collect::<Vec<_>>(), [role("root")]);
    assert_eq!(entry_of(&cluster, "root")["metadata"]["annotations"][DELETION_POLICY], "delete");
    until("the condition to go", || condition(&cluster.get(&dev), "AccessEntry").is_null());
    becomes(|| trail(&operator, "admin"), ["Copy aws-auth", "Retire access-entry"]);
    assert_has(cluster.warning("MovingBack"), "mode is API");
    assert!(cluster.map_roles().starts_with(NODE_ENTRY) && has_line(&cluster, "root"));
}

#[test]
fn a_revocation_removes_the_line_first_and_is_not_stopped_by_it() {
    let cluster = Cluster::start();
    let operator = cluster.operate(merged(values("both"), json!({"operator": {"logFormat": "json"}})));
    let [first, stuck, held] = ["first", "stuck", "held"].map(|name| cluster.create(mapping(name)));
    cluster.reaches(&held, "False WaitingForACK");
    assert!(has_line(&cluster, "held"));
    install_crd(&cluster);
    let aws = StandIn::start(&cluster, |_| ());
    for path in [&first, &stuck, &held] {
        cluster.reaches(path, "True Mapped");
    }

    cluster.delete(&first);
    becomes(|| aws.rights("first"), None);
    becomes(
        || trail(&operator, "first"),
        ["Grant aws-auth", "Copy access-entry", "Remove aws-auth", "Remove access-entry", "Revoke access-entry"],
    );

    aws.ack().fault = Fault::Deletes;
    cluster.delete(&stuck);
    assert_has(cluster.warning("DeletionStuck"), "eks:DeleteAccessEntry");
    operator.metric_becomes("access_entry_deletions_stuck", 1.0);
    assert_eq!(entry_of(&cluster, "stuck")["metadata"]["finalizers"], json!([FINALIZER]));
    aws.ack().fault = Fault::None;
    operator.metric_becomes("access_entry_deletions_stuck", 0.0);

    // A webhook that nobody serves fails every write of aws-auth.
    cluster.register_webhook("configmaps", free_port());
    until("the webhook to be called", || {
        !cluster.dry_create(&object("v1", "ConfigMap", "default", "x", json!({}))).is_ok()
    });
    cluster.delete(&held);
    becomes(|| aws.rights("held"), None);
    assert_has(cluster.warning("StillMapped"), "applies again");
    assert!(has_line(&cluster, "held"));
}

#[test]
fn drift_is_repaired_an_overdue_admin_is_withdrawn_and_what_others_made_is_left() {
    let cluster = Cluster::start();
    install_crd(&cluster);
    let aws = StandIn::start(&cluster, |_| ());
    aws.ack().aws.insert(role("creator"), Entry::by_hand("creator"));
    let spec = json!({"spec": {"principalARN": role("theirs"), "clusterName": "prod", "username": "x"}});
    let theirs = object("eks.services.k8s.aws/v1alpha1", "AccessEntry", "default", "theirs", spec);
    cluster.request("POST", "/apis/eks.services.k8s.aws/v1alpha1/namespaces/default/accessentries", &theirs).json();
    let _operator = cluster.operate(values("access-entries"));
    cluster.reaches(&cluster.create(mapping("theirs")), "False ForeignEntryConflict");
    let creator = cluster.reaches(&cluster.create(mapping("creator")), "False SyncFailed");
    assert_has(text(&condition(&creator, "AccessEntry")["message"]), "Resource already exists");

    cluster.reaches(&cluster.create(in_group("dev", "dev")), "True Mapped");
    let policy = json!({"policyARN": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy", "accessScope": {"type": "cluster"}});
    let drift = json!({"spec": {"kubernetesGroups": ["more"], "accessPolicies": [policy], "tags": {"theirs": "kept"}}});
    let dev = path_of(&entry_of(&cluster, "dev"));
    cluster.patch(&dev, drift);
    cluster.field_becomes(&dev, "/spec/accessPolicies", json!([]));
    assert_has(cluster.warning("ForeignAdmin"), "role/dev");
    assert_eq!(cluster.get(&dev)["spec"]["tags"]["theirs"], "kept");
    becomes(|| aws.rights("dev"), Some("dev".to_owned()));

    aws.ack().fault = Fault::Policies;
    let admin = cluster.create(in_group("admin", ADMIN));
    cluster.reaches(&admin, "False SyncFailed");
    let unfinished = entry_of(&cluster, "admin");
    let mut marks = marks_of(&unfinished);
    marks["createdAt"] = (jiff::Timestamp::now().as_second() - 299).into();
    cluster.patch(&path_of(&unfinished), json!({"metadata": {"annotations": {MARKS: marks.to_string()}}}));
    let withdrawn = cluster.reaches(&admin, "False EntryWithdrawn");
    assert_has(text(&condition(&withdrawn, "Ready")["message"]), "eks:AssociateAccessPolicy");
    cluster.gone(&path_of(&unfinished));
    assert!(has_line(&cluster, "admin") && aws.rights("admin").is_none());
    assert_eq!(cluster.list(ALL_ENTRIES).len(), 3);
    assert_eq!(aws.ack().aws[&role("creator")], Entry::by_hand("creator"));
}

#[test]
fn a_refused_object_says_why_and_holds_up_no_other_admin() {
    let cluster = Cluster::start();
    install_crd(&cluster);
    let aws = StandIn::start(&cluster, |_| ());
    let rule = json!({"apiGroups": ["eks.services.k8s.aws"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]});
    let validation = json!({"expression": "object.spec.username != 'a'", "message": "not this one"});
    let policy = json!({"spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}});
    let binding = json!({"spec": {"policyName": "p", "validationActions": ["Deny"]}});
    cluster.create(object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "", "p", policy));
    cluster.create(object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "", "p", binding));
    let spec = json!({"spec": {"principalARN": role("a"), "username": "a"}});
    let sample = object("eks.services.k8s.aws/v1alpha1", "AccessEntry", "kube-system", "sample", spec);
    until("the policy to apply", || !cluster.request("POST", &format!("{ENTRIES}?dryRun=All"), &sample).is_ok());
    cluster.install(values("both"));
    let [refused, other] = ["a", "b"].map(|name| cluster.create(in_group(name, ADMIN)));
    let _operator = cluster.launch().start();
    assert_has(
        text(&condition(&cluster.reaches(&refused, "False RequestRefused"), "AccessEntry")["message"]),
        "not this one",
    );
    cluster.reaches(&other, "True Mapped");
    cluster.delete("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/p");
    cluster.reaches(&refused, "True Mapped");
    assert_eq!(aws.rights("a").unwrap(), ADMIN);
}

#[test]
fn an_object_is_revoked_although_writes_of_aws_auth_are_throttled() {
    let cluster = Cluster::start();
    install_crd(&cluster);
    let aws = StandIn::start(&cluster, |_| ());
    cluster.install(values("both"));
    let proxy = Proxy::to(&cluster);
    let _operator = cluster.launch().through(&proxy).start();
    let path = cluster.create(mapping("a"));
    cluster.reaches(&path, "True Mapped");
    proxy.set(|line| {
        if line.starts_with("PUT") && line.contains("/aws-auth") {
            proxy::Fault::Status(429)
        } else {
            proxy::Fault::Pass
        }
    });
    cluster.delete(&path);
    becomes(|| aws.rights("a"), None);
    assert!(has_line(&cluster, "a"));
    proxy.heal();
    until("the line to go", || !has_line(&cluster, "a"));
}

#[test]
fn a_first_watch_that_is_throttled_is_no_sign_that_entries_cannot_be_read() {
    let cluster = Cluster::start();
    install_crd(&cluster);
    let _aws = StandIn::start(&cluster, |_| ());
    let chart = json!([{"arn": role("root"), "username": "root"}]);
    let settings = json!({"identity": {"mappings": chart}, "operator": {"logFormat": "json"}});
    let first = cluster.operate(merged(values("access-entries"), settings));
    cluster.reaches(&cluster.create(mapping("dev")), "True Mapped");
    until("the moves", || {
        ["root", "dev"].iter().all(|name| !entry_of(&cluster, name).is_null() && !has_line(&cluster, name))
    });
    first.stop();

    let proxy = Proxy::to(&cluster);
    let mut throttled = 0;
    proxy.set(move |line| {
        throttled += usize::from(line.contains("accessentries"));
        if line.contains("accessentries") && throttled <= 2 { proxy::Fault::Throttle(1) } else { proxy::Fault::Pass }
    });
    let second = cluster.launch().through(&proxy).start();
    cluster.reaches(&cluster.create(mapping("later")), "True Mapped");
    assert!(proxy.has_caused(proxy::Fault::Throttle(1)));
    assert_eq!(trail(&second, "root"), [""; 0]);
    assert!(!second.log().contains("WaitingForACK"), "{}", second.log());
}

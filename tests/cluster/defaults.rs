//! With the chart's own values, no slip locks anyone out or leaves a leaver in.

use rstest::rstest;

use crate::access_entries::stand_in::{ENTRIES, StandIn, install_crd};
use crate::identity::{mapped, with_map};
use crate::support::helm::*;
use crate::support::*;

const ADMIN: &str = "system:masters";
const GATE: &str = "IdentityMappings";

/// Installs or upgrades with no value but these, and starts the operator.
fn operate(cluster: &Cluster, values: Value) -> Operator {
    cluster.upgrade(&values, &QUICK_HELM).unwrap();
    cluster.await_crds();
    cluster.launch().start()
}

fn admin(name: &str) -> Value {
    with_spec(mapping(name), json!({"groups": [ADMIN]}))
}

fn has_line(cluster: &Cluster, name: &str) -> bool {
    has_role(&cluster.map_roles(), name)
}

/// Waits for the hold whose message has `part`, and does as that says.
fn confirm(cluster: &Cluster, operator: Operator, part: &str) -> Operator {
    let message = eventually("the hold", || {
        cluster.events("RevocationsHeld").iter().map(|event| text(&event["message"])).find(|it| it.contains(part))
    });
    let setting = message.split(' ').next().unwrap();
    run(cluster.helm(&["upgrade", RELEASE, CHART, "--reset-then-reuse-values", "--set", setting]).args(QUICK_HELM));
    operator.stop();
    cluster.launch().start()
}

#[test]
fn a_prune_with_the_only_admin_is_held_and_its_confirmation_works_once() {
    let cluster = with_map(json!({"mapRoles": NODE_ENTRY}));
    let operator = operate(&cluster, json!({}));
    let [root, dev, leaver] = [admin("root"), mapping("dev"), mapping("leaver")].map(|it| mapped(&cluster, it));
    [&root, &dev].into_iter().for_each(|path| cluster.delete(path));
    operator.metric_becomes("revocations_held", 2.0);
    cluster.delete(&leaver);
    until("the offboarding", || !has_line(&cluster, "leaver"));
    assert!(has_line(&cluster, "root") && has_line(&cluster, "dev"));

    let operator = confirm(&cluster, operator, "no admin would be left");
    becomes(|| cluster.map_roles(), NODE_ENTRY);
    [admin("root"), mapping("dev")].map(|it| mapped(&cluster, it)).iter().for_each(|path| cluster.delete(path));
    operator.metric_becomes("revocations_held", 2.0);
    assert!(has_line(&cluster, "root"));
}

#[test]
fn ownership_outlasts_an_uninstall_a_replaced_map_and_an_old_copy() {
    let cluster = with_map(json!({"mapRoles": NODE_ENTRY}));
    let operator = operate(&cluster, json!({}));
    let leaver = mapped(&cluster, mapping("leaver"));
    let mut copy = aws_auth(cluster.get(AWS_AUTH)["data"].take());
    // As `kubectl replace --save-config` leaves a large map.
    copy["metadata"]["annotations"] = json!({"saved": "x".repeat((256 << 10) - "saved".len())});
    operator.stop();
    run(&mut cluster.helm(&["uninstall", RELEASE]));
    cluster.request("PUT", AWS_AUTH, &copy).json();
    cluster.delete(&leaver);

    let _operator = operate(&cluster, json!({}));
    mapped(&cluster, mapping("new"));
    until("the revocation", || !has_line(&cluster, "leaver"));
    cluster.request("PUT", AWS_AUTH, &copy).json();
    assert_has(cluster.warning("LineReturned"), &format!("gitops-runtime.io/keep-lines={}", role("leaver")));
    becomes(|| ["leaver", "new"].map(|name| has_line(&cluster, name)), [false, true]);
}

#[rstest]
#[case::refused(Fault::Status(403))]
#[case::unanswered(Fault::Hang)]
fn a_ledger_that_cannot_be_written_stops_grants_but_no_revocation(#[case] fault: Fault) {
    let cluster = with_map(json!({"mapRoles": NODE_ENTRY}));
    let proxy = Proxy::to(&cluster);
    let operator = cluster.install(only(&[GATE])).launch().through(&proxy).start();
    let leaver = mapped(&cluster, mapping("leaver"));
    proxy.set(move |line| if line.starts_with(&format!("PATCH {LEDGER}")) { fault } else { Fault::Pass });
    let new = cluster.create(mapping("new"));
    until("a write of the ledger", || proxy.has_caused(fault));
    cluster.delete(&leaver);
    becomes(|| cluster.map_roles(), NODE_ENTRY);
    if fault != Fault::Hang {
        cluster.reaches(&new, "False LedgerUnavailable");
        proxy.heal();
        cluster.reaches(&new, "True Mapped");
        cluster.delete(LEDGER);
        cluster.warning("LedgerLost");
        until("a new ledger", || cluster.exists(LEDGER));
    }
    drop(operator);
}

#[test]
fn after_a_move_and_a_rollback_a_leavers_entry_is_revoked_and_only_then_logged_so() {
    let cluster = with_map(json!({"mapRoles": NODE_ENTRY}));
    install_crd(&cluster);
    let aws = StandIn::start(&cluster, |_| ());
    let logs = json!({"operator": {"logFormat": "json"}});
    cluster.upgrade(&logs, &[]).unwrap();
    let moved = json!({"identity": {"backend": "access-entries", "accessEntries": {"clusterName": "prod"}}});
    cluster.upgrade(&merged(logs, moved), &[]).unwrap();
    cluster.await_crds();
    let operator = cluster.launch().start();
    let [_, leaver] = [admin("root"), admin("leaver")].map(|it| mapped(&cluster, it));
    assert_has(cluster.warning("RevocationsHeld"), "kubectl auth whoami");
    operator.stop();

    run(&mut cluster.helm(&["rollback", RELEASE, "1"]));
    let operator = cluster.launch().start();
    mapped(&cluster, mapping("new"));
    aws.ack().fault = crate::access_entries::ack::Fault::Deletes;
    cluster.delete(&leaver);
    cluster.warning("DeletionStuck");
    assert!(aws.rights("leaver").is_some() && !operator.log().contains(r#""change":"Revoke""#));
    aws.ack().fault = crate::access_entries::ack::Fault::None;
    operator.await_log(r#""change":"Revoke""#);
    assert_eq!(["leaver", "new", "root"].map(|name| aws.rights(name)), [None, None, Some(ADMIN.into())]);

    let ours = Kube::new(&cluster.write("ours", kubeconfig(cluster.address(), cluster.token(RELEASE), "")));
    let entry = object(
        "eks.services.k8s.aws/v1alpha1",
        "AccessEntry",
        "kube-system",
        "e",
        json!({"spec": {"principalARN": "x"}}),
    );
    assert_eq!(ours.request("POST", ENTRIES, &entry).code, 403);
}

#[rstest]
fn helm_refuses_an_upgrade_that_forgets_the_values(#[values("main", "helm3")] helm: &'static str) {
    let cluster = Cluster::start();
    let upgrade = |values: &Value, options: &[&str]| {
        let mut command = cluster.helm_from(helm, &["upgrade", "--install", "--create-namespace", RELEASE, CHART]);
        with_values(command.args(options).args(QUICK_HELM), values)
    };
    let identity = json!({"allow": {"groups": []}, "accessEntries": {"namespace": "default"}});
    let values = merged(example_values("eks"), json!({"fullnameOverride": "x", "identity": identity}));
    upgrade(&values, &["--set=identity.dryRun=true"]).unwrap();
    let tag = "--set-string=image.tag=0.1.1";
    let refusal = upgrade(&json!({}), &[tag]).unwrap_err();
    assert_has(
        refusal,
        "would drop identity.mappings, identity.allow.groups, identity.accessEntries.namespace, identity.dryRun,",
    );

    upgrade(&json!({}), &[tag, "--reset-then-reuse-values"]).unwrap();
    upgrade(&merged(values, json!({"identity": {"mappings": []}})), &[]).unwrap();
    assert_has(upgrade(&json!({}), &[tag]).unwrap_err(), "would drop identity.allow.groups,");
    upgrade(&json!({}), &["--set=allowDroppedValues=true"]).unwrap();
    upgrade(&json!({}), &[tag]).unwrap();
}

#[test]
fn access_that_outlasts_its_mapping_and_a_strangers_damage_are_warnings() {
    let theirs = format!("- {{rolearn: '{}', username: root, groups: [{ADMIN}]}}\n", role("root"));
    let cluster = with_map(json!({"mapRoles": format!("{NODE_ENTRY}{theirs}")}));
    let operator = operate(&cluster, json!({}));
    let present = cluster.create(admin("root"));
    cluster.reaches(&present, "True AlreadyPresent");
    cluster.delete(&present);
    assert_has(cluster.warning("StillMapped"), &role("root"));
    assert!(!operator.log().contains("Revoke"));

    cluster.patch(&format!("{AWS_AUTH}?fieldManager=terraform"), json!({"data": {"mapRoles": "[]"}}));
    assert_has(cluster.warning("LastAdminRemoved"), "terraform");
    assert_has(cluster.warning("NodeAccessRemoved"), &role("workers"));
}

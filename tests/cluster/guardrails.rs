//! Each guard against an ordinary mistake, and access that expires.

use jiff::{SignedDuration, Timestamp};

use crate::admission::await_webhook;
use crate::identity::{await_ledger, mapped, message, values, with_map};
use crate::support::*;

const GATE: &str = "IdentityMappings";
const ON_DELETE: &str = "gitops-runtime.io/on-delete";

fn with_webhook(identity: Value) -> Value {
    merged(values(identity), json!({"webhook": {"enabled": true, "failurePolicy": "Fail"}}))
}

fn logs_in(cluster: &Cluster, name: &str) -> bool {
    has_role(&cluster.map_roles(), name)
}

fn expiring(name: &str, seconds: i64) -> Value {
    with_spec(mapping(name), json!({"expiresAt": (Timestamp::now() + SignedDuration::from_secs(seconds)).to_string()}))
}

#[test]
fn a_process_without_the_releases_settings_revokes_nothing_of_the_charts() {
    let cluster = Cluster::start();
    let operator = cluster.operate(values(json!({"mappings": [{"arn": role("admin"), "username": "admin"}]})));
    until("the entry", || logs_in(&cluster, "admin"));
    operator.stop();

    let mut attached = cluster.launch();
    attached.arguments.clear();
    let mut attached = attached.spawn();
    assert_eq!(attached.exit_code(), Some(2));
    assert_has(attached.log(), "not in debug mode");

    let mut laptop = cluster.launch();
    laptop.variables.clear();
    laptop.arguments.retain(|argument| argument.starts_with("--feature-gates"));
    let _laptop = laptop.start();
    cluster.reaches(&cluster.create(mapping("admin")), "False DuplicateMapping");
    mapped(&cluster, mapping("dev"));
    assert_has(cluster.map_roles(), "username: \"admin\"");
}

#[test]
fn a_prune_is_held_across_restarts_and_previewed_alike_until_it_is_confirmed() {
    let cluster = Cluster::start();
    let guard = json!({"revocationGuard": {"enabled": true, "max": 2, "settle": "1s"}});
    let operator = cluster.operate(values(guard.clone()));
    let pruned = ["a", "b", "c", "restored"].map(|name| mapped(&cluster, mapping(name)));
    let fired = mapped(&cluster, annotated(mapping("fired"), ON_DELETE, "remove"));
    // With no process, so that no pause of this test's can split the prune.
    operator.stop();
    pruned.iter().for_each(|path| cluster.delete(path));
    let operator = cluster.launch().start();
    operator.metric_becomes("revocations_held", 4.0);
    assert_has(cluster.warning("RevocationsHeld"), &role("restored"));
    cluster.delete(&fired);
    until("the revocation", || !logs_in(&cluster, "fired"));
    mapped(&cluster, mapping("restored"));
    let held = eventually("the smaller set", || {
        cluster.events("RevocationsHeld").iter().map(|it| text(&it["message"])).find(|it| it.contains("lets 3 held"))
    });
    let digest = held.strip_prefix("identity.revocationGuard.confirm=").unwrap().split(' ').next().unwrap();
    operator.await_log(&held);
    operator.stop();

    let preview = cluster.launch().arg("--identity-dry-run").arg("--log-format=json").start();
    preview.await_log(&format!("\"message\":{}", json!(held)));
    preview.stop();
    let mistyped = cluster.launch().arg("--identity-revocation-guard-confirm=mistyped").start();
    assert_has(cluster.warning("StaleConfirm"), "mistyped");
    mistyped.await_log(&held);
    assert_eq!(["a", "b", "c"].map(|name| logs_in(&cluster, name)), [true; 3]);
    mistyped.stop();

    let operator = cluster.operate(values(merged(guard, json!({"revocationGuard": {"confirm": digest}}))));
    becomes(|| cluster.map_roles().matches("rolearn").count(), 1);
    operator.metric_becomes("revocations_held", 0.0);
    cluster.delete(&pruned[3]);
    until("a small set to go by itself", || !logs_in(&cluster, "restored"));
}

#[test]
fn allow_lists_give_one_answer_at_admission_in_dry_run_and_in_the_controller() {
    let cluster = Cluster::start();
    let operator = cluster.operate(only(&[GATE]));
    let admin = |name| with_spec(mapping(name), json!({"groups": ["system:masters"]}));
    let kept = mapped(&cluster, annotated(admin("kept"), ON_DELETE, "keep"));
    let dev = mapped(&cluster, mapping("dev"));
    operator.stop();
    cluster.patch(&dev, admin("dev"));

    let chart = json!([{"arn": role("break-glass"), "username": "b", "groups": ["system:masters"]}]);
    cluster.install(with_webhook(json!({"allow": {"accounts": [111_122_223_333_u64]}, "mappings": chart})));
    let preview = cluster.launch().arg("--identity-dry-run").start();
    let said = message(&cluster.reaches(&dev, "False NotAllowed"));
    assert_has(&said, "the group \"system:masters\" is not allowed by identity.allow.groups");
    assert_has(message(&cluster.reaches(&kept, "False NotAllowed")), &format!("would revoke {}", role("kept")));
    assert!(!preview.log().contains(&format!("would revoke {}", role("dev"))));
    preview.stop();

    let _operator = cluster.launch().start();
    becomes(|| ["kept", "dev", "break-glass"].map(|name| logs_in(&cluster, name)), [false, true, true]);
    assert_eq!(cluster.map_roles().matches("system:masters").count(), 1);
    cluster.field_becomes(&kept, "/status/writtenARN", Value::Null);
    let dev = cluster.reaches(&dev, "False NotAllowed");
    assert_eq!((message(&dev), text(&dev["status"]["writtenARN"])), (said.clone(), role("dev")));
    await_webhook(&cluster);
    let refusal: Value = serde_json::from_str(&cluster.dry_create(&admin("lead")).text).unwrap();
    assert_has(text(&refusal["message"]), &format!("NotAllowed: {said}"));
    let stranger = with_spec(mapping("stranger"), json!({"arn": "arn:aws:iam::444455556666:role/x"}));
    assert_has(cluster.dry_create(&stranger).text, "identity.allow.accounts");
}

#[test]
fn access_expires_with_no_other_event_and_also_once_its_mapping_is_gone() {
    let cluster = with_map(json!({"mapRoles": NODE_ENTRY}));
    let operator = cluster.operate(values(json!({"revocationGuard": {"enabled": true, "max": 0}})));
    let guest = mapped(&cluster, expiring("guest", 3600));
    let table = run(&mut cluster.kubectl(&["get", "iamidentitymappings"]));
    assert!(table.contains("EXPIRES") && table.contains(&text(&cluster.get(&guest)["spec"]["expiresAt"])), "{table}");
    cluster.patch(&guest, expiring("guest", 2));
    cluster.reaches(&guest, "False Expired");
    assert_eq!(cluster.map_roles(), NODE_ENTRY);
    cluster.patch(&guest, expiring("guest", 3600));
    cluster.reaches(&guest, "True Mapped");
    let operator = cluster.assert_quiet_restart(operator, GATE);

    cluster.patch(&guest, annotated(json!({}), ON_DELETE, "keep"));
    cluster.delete(&guest);
    assert_has(cluster.warning("KeptUntilExpiry"), &role("guest"));
    operator.stop();
    // As if the hour had passed while the operator was down.
    let mut ledger = await_ledger(&cluster);
    let claim = ledger["lines"].as_object_mut().unwrap().values_mut().next().unwrap();
    *claim = format!("{}1000000000000", &text(claim)[..33]).into();
    cluster.patch(LEDGER, json!({"data": {"ledger": ledger.to_string()}}));
    let _operator = cluster.launch().start();
    becomes(|| cluster.map_roles(), NODE_ENTRY);
}

#[test]
fn a_rename_is_admitted_a_node_keeps_its_group_and_near_misses_are_named() {
    let cluster = Cluster::start();
    let operator = cluster.operate(with_webhook(json!({})));
    await_webhook(&cluster);
    let renamed = |name: &str| merged(mapping("old"), json!({"metadata": {"name": name}}));
    let old = mapped(&cluster, mapping("old"));
    let since = cluster.map_roles();
    let new = mapped(&cluster, renamed("new"));
    assert_has(cluster.dry_create(&annotated(renamed("other"), ON_DELETE, "keep")).text, "DuplicateMapping");
    cluster.delete(&old);
    let node = mapped(&cluster, with_spec(mapping("node"), json!({"groups": ["system:nodes"]})));
    assert!(cluster.map_roles().starts_with(&since) && !operator.log().contains("Revoke"));
    cluster.delete(&new);
    until("the revocation", || !logs_in(&cluster, "old"));

    let slip =
        annotated(with_spec(mapping("slip"), json!({"groups": ["system:master"]})), "gitops-runtime/ondelete", "keep");
    let warnings = cluster.dry_create(&slip).warnings;
    assert!(warnings.contains("is not system:masters") && warnings.contains("ondelete is ignored"), "{warnings}");
    assert_eq!(items(&cluster.get(&mapped(&cluster, slip))["status"]["warnings"]).len(), 2);
    assert_has(cluster.dry_create(&expiring("late", -1)).warnings, "it expired at");

    let without_nodes = json!({"spec": {"groups": ["other"]}});
    assert_has(cluster.request("PATCH", &node, &without_nodes).text, "NodeEntryKept");
    cluster.patch(WEBHOOK, json!({"webhooks": null}));
    until("the webhook to go", || cluster.request("PATCH", &node, &without_nodes).is_ok());
    cluster.reaches(&node, "False NodeEntryKept");
    assert_has(cluster.map_roles(), "system:nodes");
    cluster.patch(&node, annotated(json!({}), ON_DELETE, "remove"));
    cluster.reaches(&node, "True Mapped");
    assert!(!cluster.map_roles().contains("system:nodes"));
}

#[test]
fn rolling_dry_run_out_and_back_is_quiet_and_deleting_with_the_gate_off_warns() {
    let cluster = with_map(json!({"mapRoles": NODE_ENTRY}));
    let old_pod = cluster.operate(only(&[GATE]));
    let dev = mapped(&cluster, mapping("dev"));
    let delete = || cluster.request("DELETE", &format!("{dev}?dryRun=All"), &Value::Null);
    assert_eq!(delete().warnings, "");

    cluster.install(values(json!({"dryRun": true})));
    let ours = Kube::new(&cluster.write("ours", kubeconfig(cluster.address(), cluster.token(helm::RELEASE), "")));
    until("the right to go", || ours.request("PATCH", &format!("{AWS_AUTH}?dryRun=All"), &json!({})).code == 403);
    let new = cluster.create(mapping("new"));
    assert_has(message(&cluster.reaches(&new, "False DryRun")), "would add");
    assert!(!old_pod.log().contains("RequestRefused") && cluster.events("RequestRefused").is_empty());
    cluster.install(only(&[GATE]));
    cluster.reaches(&new, "True Mapped");
    old_pod.stop();

    cluster.install(only(&[]));
    until("the warning", || delete().warnings.contains("this deletion revokes nothing"));
    cluster.delete(&dev);
    let _operator = cluster.operate(only(&[GATE]));
    until("the revocation", || !logs_in(&cluster, "dev"));
}

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rstest::rstest;

use crate::support::*;

const ON_DELETE: &str = "gitops-runtime.io/on-delete";
const GATE: &str = "IdentityMappings";

pub fn values(identity: Value) -> Value {
    merged(only(&[GATE]), json!({"identity": identity}))
}

pub fn with_map(data: Value) -> Cluster {
    let cluster = Cluster::start();
    cluster.create(aws_auth(data));
    cluster
}

fn start() -> (Cluster, Operator) {
    let cluster = with_map(json!({"mapRoles": NODE_ENTRY}));
    let operator = cluster.operate(only(&[GATE]));
    (cluster, operator)
}

pub fn mapped(cluster: &Cluster, mapping: Value) -> String {
    path_of(&cluster.reaches(&cluster.create(mapping), "True Mapped"))
}

pub fn message(object: &Value) -> String {
    text(&condition(object, "Ready")["message"])
}

/// Waits until the ledger claims each line that was about to be written, and returns it.
pub fn await_ledger(cluster: &Cluster) -> Value {
    eventually("a ledger with no intents", || {
        let stored = cluster.request("GET", LEDGER, &Value::Null).text;
        let ledger = serde_json::from_str::<Value>(&stored).ok()?["data"]["ledger"].take();
        serde_json::from_str::<Value>(ledger.as_str()?).ok().filter(|ledger| ledger["intents"] == json!({}))
    })
}

fn set_roles(cluster: &Cluster, roles: &str) {
    cluster.patch(&format!("{AWS_AUTH}?fieldManager=terraform"), json!({"data": {"mapRoles": roles}}));
}

/// As eksctl does: read, change, and write with the version.
pub fn append(kube: &Kube, name: &str) {
    until("an append", || {
        let mut map = kube.get(AWS_AUTH);
        map["data"]["mapRoles"] =
            format!("{}- rolearn: {} # theirs\n", text(&map["data"]["mapRoles"]), role(name)).into();
        kube.request("PUT", AWS_AUTH, &map).is_ok()
    });
}

#[test]
fn a_mapping_comes_and_goes_beside_foreign_entries_that_keep_every_byte() {
    let foreign =
        format!("{NODE_ENTRY}- {{roleARN: {}, groups: [system:masters]}}\n", role("ops")).replace('\n', "\r\n");
    let data = json!({"mapRoles": foreign, "mapAccounts": "- 012345670123\n", "other": "x"});
    let cluster = with_map(data.clone());
    let rest = json!({"binaryData": {"b": "AAE="}, "metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}, "finalizers": ["example.com/f"]}});
    cluster.patch(AWS_AUTH, rest.clone());
    let operator = cluster.operate(only(&[GATE]));
    operator.await_pass(GATE);
    assert!(cluster.writes_of(&operator).is_empty());

    let dev = mapped(&cluster, with_spec(mapping("dev"), json!({"arn": role("teams/Dev")})));
    let status = cluster.get(&dev)["status"].clone();
    assert_eq!((text(&status["writtenARN"]), text(&status["canonicalARN"])), (role("Dev"), role("teams/dev")));
    assert_has(text(&status["warnings"][0]), "path is left out");
    assert!(cluster.map_roles().starts_with(&foreign) && has_role(&cluster.map_roles(), "Dev"));
    let session = cluster.create(example("refused/session-mapping"));
    assert_has(message(&cluster.reaches(&session, "False InvalidARN")), &role("Reader"));
    cluster.warning("InvalidARN");

    let operator = cluster.assert_quiet_restart(operator, GATE);
    cluster.patch(&dev, json!({"spec": {"arn": role("renamed")}}));
    cluster.reaches(&dev, "True Mapped");
    assert!(has_role(&cluster.map_roles(), "renamed") && !has_role(&cluster.map_roles(), "Dev"));
    cluster.delete(&dev);
    cluster.field_becomes(AWS_AUTH, "/data", data.clone());

    let late = mapped(&cluster, mapping("late"));
    operator.stop();
    cluster.delete(&late);
    let _operator = cluster.launch().start();
    cluster.field_becomes(AWS_AUTH, "/data", data);
    let stored = cluster.get(AWS_AUTH);
    assert_eq!(stored["metadata"]["annotations"], rest["metadata"]["annotations"]);
    assert_eq!(merged(stored.clone(), rest), stored);
}

#[test]
fn another_clients_appends_survive_between_our_read_and_our_write() {
    let cluster = with_map(json!({"mapRoles": NODE_ENTRY}));
    let (proxy, kube, mut first) = (Proxy::to(&cluster), Kube::clone(&cluster), true);
    proxy.set(move |line| {
        if line.starts_with(&format!("PUT {AWS_AUTH}")) && std::mem::take(&mut first) {
            append(&kube, "fargate-pods");
        }
        Fault::Pass
    });
    let _operator = cluster.install(only(&[GATE])).launch().through(&proxy).start();
    mapped(&cluster, mapping("dev"));
    assert_has(cluster.map_roles(), "role/fargate-pods # theirs");
    std::thread::scope(|scope| {
        scope.spawn(|| (0..50).for_each(|n| append(&cluster, &format!("theirs-{n}"))));
        (0..50).for_each(|n| drop(cluster.create(mapping(&format!("ours-{n}")))));
    });
    becomes(|| cluster.map_roles().matches("role/ours-").count(), 50);
    assert_eq!(cluster.map_roles().matches("# theirs").count(), 51);
}

#[test]
fn a_missing_map_is_created_without_overwriting_one_that_eks_creates_first() {
    let cluster = Cluster::start();
    let (proxy, kube, mut first) = (Proxy::to(&cluster), Kube::clone(&cluster), true);
    proxy.set(move |line| {
        if line.starts_with(&format!("PATCH {AWS_AUTH}")) && std::mem::take(&mut first) {
            kube.create(aws_auth(json!({"mapRoles": NODE_ENTRY})));
        }
        Fault::Pass
    });
    let operator = cluster.install(only(&[GATE])).launch().through(&proxy).start();
    operator.await_pass(GATE);
    assert!(!cluster.exists(AWS_AUTH));
    let dev = mapped(&cluster, mapping("dev"));
    assert!(cluster.map_roles().starts_with(NODE_ENTRY));
    cluster.delete(AWS_AUTH);
    until("a new map", || has_role(&cluster.map_roles(), "dev"));
    cluster.delete(&dev);
    becomes(|| cluster.map_roles(), "[]\n");

    let ours = Kube::new(&cluster.write("ours", kubeconfig(cluster.address(), cluster.token(helm::RELEASE), "")));
    let other = object("v1", "ConfigMap", "kube-system", "other", json!({}));
    assert_eq!(
        [ours.try_create(&other).code, ours.request("GET", &collection_of(&other), &Value::Null).code],
        [403, 403]
    );
}

#[test]
fn foreign_entries_are_not_shadowed_and_are_adopted_only_on_request() {
    let entry =
        |field, name| format!("- {field}: {}\n  username: {name}\n  groups: [viewers, developers]\n", role(name));
    let data = json!({"mapRoles": entry("rolearn", "Admin") + &entry("rolearn", "equal"), "mapUsers": entry("userarn", "Other")});
    let cluster = with_map(data.clone());
    let operator = cluster.operate(only(&[GATE]));
    for name in ["admin", "other"] {
        cluster.reaches(&cluster.create(mapping(name)), "False ForeignEntryConflict");
    }
    let equal = cluster.create(mapping("equal"));
    assert_has(message(&cluster.reaches(&equal, "True AlreadyPresent")), "will not revoke access");
    let twin = cluster.create(with_spec(mapping("twin"), json!({"arn": role("EQUAL")})));
    cluster.reaches(&twin, "False DuplicateMapping");
    cluster.delete(&twin);
    assert!(cluster.writes_of(&operator).iter().all(|uri| !uri.contains("aws-auth")));
    operator.stop();

    let _operator = cluster.operate(values(json!({"adoptExisting": true})));
    cluster.reaches(&equal, "True Mapped");
    assert_eq!(cluster.get(AWS_AUTH)["data"], data);
    cluster.delete(&equal);
    becomes(|| cluster.map_roles(), entry("rolearn", "Admin"));
}

#[test]
fn an_unparsable_key_a_failed_read_and_a_newer_record_cause_no_write() {
    let broken = format!("{NODE_ENTRY}- rolearn: \"unclosed\n");
    let cluster = with_map(json!({"mapRoles": broken}));
    let proxy = Proxy::to(&cluster);
    proxy.set(
        |line| if line.starts_with("GET") && line.contains("configmaps") { Fault::Status(500) } else { Fault::Pass },
    );
    cluster.install(only(&[GATE]));
    let dev = cluster.create(mapping("dev"));
    let user = cluster.create(with_spec(mapping("user"), json!({"arn": "arn:aws:iam::111122223333:user/ops/user"})));
    let operator = cluster.launch().through(&proxy).start();
    until("a failed read", || {
        operator.metric("reconcile_errors_total{controller=\"IdentityMappings\",reason=\"WatchFailed\"}") > Some(0.0)
    });
    assert!(cluster.writes_of(&operator).is_empty());

    proxy.heal();
    for said in [message(&cluster.reaches(&dev, "False AwsAuthUnparsable")), cluster.warning("AwsAuthUnparsable")] {
        assert_has(&said, "mapRoles in kube-system/aws-auth cannot be parsed, at line 6");
        assert_has(&said, "nobody in mapRoles can log in");
    }
    cluster.reaches(&user, "True Mapped");
    assert_eq!(cluster.map_roles(), broken);
    assert_has(text(&cluster.get(AWS_AUTH)["data"]["mapUsers"]), "user/ops/user");

    await_ledger(&cluster);
    cluster.patch(LEDGER, json!({"data": {"version": "2"}}));
    cluster.reaches(&user, "False RecordTooNew");
    let newer = cluster.patch(AWS_AUTH, json!({"data": {"mapRoles": NODE_ENTRY}}));
    cluster.reaches(&dev, "False RecordTooNew");
    assert_eq!(cluster.get(AWS_AUTH), newer);
}

#[test]
fn drift_is_repaired_until_it_becomes_a_fight_which_delays_no_revocation() {
    let (cluster, _operator) = start();
    let (dev, leaver) = (mapped(&cluster, mapping("dev")), mapped(&cluster, mapping("leaver")));
    let good = cluster.map_roles();
    let drifted = good.replacen(", \"viewers\"", "", 1);
    for _ in 0..5 {
        set_roles(&cluster, &drifted);
        becomes(|| cluster.map_roles(), good.as_str());
    }
    assert_has(cluster.warning("Contested"), "\"terraform\"");
    set_roles(&cluster, &drifted);
    cluster.reaches(&dev, "False Contested");
    cluster.delete(&leaver);
    until("the revocation", || !has_role(&cluster.map_roles(), "leaver"));
    assert!(drifted.starts_with(&cluster.map_roles()));
}

#[test]
fn a_rival_that_restores_an_older_copy_is_a_fight_too() {
    let (cluster, _operator) = start();
    mapped(&cluster, mapping("early"));
    let copy = cluster.get(AWS_AUTH);
    let late = mapped(&cluster, mapping("late"));
    for _ in 0..6 {
        until("the entry", || has_role(&cluster.map_roles(), "late"));
        cluster.patch(AWS_AUTH, json!({"data": copy["data"]}));
    }
    cluster.reaches(&late, "False Contested");
    mapped(&cluster, mapping("new"));
    assert!(!has_role(&cluster.map_roles(), "late"));
}

#[test]
fn an_entry_that_a_policy_refuses_delays_no_other_change() {
    let (cluster, operator) = start();
    let [leaver, mover] = ["leaver", "mover"].map(|name| mapped(&cluster, mapping(name)));
    let policy = |kind, spec| {
        cluster.create(object("admissionregistration.k8s.io/v1", kind, "", "no-bad", json!({"spec": spec})))
    };
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "resourceNames": ["aws-auth"], "operations": ["UPDATE"]});
    let check = json!({"expression": "!object.data.mapRoles.contains('role/bad')"});
    policy("ValidatingAdmissionPolicy", json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}));
    let binding =
        policy("ValidatingAdmissionPolicyBinding", json!({"policyName": "no-bad", "validationActions": ["Deny"]}));
    let trial = json!({"data": {"mapRoles": "role/bad"}});
    until("the policy", || !cluster.request("PATCH", &format!("{AWS_AUTH}?dryRun=All"), &trial).is_ok());
    let bad = cluster.create(mapping("bad"));
    cluster.reaches(&bad, "False RequestRefused");
    // Frozen, so that the good and the bad arrive together.
    operator.signal("STOP");
    let batch = ["good-1", "bad-1", "good-2", "good-3", "bad-2"].map(|name| cluster.create(mapping(name)));
    operator.signal("CONT");
    for new in &batch {
        let is_good = new.contains("/good-");
        cluster.reaches(new, if is_good { "True Mapped" } else { "False RequestRefused" });
    }
    assert_eq!(cluster.map_roles().matches("role/good-").count(), 3);
    batch.iter().for_each(|new| cluster.delete(new));
    cluster.patch(&leaver, json!({"spec": {"groups": ["demoted"]}}));
    until("the update", || cluster.map_roles().contains("demoted"));
    // An update that is refused in turn holds back no revocation either.
    cluster.patch(&mover, json!({"spec": {"username": "role/bad"}}));
    assert_eq!(cluster.reaches(&mover, "False RequestRefused")["status"]["writtenARN"], role("mover"));
    cluster.delete(&leaver);
    until("the revocation", || !has_role(&cluster.map_roles(), "leaver"));

    // The last line goes. Status must not claim it back.
    cluster.patch(&mover, json!({"spec": {"arn": role("bad-too"), "username": "mover"}}));
    becomes(|| cluster.map_roles(), NODE_ENTRY);
    cluster.field_becomes(&mover, "/status/ownedEntry", Value::Null);
    let theirs =
        format!("{NODE_ENTRY}- {{rolearn: '{}', username: mover, groups: [developers, viewers]}}\n", role("mover"));
    let kept = json!({"annotations": {"gitops-runtime.io/keep-lines": role("mover")}});
    cluster.patch(AWS_AUTH, json!({"metadata": kept, "data": {"mapRoles": theirs}}));
    cluster.delete(&binding);
    cluster.reaches(&bad, "True Mapped");
    assert!(cluster.map_roles().starts_with(&theirs));
}

#[test]
fn ownership_survives_reformatting_and_a_lost_ledger() {
    let (cluster, operator) = start();
    let (a, b) = (mapped(&cluster, mapping("a")), mapped(&cluster, mapping("b")));
    let ledger = await_ledger(&cluster);
    operator.stop();
    let mut entries: Vec<Value> = serde_saphyr::from_str(&cluster.map_roles()).unwrap();
    entries.reverse();
    entries[0]["groups"] = json!(["viewers", "developers"]);
    set_roles(&cluster, &format!("{:#}", json!(entries)));
    cluster.delete(LEDGER);
    let _operator = cluster.launch().start();
    cluster.warning("LedgerLost");
    assert_eq!(await_ledger(&cluster), ledger);
    assert_eq!(cluster.map_roles(), format!("{:#}", json!(entries)));
    cluster.delete(&a);
    cluster.delete(&b);
    becomes(|| serde_json::from_str::<Value>(&cluster.map_roles()).unwrap(), json!([entries[2]]));
}

#[rstest]
fn node_entries_are_released_unless_the_annotation_says_otherwise(#[values(false, true)] during_downtime: bool) {
    let (cluster, operator) = start();
    let node = node_mapping;
    let all = [
        node("node"),
        annotated(node("removed"), ON_DELETE, "Remove"),
        annotated(mapping("kept"), ON_DELETE, "keep"),
        mapping("late"),
    ];
    let paths = all.map(|mapping| mapped(&cluster, mapping));
    let _operator = if during_downtime {
        let record = || await_ledger(&cluster);
        let before = record();
        cluster.patch(&paths[3], annotated(json!({}), ON_DELETE, "keep"));
        until("the annotation to be recorded", || record() != before);
        operator.stop();
        paths.iter().for_each(|path| cluster.delete(path));
        cluster.launch().start()
    } else {
        // Frozen, so that the annotation and the deletion arrive together.
        operator.signal("STOP");
        cluster.patch(&paths[3], annotated(json!({}), ON_DELETE, "keep"));
        paths.iter().for_each(|path| cluster.delete(path));
        operator.signal("CONT");
        operator
    };
    assert_has(cluster.warning("NodeEntryReleased"), &role("node"));
    mapped(&cluster, mapping("later"));
    assert_eq!(
        ["node", "removed", "kept", "late"].map(|name| has_role(&cluster.map_roles(), name)),
        [true, false, true, true]
    );
    cluster.reaches(&cluster.create(node("node")), "True AlreadyPresent");
}

#[rstest]
fn deleting_or_recreating_the_crd_revokes_nothing(#[values(false, true)] during_downtime: bool) {
    let (cluster, operator) = start();
    mapped(&cluster, mapping("a"));
    mapped(&cluster, mapping("b"));
    let before = cluster.map_roles();
    let mut operator = Some(operator);
    if let Some(running) = operator.take_if(|_| during_downtime) {
        running.stop();
    }
    cluster.delete_crd(MAPPING_CRD)();
    let _operator = operator.unwrap_or_else(|| cluster.launch().start());
    assert_has(cluster.warning("Orphaned"), "restore the mapping");
    let restored = mapped(&cluster, mapping("a"));
    assert_eq!(cluster.map_roles(), before);
    cluster.delete(&restored);
    until("the revocation", || !has_role(&cluster.map_roles(), "a"));
    assert!(has_role(&cluster.map_roles(), "b"));
}

#[test]
fn a_duplicate_that_is_restored_before_the_owner_gains_nothing() {
    let (cluster, _operator) = start();
    let duplicate = with_spec(mapping("duplicate"), json!({"arn": role("owner"), "groups": ["system:masters"]}));
    mapped(&cluster, mapping("owner"));
    cluster.reaches(&cluster.create(duplicate.clone()), "False DuplicateMapping");
    let before = cluster.map_roles();
    cluster.delete_crd(MAPPING_CRD)();

    let duplicate = cluster.create(duplicate);
    assert_has(message(&cluster.reaches(&duplicate, "False Orphaned")), "restore that mapping");
    assert_eq!(cluster.map_roles(), before);
    mapped(&cluster, mapping("owner"));
    cluster.reaches(&duplicate, "False DuplicateMapping");
    assert_eq!(cluster.map_roles(), before);
}

#[test]
fn a_revocation_passes_an_entry_at_a_lower_indent_and_says_when_it_has_to_wait() {
    let cluster = with_map(json!({"mapRoles": "  - rolearn: foreign\n"}));
    let _operator = cluster.operate(only(&[GATE]));
    let [first, second] = ["first", "second"].map(|name| mapped(&cluster, mapping(name)));
    append(&cluster, "dead");
    assert_has(cluster.warning("IgnoredText"), "ends before line 8");
    cluster.delete(&first);
    until("the revocation", || !has_role(&cluster.map_roles(), "first"));

    let readable = cluster.map_roles();
    set_roles(&cluster, &format!("\t\n{readable}"));
    cluster.reaches(&second, "False AwsAuthUnparsable");
    cluster.delete(&second);
    let waiting = format!("the line for {} cannot be revoked yet", role("second"));
    until("a Warning", || cluster.events("AwsAuthUnparsable").iter().any(|it| text(&it["message"]).contains(&waiting)));
    set_roles(&cluster, &readable);
    becomes(|| cluster.map_roles(), format!("  - rolearn: foreign\n- rolearn: {} # theirs\n", role("dead")));
}

#[test]
fn a_failing_write_is_not_searched_for_a_culprit_but_the_revocation_gets_its_own_try() {
    let cluster = with_map(json!({"mapRoles": NODE_ENTRY}));
    let proxy = Proxy::to(&cluster);
    let operator = cluster.install(only(&[GATE])).launch().through(&proxy).start();
    let leaver = mapped(&cluster, mapping("leaver"));
    // Their claims are stored by this, so that the next first write is of all four changes.
    proxy.set(|line| if line.starts_with(&format!("PUT {AWS_AUTH}")) { Fault::Status(500) } else { Fault::Pass });
    let newcomers = ["a", "b", "c"].map(|name| cluster.create(mapping(name)));
    newcomers.iter().for_each(|new| drop(cluster.reaches(new, "False RequestFailed")));
    operator.stop();
    cluster.delete(&leaver);
    let mut writes = 0;
    proxy.set(move |line| {
        let is_write = line.starts_with(&format!("PUT {AWS_AUTH}"));
        writes += usize::from(is_write);
        if is_write && writes != 2 { Fault::Status(500) } else { Fault::Pass }
    });
    let _operator = cluster.launch().through(&proxy).start();
    becomes(|| cluster.map_roles(), NODE_ENTRY);
    proxy.heal();
    newcomers.iter().for_each(|new| drop(cluster.reaches(new, "True Mapped")));
}

#[test]
fn the_charts_mappings_need_no_crd_win_over_objects_and_are_revoked_with_their_value() {
    let cluster = Cluster::start();
    let declared =
        json!([{"arn": role("admin"), "username": "no"}, {"name": "bad", "arn": role("ADMIN"), "username": "x"}]);
    let operator = cluster.operate(merged(values(json!({"mappings": declared})), json!({"crds": {"enabled": false}})));
    until("the entry", || cluster.map_roles().contains("username: \"no\""));
    assert_has(cluster.warning("DuplicateMapping"), "identity.mappings, \"bad\"");
    cluster.install(values(json!({"mappings": declared})));
    let object = cluster.create(mapping("admin"));
    cluster.reaches(&object, "False DuplicateMapping");
    cluster.delete(&object);
    operator.stop();
    let _operator = cluster.operate(only(&[GATE]));
    becomes(|| cluster.map_roles(), "[]\n");
}

#[test]
fn the_authenticators_sample_maps_are_extended_and_restored() {
    let (cluster, _operator) = start();
    let stand_in = |bar: &str, roles: &str| {
        let roles: String = roles.lines().map(|line| format!("    {line}\n")).collect();
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: aws-auth\ndata:\n  mapRoles:{bar}\n{roles}")
    };
    let sample = |name: &str, stand_in| upstream(&format!("aws-iam-authenticator/{name}.yaml")).unwrap_or(stand_in);
    // Without its bar the list is no string, so a cluster takes this one only once the bar is back.
    let missing_bar = sample("aws-auth-missing-bar", stand_in("", NODE_ENTRY));
    assert_has(cluster.request("PUT", AWS_AUTH, &yaml_documents(&missing_bar)[0]).text, "of type string");
    for yaml in [
        sample("aws-auth", stand_in(" |", NODE_ENTRY)),
        sample("aws-auth-crazy-case-keys", stand_in(" |", &NODE_ENTRY.replace("rolearn", "RoleARN"))),
        sample("aws-auth-space-out-of-place", stand_in(" |", &format!("{NODE_ENTRY}     - joined\n"))),
        missing_bar.replace("mapRoles:\n", "mapRoles: |\n"),
    ] {
        let sample = yaml_documents(&yaml).remove(0);
        cluster.request("PUT", AWS_AUTH, &sample).json();
        let theirs = text(&sample["data"]["mapRoles"])
            .split_whitespace()
            .find(|word| word.starts_with("arn:"))
            .map(String::from);
        let clash = cluster.create(with_spec(mapping("clash"), json!({"arn": theirs})));
        cluster.reaches(&clash, "False ForeignEntryConflict");
        [mapped(&cluster, mapping("dev")), clash].iter().for_each(|path| cluster.delete(path));
        cluster.field_becomes(AWS_AUTH, "/data", sample["data"].clone());
    }
}

#[test]
fn a_cold_start_writes_the_map_once_and_one_change_rewrites_no_other_status() {
    let cluster = Cluster::start();
    cluster.install(only(&[GATE]));
    in_parallel(600, |n| drop(cluster.create(mapping(&format!("m{n}")))));
    let (proxy, pages) = (Proxy::to(&cluster), Arc::new(AtomicUsize::new(0)));
    let failed = pages.clone();
    proxy.set(move |line| {
        if line.contains("continue=") && failed.fetch_add(1, SeqCst) == 1 { Fault::Status(500) } else { Fault::Pass }
    });
    let operator = cluster.launch().through(&proxy).start();
    operator.metric_becomes("objects_not_ready{controller=\"IdentityMappings\"}", 0.0);
    await_ledger(&cluster);
    mapped(&cluster, mapping("one-more"));
    // Two writes of the map with one of the ledger on either side of each, 601 statuses, and 21 Events for the first
    // write and one for the second.
    becomes(|| cluster.writes_of(&operator).len(), 629);
    assert!(pages.load(SeqCst) > 2);
    assert_eq!(cluster.map_roles().matches("rolearn").count(), 601);
}

#[rstest]
fn under_another_projects_crd_it_maps_and_says_that_status_fails(#[values(false, true)] has_status: bool) {
    let cluster = Cluster::start();
    let mut crd = stand_in_crd("iamauthenticator.k8s.aws/v1alpha1", "IAMIdentityMapping", "Cluster", has_status);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = json!({"status": {"type": "object"}});
    let authenticators = upstream("aws-iam-authenticator/iamidentitymapping-crd.yaml").filter(|_| has_status);
    cluster.apply(&authenticators.unwrap_or(crd.to_string()), &[]);
    let operator = cluster.operate(merged(only(&[GATE]), json!({"crds": {"enabled": false}})));
    cluster.create(mapping("dev"));
    operator.await_log(if has_status { "drops conditions" } else { "HTTP 404" });
    assert!(has_role(&cluster.map_roles(), "dev"));
}

/// The steps of docs/identity-mappings.md.
#[test]
fn moving_from_rustrial_loses_no_entry_at_any_revision() {
    let written = |name: &str| format!("- rolearn: {}\n  username: u\n  groups: null\n", role(name));
    let roles = ["dev", "teams/dormant", "additional", "stale"].map(written).concat();
    let cluster = with_map(json!({"mapRoles": roles, "mapUsers": "[]\n"}));
    let (before, since) = (cluster.map_roles(), cluster.get(AWS_AUTH)["metadata"]["resourceVersion"].clone());
    cluster.apply(
        &stand_in_crd("iamauthenticator.k8s.aws/v1alpha1", "IAMIdentityMapping", "Cluster", false).to_string(),
        &[],
    );
    let theirs = |name: &str, arn| with_spec(mapping(name), json!({"arn": role(arn), "username": "u", "groups": []}));
    let [dev, dormant] =
        [theirs("dev", "dev"), theirs("dormant", "teams/dormant")].map(|mapping| cluster.create(mapping));
    let no_spec =
        cluster.create(object("iamauthenticator.k8s.aws/v1alpha1", "IAMIdentityMapping", "", "no-spec", json!({})));
    cluster.old_release(&theirs("additional", "additional"));

    let identity = |dry_run| {
        values(
            json!({"adoptExisting": true, "dryRun": dry_run, "mappings": [{"arn": role("additional"), "username": "u"}]}),
        )
    };
    let operator = cluster.install_with(identity(true), &["--take-ownership", "--force-conflicts"]).launch().start();
    assert_has(message(&cluster.reaches(&dev, "False DryRun")), "would adopt");
    assert_has(message(&cluster.reaches(&dormant, "False DryRun")), "would start to work");
    cluster.reaches(&no_spec, "False InvalidSpec");
    let writes = cluster.writes_of(&operator);
    assert!(!writes.is_empty() && writes.iter().all(|uri| uri.contains("/status")), "{writes:?}");
    operator.stop();

    let _operator = cluster.operate(identity(false));
    cluster.reaches(&dev, "True Mapped");
    cluster.reaches(&dormant, "True Mapped");
    run(&mut cluster.helm(&["uninstall", "old"]));
    cluster.gone(&at(MAPPINGS, "additional"));
    mapped(&cluster, mapping("afterwards"));
    let revisions = cluster.history("/api/v1/namespaces/kube-system/configmaps", &since);
    let revisions: Vec<_> =
        revisions.iter().filter(|event| event["object"]["metadata"]["name"] == "aws-auth").collect();
    assert!(
        revisions.len() >= 2
            && revisions.iter().all(|event| text(&event["object"]["data"]["mapRoles"]).starts_with(&before))
    );
}

//! What only a cluster shows: pruning, the webhook, the guard, the schema, and adoption.

use super::*;
use crate::admission::await_webhook;
use crate::support::helm::DEPLOYMENT;

const ON_DELETE: &str = "gitops-runtime.io/on-delete";

fn with_identity(identity: Value) -> Value {
    merged(only(&["IdentityMappings"]), json!({"identity": identity}))
}

#[test]
fn only_prune_deletes_and_the_guards_digest_is_the_operators() {
    let cluster = Cluster::start();
    let operator =
        cluster.operate(with_identity(json!({"revocationGuard": {"enabled": true, "max": 1, "settle": "1s"}})));
    let paths = ["a", "b", "c"].map(|name| path_of(&cluster.reaches(&cluster.create(mapping(name)), "True Mapped")));
    plan(&cluster, &[mapping("a")], &[]).expect(0, &[]);
    let pruned = plan(&cluster, &[mapping("a")], &["--prune"]).expect(1, &["hold b", "hold c"]).json();
    assert_eq!(pruned["settings"]["after"], "the cluster's Deployment gitops-runtime/gitops-runtime");

    operator.stop();
    paths[1..].iter().for_each(|path| cluster.delete(path));
    let _operator = cluster.launch().start();
    let confirm = format!("identity.revocationGuard.confirm={} ", text(&pruned["guard"]["digest"]));
    assert_has(cluster.warning("RevocationsHeld"), &confirm);
    let standing = plan(&cluster, &[mapping("a")], &["--prune"]);
    assert_eq!(standing.expect(0, &[]).json()["guard"], pruned["guard"]);
}

#[test]
fn the_webhook_and_kubectl_leave_what_the_plan_says_they_leave() {
    let cluster = Cluster::start();
    let webhook = json!({"webhook": {"enabled": true, "failurePolicy": "Fail"}});
    let _operator = cluster.operate(merged(with_identity(json!({})), webhook));
    await_webhook(&cluster);
    apply(&cluster, &[mapping("a")]).unwrap();
    let path = path_of(&cluster.reaches(&path_of(&mapping("a")), "True Mapped"));

    let refused = [with_spec(mapping("a"), json!({"arn": role("*")}))];
    plan(&cluster, &refused, &[]).expect(2, &["InvalidARN a"]);
    assert_has(apply(&cluster, &refused).unwrap_err(), "InvalidARN");

    let by_hand = json!({"spec": {"expiresAt": "2001-01-01T00:00:00Z"}}).to_string();
    run(&mut cluster.kubectl(&["patch", "iamidentitymapping", "a", "--type=merge", "--patch", &by_hand]));
    cluster.reaches(&path, "False Expired");
    let edited = [annotated(mapping("a"), ON_DELETE, "remove")];
    plan(&cluster, &edited, &[]).expect(0, &[]);
    apply(&cluster, &edited).unwrap();
    assert!(cluster.get(&path)["spec"]["expiresAt"].is_string());
}

#[test]
fn the_plugin_refuses_by_the_schema_just_what_the_server_refuses() {
    let cluster = Cluster::start();
    cluster.install(json!({}));
    let times = [
        "2999-01-01T00:00:00Z",
        "2999-01-01t00:00:00.5+01:00",
        "2999-01-01",
        "2999-01-01T00:00:00",
        "2999-01-01 00:00:00Z",
        "2999-02-30T00:00:00Z",
        "2999-01-01T00:00Z",
        "2999-01-01T23:59:60Z",
        "2999-01-01T00:00:00+0100",
    ];
    let names = ["a.b", "a..b", "-a", "A", "a_b", &"a".repeat(253), &"a".repeat(254)];
    let mut objects = Vec::from(times.map(|time| with_spec(mapping("a"), json!({"expiresAt": time}))));
    objects.extend(names.map(|name| merged(mapping("a"), json!({"metadata": {"name": name}}))));
    let marks = [
        ("a.example/b_c", "d"),
        ("a b", "c"),
        ("a/b/c", "d"),
        ("a", "b c"),
        ("A.example/b", ""),
        ("a", &"b".repeat(64)),
    ];
    for (key, value) in marks {
        objects.extend(
            ["labels", "annotations"].map(|field| merged(mapping("a"), json!({"metadata": {field: {key: value}}}))),
        );
    }
    objects.extend([
        with_spec(mapping("a"), json!({"groups": null})),
        with_spec(mapping("a"), json!({"groups": [null]})),
        with_spec(mapping("a"), json!({"group": ["a"]})),
        with_spec(mapping("a"), json!({"username": 1})),
        with_spec(mapping("a"), json!({"username": "u".repeat(2048), "groups": vec!["g"; 1000]})),
        with_spec(mapping("a"), json!({"username": "u".repeat(2049)})),
        with_spec(mapping("a"), json!({"groups": vec!["g"; 1001]})),
        merged(mapping("a"), json!({"metadata": {"annotation": {"a": "b"}}})),
        annotated(mapping("a"), "large", &"a".repeat(256 << 10)),
        with_spec(source("a"), json!({"destinations": []})),
        with_spec(source("a"), json!({"source": {"anything": 1}})),
        with_spec(source("a"), json!({"suspend": "true"})),
        with_spec(vendor("a"), json!({"displayName": "é".repeat(256)})),
        with_spec(vendor("a"), json!({"displayName": "é".repeat(257)})),
        with_spec(vendor("a"), json!({"countryOfIncorporation": "DEU"})),
        with_spec(vendor("a"), json!({"complianceProfile": {"dataCategories": ["Billing"]}})),
    ]);
    let base = manifests(&cluster, &[]);
    for object in objects {
        let url = format!("{}?dryRun=All&fieldValidation=Strict", collection_of(&object));
        let reply = cluster.request("POST", &url, &object);
        let run = plan(&cluster, std::slice::from_ref(&object), &["--base", base.to_str().unwrap()]);
        assert_eq!(run.code, if reply.is_ok() { 1 } else { 2 }, "{reply:?} {run:?}");
    }
}

#[test]
fn imported_mappings_take_their_entries_over_and_access_names_each_owner() {
    let cluster = Cluster::start();
    let roles = format!(
        "{NODE_ENTRY}- roleARN: {}  # ours soon\n  username: \"n\\u202eo\"\n  groups: [b, a]\n",
        role("Old_One")
    );
    cluster.create(aws_auth(json!({"mapRoles": roles})));
    let chart = json!([{"name": "glass", "arn": role("glass"), "username": "glass"}]);
    let _operator = cluster.operate(with_identity(json!({"adoptExisting": true, "mappings": chart})));
    let expiring = with_spec(mapping("a"), json!({"expiresAt": "2999-01-01T00:00:00Z"}));
    cluster.reaches(&cluster.create(expiring), "True Mapped");
    let before = cluster.map_roles();

    let imported = Run::of(&mut command(&cluster, &["import"]));
    let [mapping] = &yaml_documents(&imported.out)[..] else { panic!("{imported:?}") };
    cluster.apply(&imported.out, &[]);
    cluster.reaches(&path_of(mapping), "True Mapped");
    assert_eq!(cluster.map_roles(), before);
    assert_eq!(Run::of(&mut command(&cluster, &["import"])).out, "");

    let owners = |run: Run| -> Value {
        items(&run.json()["entries"])
            .iter()
            .map(|row| json!([row["owner"], row["mapping"], row["expiresAt"]]))
            .collect()
    };
    let expected = json!([
        ["mapping", "a", "2999-01-01T00:00:00Z"],
        ["chart", "glass", null],
        ["mapping", mapping["metadata"]["name"], null],
        ["foreign", null, null],
    ]);
    assert_eq!(owners(Run::of(&mut command(&cluster, &["access", "--output=json"]))), expected);

    // Files with no mapping say nothing about the chart's.
    plan(&cluster, &[vendor("v")], &[]).expect(0, &[]);

    // The same from saved copies, whose ledger names the cluster's own CRD.
    let saved = manifests(
        &cluster,
        &[cluster.get(AWS_AUTH), cluster.get(LEDGER), cluster.get(MAPPINGS), cluster.get(DEPLOYMENT)],
    );
    assert_eq!(owners(Run::of(plugin().args(["access", "--output=json", "--filename"]).arg(&saved))), expected);
    plan(&cluster, std::slice::from_ref(mapping), &["--base", saved.to_str().unwrap()]).expect(1, &["revoke a"]);
}

//! What the API server makes of the rendered objects.

use crate::support::helm::*;
use crate::support::*;

/// The paths in `rendered` at which `stored` has something else.
fn differences(rendered: &Value, stored: &Value, path: String) -> Vec<String> {
    match rendered {
        Value::Object(fields) if stored.is_object() => {
            fields.iter().flat_map(|(key, value)| differences(value, &stored[key], format!("{path}.{key}"))).collect()
        }
        Value::Array(list) if stored.is_array() => {
            let indexed = list.iter().enumerate();
            indexed.flat_map(|(index, item)| differences(item, &stored[index], format!("{path}[{index}]"))).collect()
        }
        _ => Vec::from_iter((rendered != stored).then_some(path)),
    }
}

/// A field that the server drops is a difference that Argo CD can never sync away.
fn assert_accepted_whole(cluster: &Cluster, release: &str, values_file: &str, settings: &str) {
    let mut helm = tool("helm");
    helm.args(["template", release, CHART, "--namespace=123", "--set", settings]);
    let objects = yaml_documents(&run(helm.arg("--values").arg(cluster.write("values.yaml", values_file))));
    assert_eq!(of_kind(&objects, "Service").len(), 2);
    for object in objects {
        let reply = cluster.dry_create(&object);
        assert!(reply.is_ok(), "the release {release}: {}", reply.text);
        assert_eq!(differences(&object, &reply.json(), path_of(&object)), [""; 0]);
    }
}

#[test]
fn odd_release_names_and_unquoted_values_give_objects_that_the_server_keeps_whole() {
    let cluster = Cluster::start();
    cluster.namespace("123");
    let longest = "1234567890".repeat(5) + "1-3";
    for release in
        ["1", "1e3", "0x1f", "1.2.3", "2026-01-31", "true", "null", "y", &longest, &longest.replace('1', "a")]
    {
        let settings = "metrics.enabled=true,crds.enabled=false,featureGates.KopsBootstrap=true,kops.namespaces={*}";
        assert_accepted_whole(&cluster, release, "", settings);
    }
    let unquoted = include_str!("../../samples/values-like-numbers.yaml").replace('"', "");
    assert_accepted_whole(&cluster, RELEASE, &unquoted, "webhook.drainSeconds=0");
    let cut_at_dashes = format!("fullnameOverride={}---b", "a".repeat(53));
    assert_accepted_whole(&cluster, RELEASE, "{metrics: {enabled: true}, operator: {debug: true}}", &cut_at_dashes);
}

/// `tests/chart/crds.rs` checks every field. This checks that the descriptions reach kubectl.
#[test]
fn kubectl_explain_describes_the_spec_and_status_of_every_kind() {
    let cluster = Cluster::start();
    cluster.install(only(&GATES));
    let crds = cluster.list(CRDS);
    assert_eq!(crds.len(), 7);
    for crd in crds {
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        for (part, field) in schema["properties"].as_object().unwrap() {
            let path = format!("{}.{part}", text(&crd["spec"]["names"]["plural"]));
            let explained = eventually(&path, || attempt(&mut cluster.kubectl(&["explain", &path])).ok());
            assert!(!explained.contains("<no description>") && !explained.contains("<empty>"), "{explained}");
            assert_has(explained, &text(&field["description"])[..20]);
        }
    }
}

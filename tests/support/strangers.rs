//! Other teams' objects, made to be costly.

use std::io::Write;

use base64::prelude::*;

use super::*;

/// Not ours, with `values` bytes of Helm values, a last-applied annotation and a status.
pub fn foreign_application(namespace: &str, name: &str, values: usize) -> Value {
    let line = format!("{name}-setting: \"some value\"\n");
    let helm = json!({"values": line.repeat(values / line.len())});
    let source = json!({"repoURL": "https://charts.example", "chart": name, "targetRevision": "1.0.0", "helm": helm});
    let manifest = with_spec(application(namespace, name, "default", name), json!({"source": source}));
    let resource = |n| json!({"version": "v1", "kind": "Service", "namespace": name, "name": format!("{name}-{n}"), "status": "Synced"});
    let resources: Vec<_> = (0..12).map(resource).collect();
    let status = json!({"sync": {"status": "Synced"}, "health": {"status": "Healthy"}, "resources": resources});
    let applied = manifest.to_string();
    merged(annotated(manifest, "kubectl.kubernetes.io/last-applied-configuration", &applied), json!({"status": status}))
}

/// About `bytes` of JSON, in the shape that takes the most memory as a tree.
pub fn small_objects(bytes: usize) -> Value {
    json!({"items": vec![json!({"a": {"b": {"c": 1}}}); bytes / 20]})
}

pub fn with_helm_values(object: Value, values: Value) -> Value {
    with_spec(object, json!({"source": {"repoURL": "https://charts.example", "helm": {"valuesObject": values}}}))
}

/// A labelled ConfigMap of 50 small scripts, each of which unpacks to 250 KB of YAML, and one real one as `value`.
pub fn compressed_scripts(name: &str) -> Value {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    packer.write_all(format!("a: [{}]\n", "1,".repeat(125_000)).as_bytes()).unwrap();
    let packed = BASE64_STANDARD.encode(packer.finish().unwrap());
    let script = format!("#!/bin/bash\necho \"{packed}\" | base64 -d | gzip -d > conf/kube_env.yaml\n");
    let mut data: Value = (0..50).map(|n| (format!("key-{n}"), script.clone())).collect();
    data["value"] = nodeup_script(name).into();
    merged(user_data(name, ""), json!({"kind": "ConfigMap", "data": data}))
}

/// A source whose destination has no literal start.
pub fn wildcard_source(name: &str) -> Value {
    let destinations = json!([{"server": LOCAL, "namespace": format!("*-{name}")}]);
    with_spec(source(name), json!({"sourceNamespace": format!("{name}-source"), "destinations": destinations}))
}

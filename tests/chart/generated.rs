//! Files that are made from others. `UPDATE=1 cargo test --test chart generated` rewrites them.

use std::collections::BTreeMap;
use std::path::Path;

use gitops_operator::controllers::{CONTROLLERS, Controller, crds};

use crate::support::helm::CHART;
use crate::support::*;

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(path)).unwrap_or_default()
}

#[track_caller]
fn assert_current(path: &str, expected: &str) {
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(root().join(path), expected).unwrap();
    }
    assert!(read(path) == expected, "{path} is out of date: run UPDATE=1 cargo test --test chart generated");
}

/// Rust's optional fields come out nullable, which would store a YAML `field:` as a null.
fn tidy(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            fields.retain(|key, value| key != "nullable" && value.as_array().is_none_or(|list| !list.is_empty()));
            fields.values_mut().for_each(tidy);
        }
        Value::Array(list) => list.iter_mut().for_each(tidy),
        _ => {}
    }
}

/// Adds what the shared status code promises for every kind.
fn complete(version: &mut Value, kind: &str) {
    let schema = &mut version["schema"]["openAPIV3Schema"];
    // Upstream's are commonly written with no spec at all.
    if kind.starts_with("Kops") {
        schema["required"] = json!([]);
        schema["properties"]["spec"]["default"] =
            if kind == "KopsConfigTemplate" { json!({"template": {}}) } else { json!({}) };
    }
    if let Some(status) = schema["properties"].get_mut("status") {
        // A new object then reads as in progress to Helm and Flux, not as done.
        status["default"] = json!({"observedGeneration": -1});
        status["properties"]["conditions"]["x-kubernetes-list-type"] = "map".into();
        status["properties"]["conditions"]["x-kubernetes-list-map-keys"] = json!(["type"]);
        let ready = |name, field, priority| json!({"name": name, "type": "string", "jsonPath": format!(".status.conditions[?(@.type==\"Ready\")].{field}"), "priority": priority});
        let age = json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
        let columns = version["additionalPrinterColumns"].as_array_mut().unwrap();
        columns.push(ready("Ready", "status", 0));
        columns.extend(match kind {
            // Without --output wide, these have just the columns of Milo's own CRDs.
            "Vendor" | "Subprocessor" => [age, ready("Reason", "reason", 1)],
            _ => [ready("Reason", "reason", 0), age],
        });
        columns.push(ready("Message", "message", 1));
    }
    tidy(version);
}

#[test]
fn the_charts_crds_are_those_of_the_rust_types() {
    for (gate, crd) in crds().into_iter().flat_map(|(gate, crds)| crds.into_iter().map(move |crd| (gate, crd))) {
        let (mut spec, name) = (json!(crd.spec), crd.metadata.name.unwrap());
        complete(&mut spec["versions"][0], &crd.spec.names.kind);
        tidy(&mut spec["names"]);
        assert!(
            !items(&spec["names"]["categories"]).is_empty()
                && !items(&spec["names"]["categories"]).contains(&json!("all"))
        );
        let dict = |map: Option<BTreeMap<String, String>>| {
            map.iter().flatten().map(|(k, v)| format!(" {k:?} {v:?}")).collect::<String>()
        };
        let (labels, annotations) = (dict(crd.metadata.labels), dict(crd.metadata.annotations));
        let also = if crd.spec.names.kind == "KopsControlPlane" { " .Values.kops.controlPlane" } else { "" };
        let template = format!(
            "{{{{- /* Generated from src/controllers: see tests/chart/generated.rs. */}}}}\n\
             {{{{- if and .Values.crds.enabled{also} (include \"gitops-runtime.runsHere\" (list . {gate:?})) }}}}\n\
             apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
             {{{{ include \"gitops-runtime.crdMetadata\" (dict \"root\" . \"name\" {name:?} \"labels\" (dict{labels}) \"annotations\" (dict{annotations})) }}}}\n\
             {}{{{{- end }}}}\n",
            serde_saphyr::to_string(&json!({"spec": spec})).unwrap()
        );
        assert_current(&format!("{CHART}/templates/crds/{}.yaml", crd.spec.names.plural), &template);
    }
    let files = std::fs::read_dir(root().join(CHART).join("templates/crds")).unwrap();
    assert_eq!(files.count(), crds().iter().map(|(_, crds)| crds.len()).sum::<usize>());
}

fn chart_entry(controller: &Controller) -> Value {
    let own_crds = crds().into_iter().filter(|(gate, _)| *gate == controller.gate).flat_map(|(_, crds)| crds);
    let names: Vec<_> = own_crds.map(|crd| crd.metadata.name).collect();
    let rule = controller
        .validates
        .map(|kind| json!({"apiGroups": [kind.group], "apiVersions": [kind.version], "resources": [kind.plural]}));
    json!({"crds": names, "movesToMilo": controller.milo, "validates": rule})
}

#[test]
fn the_charts_gates_are_those_of_the_table_of_controllers() {
    let gates: Value = CONTROLLERS.iter().map(|controller| (controller.gate, chart_entry(controller))).collect();
    assert_current(&format!("{CHART}/files/gates.json"), &format!("{gates:#}\n"));

    let path = format!("{CHART}/values.schema.json");
    let mut schema = read(&path);
    let section = schema.find("\"featureGates\"").unwrap();
    let start = section + schema[section..].find("        \"").unwrap();
    let end = start + schema[start..].find("\n      }").unwrap();
    let lines: Vec<_> =
        CONTROLLERS.iter().map(|it| format!(r#"        "{}": {{"type": "boolean"}}"#, it.gate)).collect();
    schema.replace_range(start..end, &lines.join(",\n"));
    assert_current(&path, &schema);
}

#[test]
fn the_values_page_is_that_of_values_yaml() {
    let yaml = read(format!("{CHART}/values.yaml"));
    let values = yaml_documents(&yaml).remove(0);
    let mut page = String::from(
        "# Values\n\n<!-- Generated from values.yaml: see tests/chart/generated.rs. -->\n\n\
         Unknown keys and bad values fail at `helm install`. `gitops-operator --help` lists the flags that these render.\n\n\
         | Value | Default | Meaning |\n|---|---|---|\n",
    );
    let (mut path, mut meaning, mut documented) = (Vec::new(), None, Vec::new());
    for line in yaml.lines().filter(|line| !line.trim().is_empty()) {
        if let Some(comment) = line.trim().strip_prefix('#') {
            meaning = comment.strip_prefix(" -- ");
            continue;
        }
        path.truncate((line.len() - line.trim_start().len()) / 2);
        path.push(line.trim().split(':').next().unwrap());
        let (name, default) = (path.join("."), values.pointer(&format!("/{}", path.join("/"))).unwrap());
        if let Some(meaning) = meaning.take() {
            page += &format!("| `{name}` | `{default}` | {meaning} |\n");
            documented.push(format!("{name}."));
        } else {
            assert!(
                default.is_object() || documented.iter().any(|parent| name.starts_with(parent)),
                "{name} has no comment"
            );
        }
    }
    assert_current("docs/values.md", &page);
}

//! What every CRD of the chart promises.

use gitops_operator::crds;

use crate::support::helm::*;
use crate::support::*;

fn specs() -> Vec<Value> {
    let gates = crds::all().map(|(gate, _)| gate);
    let objects = render(only(&gates));
    let specs: Vec<_> = of_kind(&objects, "CustomResourceDefinition").iter().map(|crd| crd["spec"].clone()).collect();
    assert_eq!(specs.len(), crds::all().iter().map(|(_, crds)| crds.len()).sum::<usize>());
    specs
}

/// The path and description of each field under `schema`.
fn fields(schema: &Value, path: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        found.extend(fields(field, &path));
        found.push((path, text(&field["description"])));
    }
    for inner in ["items", "additionalProperties"].iter().filter_map(|key| schema.get(key)) {
        found.extend(fields(inner, path));
    }
    found
}

#[test]
fn every_field_has_a_description() {
    let mut all = Vec::new();
    for spec in specs() {
        let kind = text(&spec["names"]["kind"]);
        let schema = &spec["versions"][0]["schema"]["openAPIV3Schema"];
        all.extend(fields(schema, &kind));
        all.push((kind, text(&schema["description"])));
    }
    assert!(all.iter().any(|(path, _)| path == "RestrictedGitSource.spec.project.syncWindows.timeZone"));
    let bare: Vec<_> = all.iter().filter(|(_, description)| description.is_empty()).map(|(path, _)| path).collect();
    assert!(bare.is_empty(), "give these a doc comment, and generate the CRDs again: {bare:#?}");
}

/// The texts and lists under `schema` that have no limit.
fn unlimited(schema: &Value, path: &str) -> Vec<String> {
    let is_limited = ["maxLength", "maxItems", "enum"].iter().any(|limit| schema.get(limit).is_some());
    let lacks_one = !is_limited && ["string", "array"].contains(&text(&schema["type"]).as_str());
    let fields = schema["properties"].as_object().into_iter().flatten();
    let inner = fields.map(|(name, field)| (format!("{path}.{name}"), field));
    let inner = inner.chain(schema.get("items").map(|item| (format!("{path}[]"), item)));
    inner.flat_map(|(path, schema)| unlimited(schema, &path)).chain(lacks_one.then(|| path.into())).collect()
}

#[test]
fn every_text_and_list_of_a_spec_has_a_limit() {
    for spec in specs() {
        let schema = &spec["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        assert_eq!(schema["type"], "object");
        assert_eq!(unlimited(schema, &text(&spec["names"]["kind"])), [""; 0]);
    }
}

#[test]
fn every_kind_has_a_category_and_stays_out_of_kubectl_get_all() {
    for spec in specs() {
        let categories = items(&spec["names"]["categories"]);
        assert!(!categories.is_empty() && !categories.contains(&json!("all")), "{}", spec["names"]);
    }
}

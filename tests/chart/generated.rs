//! Files that are made from others. `UPDATE=1 cargo test --test chart generated` rewrites them.

mod crd_templates;
mod rights;

use std::path::Path;

use gitops_operator::controllers::{CONTROLLERS, Controller};
use gitops_operator::crds;

use crate::support::helm::CHART;
use crate::support::*;

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(path)).unwrap_or_default()
}

#[track_caller]
fn assert_current(path: &str, expected: &str) {
    if std::env::var_os("UPDATE").is_some() && read(path) != expected {
        std::fs::write(root().join(path), expected).unwrap();
    }
    assert!(read(path) == expected, "{path} is out of date: run UPDATE=1 cargo test --test chart generated");
}

/// One test, because Helm makes the rights page from the files that the steps before it may rewrite.
#[test]
fn the_charts_generated_files_and_the_rights_page_are_current() {
    crds_are_those_of_the_rust_types();
    gates_are_those_of_the_table_of_controllers();
    defaults_are_those_of_values_yaml();
    rights::page_has_every_rule_with_its_reason();
}

fn crds_are_those_of_the_rust_types() {
    let templates = crd_templates::templates().unwrap();
    for (file, template) in &templates {
        assert_current(&format!("{CHART}/templates/crds/{file}"), template);
    }
    let files = std::fs::read_dir(root().join(CHART).join("templates/crds")).unwrap();
    assert_eq!(files.count(), templates.len());
}

fn chart_entry(controller: &Controller) -> Value {
    let own_crds = crds::all().into_iter().filter(|(gate, _)| *gate == controller.gate).flat_map(|(_, crds)| crds);
    let names: Vec<_> = own_crds.map(|crd| crd.metadata.name).collect();
    let rule = controller
        .validates
        .map(|kind| json!({"apiGroups": [kind.group], "apiVersions": [kind.version], "resources": [kind.plural]}));
    json!({"crds": names, "movesToMilo": controller.milo, "validates": rule})
}

fn gates_are_those_of_the_table_of_controllers() {
    let gates: Value = CONTROLLERS.iter().map(|controller| (controller.gate, chart_entry(controller))).collect();
    assert_current(&format!("{CHART}/files/gates.json"), &format!("{gates:#}\n"));

    let path = format!("{CHART}/values.schema.json");
    let mut schema = read(&path);
    let section = schema.find("\"featureGates\"").unwrap();
    let start = section + schema[section..].find("        \"").unwrap();
    let end = start + schema[start..].find("\n      }").unwrap();
    let lines: Vec<_> = CONTROLLERS
        .iter()
        .map(|it| format!(r##"        "{}": {{"$ref": "#/definitions/switch"}}"##, it.gate))
        .collect();
    schema.replace_range(start..end, &lines.join(",\n"));
    assert_current(&path, &schema);
}

/// A template cannot read values.yaml, so the chart has a copy to fill in absent values from.
fn defaults_are_those_of_values_yaml() {
    let values = yaml_documents(&read(format!("{CHART}/values.yaml"))).remove(0);
    assert_current(&format!("{CHART}/files/defaults.json"), &format!("{values:#}\n"));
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

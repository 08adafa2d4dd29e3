//! The labels that say which Argo CD objects are ours. Owner references would let the garbage
//! collector delete projects before their Applications.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Project;
use crate::model::{Crd, Meta, Object, UID_LABEL, is_dns_label};

/// The source's name.
const SOURCE: &str = "gitops-runtime.io/git-source";
pub const FORMAT: (&str, &str) = ("gitops-runtime.io/format", "1");
/// On the team's project: its present and former source namespaces, with commas between. Kept apart
/// from the spec so that an edit there cannot pass for a former namespace.
pub const NAMESPACES: &str = "gitops-runtime.io/source-namespaces";
/// On the team's project: which fields of the source's `spec.project` we have set.
pub const PROJECT_FIELDS: &str = "gitops-runtime.io/project-fields";
const PROJECT_FIELDS_VERSION: u32 = 1;
/// On the team's project, and on its source namespaces while it is not blocked: the source's `allowDeleteHooks`.
pub const DELETE_HOOKS: (&str, &str) = ("gitops-runtime.io/delete-hooks", "allowed");
/// On a source: take over unmarked objects that have its names.
pub const ADOPT: &str = "gitops-runtime.io/adopt";

pub fn restricted(source: &str) -> String {
    format!("{source}-restricted")
}

/// The sources that would have a project of this name.
pub fn sources_naming(project: &str) -> impl Iterator<Item = &str> {
    std::iter::once(project).chain(project.strip_suffix("-restricted"))
}

/// The source that an object belongs to. A copy under another name belongs to none.
pub fn owner(meta: &Meta) -> Option<&str> {
    let source = meta.label(SOURCE).filter(|_| meta.label(FORMAT.0) == Some(FORMAT.1))?;
    matches!(meta.name.strip_prefix(source), Some("" | "-restricted")).then_some(source)
}

pub fn is_adoptable(meta: &Meta) -> bool {
    meta.label(FORMAT.0).is_none()
}

pub fn allows_delete_hooks(project: &Meta) -> bool {
    project.annotation(DELETE_HOOKS.0) == Some(DELETE_HOOKS.1)
}

pub fn namespaces(project: &Meta) -> impl Iterator<Item = &str> {
    project.annotation(NAMESPACES).unwrap_or_default().split(',').filter(|namespace| !namespace.is_empty())
}

/// The source namespaces that a project has, or would have on adoption.
pub fn held_namespaces(project: &Object<Project>) -> impl Iterator<Item = &str> {
    let theirs = project.body.spec.source_namespaces.iter().filter(|_| owner(&project.meta).is_none());
    namespaces(&project.meta).chain(theirs.map(String::as_str).filter(|namespace| is_dns_label(namespace)))
}

/// The fields that [`PROJECT_FIELDS`] lists. None if it is in a format that this release does not know.
pub fn project_fields(project: &Meta) -> Option<Vec<String>> {
    #[derive(Deserialize)]
    struct Record {
        v: u32,
        fields: Vec<String>,
    }
    let Some(text) = project.annotation(PROJECT_FIELDS) else { return Some(Vec::new()) };
    let record: Record = serde_json::from_str(text).ok()?;
    (record.v == PROJECT_FIELDS_VERSION).then_some(record.fields)
}

/// The value of [`PROJECT_FIELDS`], which is null for no fields.
pub fn project_fields_record<'a>(fields: impl Iterator<Item = &'a String>) -> Value {
    let fields: Vec<_> = fields.collect();
    (!fields.is_empty()).then(|| json!({"v": PROJECT_FIELDS_VERSION, "fields": fields}).to_string()).into()
}

/// While the source's CRD is not known, its label stays as it is.
pub fn labels(source: &str, crd: &Crd) -> Value {
    let mut labels = json!({SOURCE: source, FORMAT.0: FORMAT.1});
    crd.label().inspect(|uid| labels[UID_LABEL] = json!(uid));
    labels
}

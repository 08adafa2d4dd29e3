//! Tells what the API server makes of our writes from what others do to them afterwards.

use serde_json::{Value, json};

use super::argo::ApplicationSpec;
use super::project_fields::WINDOWS;
use super::{Block, Presence, Project, WantedProject, marks};
use crate::model::{Object, clip, sha256};

/// How a stored object differs from what we want. Status keeps the digest of the two, by which a
/// difference that the server itself makes is known again, and not written over.
pub struct Alteration {
    pub fields: String,
    pub digest: String,
}

impl Alteration {
    pub fn of_project(wanted: &WantedProject, stored: &Object<Project>) -> Option<Self> {
        let Project { spec, fields, blocks } = &stored.body;
        let wanted_fields = wanted.meanings();
        let wanted_blocks = Block::ALL.map(|block| Presence::wanted(wanted.blocks.contains(&block)));
        let mut names = wanted.spec.differences(spec);
        names.extend(wanted_fields.differences(fields));
        if wanted_blocks != *blocks && !names.contains(&WINDOWS) {
            names.push(WINDOWS);
        }
        let mut names = in_spec(names);
        let namespaces = stored.meta.annotation(marks::NAMESPACES).unwrap_or_default();
        if namespaces != wanted.spec.source_namespaces.join(",") {
            names.push(format!("the annotation {}", marks::NAMESPACES));
        }
        let hooks = [wanted.allows_delete_hooks, marks::allows_delete_hooks(&stored.meta)];
        if hooks[0] != hooks[1] {
            names.push(format!("the annotation {}", marks::DELETE_HOOKS.0));
        }
        Self::new(&names, || {
            json!([wanted.spec, wanted_fields, wanted_blocks, spec, fields, blocks, namespaces, hooks])
        })
    }

    pub fn of_application(wanted: &ApplicationSpec, stored: &ApplicationSpec) -> Option<Self> {
        let meaning = |spec: &ApplicationSpec| {
            let parts = [&spec.source, &spec.sources, &spec.source_hydrator, &spec.sync_policy];
            json!([spec.project, spec.destination, parts.map(|part| part.meaning.as_str())])
        };
        Self::new(&in_spec(wanted.differences(stored)), || json!([meaning(wanted), meaning(stored)]))
    }

    fn new(fields: &[String], both: impl FnOnce() -> Value) -> Option<Self> {
        let digest = || clip(&sha256(both().to_string().as_bytes()), 16).into();
        (!fields.is_empty()).then(|| Self { fields: fields.join(", "), digest: digest() })
    }
}

fn in_spec(fields: Vec<&str>) -> Vec<String> {
    fields.into_iter().map(|field| format!("spec.{field}")).collect()
}

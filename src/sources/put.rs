//! A write to a project or an Application, which touches only the fields that are ours.

use serde_json::{Value, json};

use super::project_fields::{ROLES, TOKENS, WINDOWS};
use super::{Block, SOURCE, block};
use crate::model::{Document, Texts};

/// An object to create, or the fields to set on the one that is there. A null field is removed.
#[derive(Debug, Default, Hash)]
pub struct Put {
    pub name: String,
    pub labels: Value,
    pub annotations: Value,
    pub spec: Texts,
    /// The blocks to put on or take off. Any other stays as it is.
    pub blocks: Vec<(Block, bool)>,
}

impl Put {
    /// Sets our fields on a stored object, and leaves all others.
    pub fn apply_to(&self, stored: &mut Document) -> serde_json::Result<()> {
        let old_roles = list(stored, ROLES);
        let old_windows = list(stored, WINDOWS);
        stored.set(&["metadata", "name"], &json!(self.name))?;
        stored.set_each(&["metadata", "labels"], &self.labels)?;
        stored.set_each(&["metadata", "annotations"], &self.annotations)?;
        stored.set_each(&["spec"], &self.spec)?;
        if self.spec.contains_key(ROLES) {
            carry_tokens_over(stored, &old_roles)?;
        }
        self.set_blocks(stored, old_windows)?;
        remove_owner_reference(stored)
    }

    fn set_blocks(&self, stored: &mut Document, old_windows: Vec<Value>) -> serde_json::Result<()> {
        let windows = list(stored, WINDOWS);
        let ordinary = windows.iter().filter(|window| !block::is_marked(window)).cloned();
        let is_set_here = |window: &Value| self.blocks.iter().any(|(block, _)| block.marks(window));
        let staying = old_windows.into_iter().filter(|window| block::is_marked(window) && !is_set_here(window));
        let added = self.blocks.iter().filter(|(_, is_on)| *is_on).map(|(block, _)| block.window());
        let wanted: Vec<_> = ordinary.chain(staying).chain(added).collect();
        if wanted == windows {
            return Ok(());
        }
        stored.set(&["spec", WINDOWS], &Some(wanted).filter(|list| !list.is_empty()).into())
    }
}

fn list(stored: &Document, field: &str) -> Vec<Value> {
    stored.get(&["spec", field]).unwrap_or_default()
}

/// A role that stays keeps its tokens. Argo CD accepts a token for as long as the project's status
/// lists it, so those of a role that goes are removed there.
fn carry_tokens_over(stored: &mut Document, old_roles: &[Value]) -> serde_json::Result<()> {
    let mut roles = list(stored, ROLES);
    for old in old_roles {
        let Some(name) = old["name"].as_str() else { continue };
        let listed = ["status", "jwtTokensByRole", name];
        match roles.iter_mut().find(|role| role["name"] == name).and_then(Value::as_object_mut) {
            Some(role) => role.extend(old.get(TOKENS).map(|tokens| (TOKENS.into(), tokens.clone()))),
            None if stored.get::<Value>(&listed).is_some() => stored.set(&listed, &Value::Null)?,
            None => {}
        }
    }
    if roles.is_empty() { Ok(()) } else { stored.set(&["spec", ROLES], &roles.into()) }
}

/// Codefresh's operator may have left one, and deleting the source would then cascade.
fn remove_owner_reference(stored: &mut Document) -> serde_json::Result<()> {
    let Some(mut owners) = stored.get::<Vec<Value>>(&["metadata", "ownerReferences"]) else { return Ok(()) };
    owners.retain(|owner| owner["kind"] != SOURCE.kind);
    stored.set(&["metadata", "ownerReferences"], &owners.into())
}

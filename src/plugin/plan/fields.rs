//! The difference between two versions of something that is a set of fields.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

/// One that is absent has no entry.
pub type Fields = BTreeMap<String, Value>;

#[derive(Serialize)]
pub struct FieldChange {
    pub field: String,
    /// Null if the field is absent.
    pub before: Value,
    pub after: Value,
}

#[derive(Serialize)]
pub struct ObjectChange {
    pub action: &'static str,
    pub name: String,
    pub fields: Vec<FieldChange>,
}

pub fn fields_of(object: Value) -> Fields {
    let Value::Object(fields) = object else { return Fields::new() };
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

pub fn differences(before: Option<&Fields>, after: Option<&Fields>) -> Vec<FieldChange> {
    let names: BTreeSet<_> = before.into_iter().chain(after).flat_map(Fields::keys).collect();
    let change = |field: &String| {
        let [before, after] = [before, after].map(|fields| fields?.get(field));
        (before != after).then(|| FieldChange {
            field: field.clone(),
            before: before.cloned().unwrap_or_default(),
            after: after.cloned().unwrap_or_default(),
        })
    };
    names.into_iter().filter_map(change).collect()
}

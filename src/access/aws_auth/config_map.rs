//! The aws-auth ConfigMap, as it is read and written.

use std::collections::BTreeMap;
use std::rc::Rc;

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::list::List;
use super::map::{Map, Parsed};
use crate::access::ownership::annotations::{self, Texts};
use crate::model::{FIELD_MANAGER, Object};

/// Whole, so that it can be written back with no read. The server handles that in less than half
/// the time of a patch.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConfigMap {
    data: BTreeMap<String, String>,
    binary_data: BTreeMap<String, ByteString>,
    immutable: Option<bool>,
    metadata: Value,
}

impl ConfigMap {
    /// The object with new lists and a new record, still at the version that was read.
    pub fn with(&self, lists: &[Rc<List>], record: Texts) -> Value {
        let mut object = json!({"metadata": self.metadata, "data": self.data});
        if !self.binary_data.is_empty() || self.immutable.is_some() {
            (object["binaryData"], object["immutable"]) = (json!(self.binary_data), json!(self.immutable));
        }
        for list in lists {
            object["data"][list.key.name()] = list.text.as_str().into();
        }
        for (name, text) in annotations::NAMES.into_iter().zip(record) {
            annotate(&mut object, name, text);
        }
        object
    }
}

/// No text removes the annotation.
pub fn annotate(object: &mut Value, name: &str, text: Option<String>) {
    let stored = &mut object["metadata"]["annotations"];
    match (text, stored.as_object_mut()) {
        (Some(text), _) => stored[name] = text.into(),
        (None, all) => drop(all.map(|all| all.remove(name))),
    }
}

/// The field manager that wrote last, other than us.
pub fn rival(found: Option<&Object<ConfigMap>>) -> &str {
    latest_manager(found, |entry| entry["manager"] != FIELD_MANAGER)
}

/// The field manager that last wrote a key of the data. A key that is gone has none.
pub fn writer_of<'a>(found: Option<&'a Object<ConfigMap>>, key: &str) -> &'a str {
    let field = format!("f:{key}");
    latest_manager(found, |entry| entry["fieldsV1"]["f:data"].get(&field).is_some())
}

fn latest_manager(found: Option<&Object<ConfigMap>>, counts: impl Fn(&Value) -> bool) -> &str {
    let entries = found.and_then(|map| map.body.metadata["managedFields"].as_array()).into_iter().flatten();
    let latest = entries.filter(|entry| counts(entry)).max_by_key(|entry| entry["time"].as_str());
    latest.and_then(|entry| entry["manager"].as_str()).unwrap_or("unknown")
}

pub fn read(parsed: &Parsed, found: Option<&Object<ConfigMap>>) -> Map {
    let Some(Object { body, .. }) = found else { return parsed.read(&BTreeMap::new(), 0, 0) };
    let binary = body.binary_data.iter().map(|(key, bytes)| key.len() + bytes.0.len());
    let all = body.metadata["annotations"].as_object().into_iter().flatten();
    let others = all.filter(|(key, _)| !annotations::NAMES.contains(&key.as_str()));
    parsed.read(&body.data, binary.sum(), others.map(|(key, text)| key.len() + text.as_str().map_or(0, str::len)).sum())
}

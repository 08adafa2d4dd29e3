//! aws-auth as a whole: both lists, the record, and the room that is left.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::list::{Key, List};
use super::record::{ANNOTATION, Record};
use crate::reason::{Note, Reason};
use crate::runtime::api::FIELD_MANAGER;
use crate::runtime::object::Object;

pub const NAMESPACE: &str = "kube-system";
pub const NAME: &str = "aws-auth";
/// Kubernetes' limits, less a little for the keys and brackets that a write may add.
const MOST_DATA: usize = (1 << 20) - 512;
const MOST_ANNOTATIONS: usize = (256 << 10) - 512;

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
    /// The field manager that wrote last, other than us.
    pub fn rival(&self) -> Option<&str> {
        let managers = self.metadata["managedFields"].as_array().into_iter().flatten();
        let last = managers.filter(|m| m["manager"] != FIELD_MANAGER).max_by_key(|m| m["time"].as_str());
        last.and_then(|m| m["manager"].as_str())
    }

    /// The object with new lists and a new record, still at the version that was read.
    pub fn with(&self, lists: &[Rc<List>], record: &Record) -> Value {
        let mut object = json!({"metadata": self.metadata, "data": self.data});
        if !self.binary_data.is_empty() || self.immutable.is_some() {
            (object["binaryData"], object["immutable"]) = (json!(self.binary_data), json!(self.immutable));
        }
        for list in lists {
            object["data"][list.key.name()] = list.text.as_str().into();
        }
        let annotations = &mut object["metadata"]["annotations"];
        match (record.encode(), annotations.as_object_mut()) {
            (Some(text), _) => annotations[ANNOTATION] = text.into(),
            (None, annotations) => drop(annotations.map(|all| all.remove(ANNOTATION))),
        }
        object
    }
}

/// A list that must not be edited.
#[derive(Clone, Debug)]
pub struct Broken {
    pub note: Note,
    lower_text: Rc<str>,
}

impl Broken {
    pub fn new(note: Note, text: &str) -> Self {
        Self { note, lower_text: text.to_lowercase().into() }
    }

    /// Whether the list may turn out to have an entry for `arn`, once it is mended.
    pub fn mentions(&self, arn: &str) -> bool {
        self.lower_text.contains(&arn.to_lowercase())
    }
}

#[derive(Clone, Debug)]
pub struct Map {
    /// Indexed by [`Key`].
    pub lists: [Result<Rc<List>, Broken>; 2],
    /// The bytes that the lists may still grow by.
    pub data_room: usize,
    /// The bytes that the record may take.
    pub record_room: usize,
}

/// Remembers the last lists that were parsed, since most passes find the text unchanged.
#[derive(Default)]
pub struct Parsed(RefCell<[Option<Rc<List>>; 2]>);

impl Parsed {
    pub fn remember(&self, list: &Rc<List>) {
        self.0.borrow_mut()[list.key as usize] = Some(list.clone());
    }

    pub fn read(&self, found: Option<&Object<ConfigMap>>) -> Map {
        let lists = Key::BOTH
            .map(|key| self.list(key, found.and_then(|map| map.body.data.get(key.name())).map_or("", |text| text)));
        let (mut data, mut annotations) = (0, 0);
        if let Some(Object { meta, body }) = found {
            let growth = lists.iter().flatten().map(|list| list.size() - list.text.len());
            let binary = body.binary_data.iter().map(|(key, bytes)| key.len() + bytes.0.len());
            data = body.data.iter().map(|(key, text)| key.len() + text.len()).chain(binary).chain(growth).sum();
            let others = meta.annotations.iter().filter(|(key, _)| *key != ANNOTATION);
            annotations = others.map(|(key, text)| key.len() + text.len()).sum();
        }
        Map {
            lists,
            data_room: MOST_DATA.saturating_sub(data),
            record_room: MOST_ANNOTATIONS.saturating_sub(annotations),
        }
    }

    fn list(&self, key: Key, text: &str) -> Result<Rc<List>, Broken> {
        if let Some(list) = self.0.borrow()[key as usize].as_ref().filter(|list| list.text == text) {
            return Ok(list.clone());
        }
        let list = List::parse(key, text.into()).map(Rc::new).map_err(|mistake| {
            let message = format!(
                "{} in {NAMESPACE}/{NAME} cannot be parsed, at line {}: {}. Its entries may not work until it is mended by hand",
                key.name(),
                mistake.line,
                mistake.cause
            );
            Broken::new(Note::new(Reason::AwsAuthUnparsable, message), text)
        })?;
        self.remember(&list);
        Ok(list)
    }
}

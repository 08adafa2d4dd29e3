//! aws-auth as a whole: both lists, and the room that is left.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::list::{Key, List};
use crate::reason::{Note, Reason};

pub const NAMESPACE: &str = "kube-system";
pub const NAME: &str = "aws-auth";
/// Kubernetes' limits, less a little for the keys and brackets that a write may add.
const MOST_DATA: usize = (1 << 20) - 512;
const MOST_ANNOTATIONS: usize = (256 << 10) - 512;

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

    /// `binary` and `annotations` are the bytes that binary data and others' annotations take.
    pub fn read(&self, data: &BTreeMap<String, String>, binary: usize, annotations: usize) -> Map {
        let lists = Key::BOTH.map(|key| self.list(key, data.get(key.name()).map_or("", |text| text)));
        let growth = lists.iter().flatten().map(|list| list.size() - list.text.len());
        let data = data.iter().map(|(key, text)| key.len() + text.len()).chain([binary]).chain(growth).sum();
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

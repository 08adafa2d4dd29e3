//! Our two annotations on aws-auth, read and written as one record.

use std::cell::RefCell;
use std::rc::Rc;

use super::expiry;
use super::record::{self, Record, Unreadable};

pub const NAMES: [&str; 2] = [record::ANNOTATION, expiry::ANNOTATION];

/// In the order of [`NAMES`]. None for one that is absent.
pub type Texts = [Option<String>; 2];

pub fn encode(record: &Record) -> Texts {
    [record.encode(), expiry::encode(record)]
}

pub fn decode([owned, expires]: [Option<&str>; 2]) -> Result<Record, Unreadable> {
    let mut record = Record::decode(owned.unwrap_or_default());
    // A newer format must stop us even when the ownership record is lost.
    let mut nothing = Record::default();
    expiry::decode_into(record.as_mut().unwrap_or(&mut nothing), expires.unwrap_or_default())?;
    record
}

/// Remembers the last record that was decoded or sent, since most passes find its texts unchanged.
#[derive(Default)]
pub struct Decoded(RefCell<Option<(Texts, Rc<Record>)>>);

impl Decoded {
    pub fn read(&self, texts: [Option<&str>; 2]) -> Result<Rc<Record>, Unreadable> {
        let mut last = self.0.borrow_mut();
        if let Some((_, record)) = last.as_ref().filter(|(known, _)| known.each_ref().map(Option::as_deref) == texts) {
            return Ok(record.clone());
        }
        let record = Rc::new(decode(texts)?);
        *last = Some((texts.map(|text| text.map(String::from)), record.clone()));
        Ok(record)
    }

    /// Encodes a record that is about to be written.
    pub fn encode(&self, record: &Rc<Record>) -> Texts {
        let texts = encode(record);
        self.0.replace((!record.0.is_empty()).then(|| (texts.clone(), record.clone())));
        texts
    }
}

//! Our two annotations on aws-auth, read and written as one record.

use super::{Record, Unreadable, expiry, record};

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

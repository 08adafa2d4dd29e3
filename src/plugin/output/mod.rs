//! What a command prints. Users' text stays text in every format.

pub mod escape;
pub mod page;
pub mod table;

use serde::Serialize;

/// The `version` of everything that `--output json` prints. Adding a field does not change it.
const JSON_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Success = 0,
    /// There are changes, or the caller cannot log in.
    Notable = 1,
    Failure = 2,
}

pub struct Answer {
    pub text: String,
    pub status: Status,
}

impl Answer {
    pub fn success(text: String) -> Self {
        Self { text, status: Status::Success }
    }
}

pub fn json(fields: &impl Serialize) -> Result<String, String> {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: u32,
        #[serde(flatten)]
        fields: T,
    }
    let text = serde_json::to_string_pretty(&Versioned { version: JSON_VERSION, fields });
    Ok(escape::json(&text.map_err(|error| format!("cannot write JSON: {error}"))?) + "\n")
}

//! Reads a YAML list exactly as aws-iam-authenticator does: with Go's yaml.v2, and then as JSON.
//!
//! No crate agrees with that parser on what is an error and on where a list ends, and each
//! disagreement either locks people out or brings a dead entry to life. So this follows Go also
//! where Go departs from the YAML specification.
//!
//! Text becomes tokens (`scanner`), and tokens become one value for each item of the list
//! (`document`). Items are handed over one by one and aliases share their values, so memory stays
//! small for any text.
//!
//! kubectl has the same parser, so manifests and kubeconfigs are read with [`read_document`].

mod characters;
mod cursor;
mod document;
mod json;
mod limits;
mod mistake;
mod resolve;
mod scalars;
mod scanner;
mod tags;
mod value;

pub use characters::is_forbidden;
pub use cursor::{BYTE_ORDER_MARK, LINE_ENDS, first_content, line_number};
pub use document::{Document, Outline, Shape, read_document, read_list};
pub use json::to_json;
pub use limits::MOST_DEPTH;
pub use mistake::Mistake;
pub use value::{Field, Value};

//! Objects, their status and limits, reasons and names: what every other folder builds on.

mod crd;
mod custom;
mod error;
mod json;
mod limits;
mod names;
mod object;
mod quota;
mod reason;
mod resource;
mod status;

pub use crd::{CRD, Crd, UID_LABEL};
pub use custom::{Custom, Spec};
pub use error::DecodeError;
pub use json::{Document, JsonText, Texts, or_default, skimmed};
pub use limits::{Limited, Limits, Size};
pub use names::{LONGEST_NAME, clip, fingerprint, is_dns_label, is_dns_subdomain, namespace, sha256};
pub use object::{Body, Key, Meta, Nothing, Object, RawMeta, key};
pub use quota::{Quota, Total};
pub use reason::{Note, Reason};
pub use resource::{Collection, FIELD_MANAGER, Resource};
pub use status::{Fields, Outcome, Report, Status};

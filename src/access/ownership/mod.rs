//! The annotations on aws-auth that say which lines are ours, and until when.

pub mod annotations;
pub mod expiry;
pub mod record;

pub use record::{
    CHART, Claim, Digest, EXPIRY_BYTES, Newer, ON_DELETE, OnDelete, Principal, Record, TYPE_ANNOTATION, Unreadable,
};

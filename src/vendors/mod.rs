//! What a Vendor discloses, and what becomes of its Subprocessor.

pub mod api;
pub mod notice;
pub mod plan;

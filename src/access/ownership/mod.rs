//! The annotations on aws-auth that say which lines are ours, and until when.

pub mod annotations;
pub mod expiry;
pub mod record;

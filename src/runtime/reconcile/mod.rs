//! Work on objects: when it runs, its status and its Events.

pub mod context;
pub mod events;
pub mod retry;
pub mod status;

//! The planner, the editor and the views together, on text as people and tools write it.

mod allow;
mod audit;
mod driven;
mod expiry;
mod letter_case;
mod plans;
mod refusals;
mod revocations;
mod slips;
mod world;

//! The planner, the editor and the views together, on text as people and tools write it.

mod audit;
mod plans;
mod refusals;
mod revocations;
mod world;

//! The controller's decisions about access entries, in a cluster that is only memory and has a clock of its own.

#[path = "../../../tests/cluster/access_entries/ack.rs"]
mod ack;
mod moves;
mod revocations;
mod walk;
mod world;

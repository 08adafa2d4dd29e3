//! The controller's decisions, in a cluster that is only memory and has a clock of its own.

#[path = "../../../tests/cluster/access_entries/ack.rs"]
mod ack;
mod guard;
mod moves;
mod ownership;
mod reports;
mod revocations;
mod slips;
mod walk;
mod world;

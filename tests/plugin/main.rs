//! `kubectl-gitops` on files, with no cluster.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod backend;
mod files;
mod harness;
mod mappings;
mod output;
mod run;
mod sources;
mod workflow;

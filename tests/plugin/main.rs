//! `kubectl-gitops` on files, with no cluster.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod backend;
mod comments;
mod entries;
mod files;
mod flags;
mod following;
mod harness;
mod mappings;
mod output;
mod rendering;
mod repository;
mod rights;
mod run;
mod sources;
mod who_can;

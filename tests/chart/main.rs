//! The chart, the docs and the scripts, checked against the binary's own parser and types.

#[path = "../support/mod.rs"]
mod support;

mod access_entries;
mod alerts;
mod aws_auth;
mod comment;
mod crds;
mod dockerfile;
mod generated;
mod guardrails;
mod health_check;
mod layers;
mod manual;
mod reasons;
mod release;
mod rendering;
mod scripts;
mod values;

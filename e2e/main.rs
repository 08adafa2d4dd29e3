//! The packaged chart and the shipped image on two kind clusters. Run these with `ci/test e2e`.

#[path = "../tests/support/mod.rs"]
mod support;

mod admission;
mod cargo_install;
mod case;
mod host_names;
mod matrix;
mod scenarios;

//! The gitops-runtime operator. `docs/architecture.md` is the map.

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod access;
mod admission;
mod bootstrap;
pub mod cli;
pub mod controllers;
pub mod crds;
pub mod gates;
mod go_yaml;
pub mod model;
pub mod offline;
mod operator;
pub mod plugin;
pub mod rbac;
mod runtime;
mod sources;
mod vendors;

use std::process::ExitCode;

use crate::runtime::serve::logging::{self, EXIT, Filter};

/// Parses the process's flags and variables, and runs until it is told to stop.
pub fn main() -> ExitCode {
    let arguments = std::env::args_os().skip(1).map(|a| a.to_string_lossy().into_owned());
    let variable = |name: &str| std::env::var(name).ok();
    let arguments = cli::with_variables(arguments, variable);
    let parsed = cli::Cli::from_arguments(&arguments);
    let cli = match parsed.and_then(|cli| cli::check_origin(&arguments, variable).map(|()| cli)) {
        Ok(cli) => cli,
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => {
            logging::init(cli::log_format(&arguments), Filter::default());
            let text = error.to_string();
            let cause = text.trim_start_matches("error: ").lines().next();
            tracing::error!(target: EXIT, "{}", cause.unwrap_or_default());
            return ExitCode::from(2);
        }
    };
    logging::init(cli.log_format, cli.log_level.clone());
    match operator::run(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            tracing::error!(target: EXIT, "{message}");
            ExitCode::FAILURE
        }
    }
}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

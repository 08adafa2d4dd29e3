//! Logs as text or JSON. Panics go through the same logger, and end the process.

use std::io::IsTerminal;
use std::str::FromStr;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// The target for the reason of an exit, which no filter silences.
pub const EXIT: &str = "exit";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_lowercase().as_str() {
            "text" | "plain" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err("expected text or json"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Filter(Targets);

impl Default for Filter {
    fn default() -> Self {
        Self(Targets::new().with_default(LevelFilter::INFO))
    }
}

impl FromStr for Filter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a level (error, warn, info, debug, trace) or target=level pairs";
        let directives: Vec<_> = text.split(',').map(str::trim).filter(|d| !d.is_empty()).collect();
        // tracing takes a bare word for a target, so a mistyped level would silence everything.
        if directives.iter().any(|d| !d.contains('=') && d.parse::<LevelFilter>().is_err()) {
            return Err(EXPECTED);
        }
        let targets: Targets = directives.join(",").parse().map_err(|_| EXPECTED)?;
        let default = targets.default_level().unwrap_or(LevelFilter::ERROR);
        Ok(Self(targets.with_default(default).with_target(EXIT, LevelFilter::ERROR)))
    }
}

pub fn init(format: Format, filter: Filter) {
    let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let layer = match format {
        Format::Text => layer.with_target(false).with_ansi(std::io::stderr().is_terminal()).boxed(),
        Format::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
    };
    // kube logs response bodies that it cannot decode, and a body may be a Secret.
    let not_kube = tracing_subscriber::filter::filter_fn(|event| !event.target().starts_with("kube_client"));
    tracing_subscriber::registry().with(filter.0).with(not_kube).with(layer).init();
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(target: EXIT, panic = panic.to_string(), "a task died");
        std::process::exit(70);
    }));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_one_json_line_and_ends_the_process() {
        if std::env::var_os("PANIC_IN_A_THREAD").is_some() {
            init(Format::Json, "off".parse().unwrap());
            let _ = std::thread::spawn(|| panic!("two\nlines")).join();
            return;
        }
        let output = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["a_panic_is_one_json_line", "--nocapture"])
            .env("PANIC_IN_A_THREAD", "1")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(70));
        let line: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
        assert!(line["panic"].as_str().unwrap().ends_with("two\nlines"));
    }
}

//! `kubectl gitops`: reads files or a cluster, calls the operator's planners, and prints.
//!
//! It has no rules of its own, and the operator's binary links none of it. [`files`] and [`live`] give
//! [`objects`] as JSON text, and [`settings`] finds the operator's flags among them. Each command then
//! returns an [`Answer`], so that nothing is printed before all is known.

mod access;
mod cli;
mod completion;
mod deployment;
mod entries;
mod export;
mod files;
mod identity;
mod import;
mod kind;
mod live;
mod objects;
mod output;
mod plan;
mod present;
mod render;
mod repository;
mod rights;
mod saved;
mod schema;
mod settings;
mod survey;
mod who_can;

use kind::Kind;
use objects::{File, Id, Invalid, Manifest, Objects, Place};
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use cli::{Cli, Command};
use output::{Answer, Status, escape};

pub fn main() -> ExitCode {
    if let Some(choices) = completion::for_kubectl(std::env::args_os()) {
        return finish(Ok(Answer::success(choices)));
    }
    let Cli { command, cluster } = Cli::as_typed();
    let mut warnings = Vec::new();
    let result = match command {
        Command::Plan(flags) => plan::run(&flags, &cluster, &mut warnings),
        Command::Access(flags) => access::run(&flags, &cluster, &mut warnings),
        Command::WhoCan(flags) => who_can::run(&flags, &cluster, &mut warnings),
        Command::Import(saved) => import::run(&saved, &cluster, &mut warnings),
        Command::Export(flags) => export::run(&flags, &cluster, &mut warnings),
        Command::Completion { shell } => Ok(Answer::success(completion::script(shell))),
    };
    without_repeats(&mut warnings);
    warnings.iter().for_each(|warning| complain("warning", warning));
    finish(result)
}

fn without_repeats(texts: &mut Vec<String>) {
    let mut seen = std::collections::HashSet::new();
    texts.retain(|text| seen.insert(text.clone()));
}

fn finish(result: Result<Answer, String>) -> ExitCode {
    let status = result.and_then(print).unwrap_or_else(|error| {
        complain("error", &error);
        Status::Failure
    });
    ExitCode::from(status as u8)
}

/// A reader such as `head` may close the pipe, which changes nothing about the answer.
fn print(answer: Answer) -> Result<Status, String> {
    let mut output = io::stdout().lock();
    match output.write_all(answer.text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot write the output: {error}")),
        _ => Ok(answer.status),
    }
}

fn complain(level: &str, message: &str) {
    // There is nowhere left to say that this failed.
    let _ = writeln!(io::stderr(), "{level}: {}", escape::visible(message));
}

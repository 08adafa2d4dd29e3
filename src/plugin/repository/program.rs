//! Runs another program, with a deadline and a limit on what it prints.

use std::io::{self, ErrorKind, Read, Seek};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::model::clip;

const DEADLINE: Duration = Duration::from_secs(60);
const MOST_OUTPUT: u64 = 64 << 20;
const LONGEST_COMPLAINT: usize = 400;

#[derive(Clone, Debug)]
pub enum Failure {
    /// Nothing can be said without it, as when a program is missing.
    Error(String),
    /// This input is not evaluated, for this cause.
    Input(String),
}

impl From<String> for Failure {
    fn from(error: String) -> Self {
        Self::Error(error)
    }
}

impl Failure {
    pub fn message(self) -> String {
        let (Self::Error(message) | Self::Input(message)) = self;
        message
    }
}

/// On the plugin's own `PATH`, which the program itself may not get.
pub fn find(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    let mut paths = std::env::split_paths(&folders).filter_map(|folder| std::path::absolute(folder.join(name)).ok());
    paths.find(|path| path.is_file())
}

pub fn missing(name: &str) -> Failure {
    Failure::Error(format!("these files need the program {name}, which is not on the PATH: install it"))
}

/// What it prints, if it succeeds.
pub fn output(name: &str, command: &mut Command) -> Result<Vec<u8>, Failure> {
    let cannot_run = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => missing(name),
        _ => Failure::Error(format!("cannot run {name}: {error}")),
    };
    let mut complaints = tempfile::tempfile().map_err(|error| format!("cannot make a temporary file: {error}"))?;
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(complaints.try_clone().map_err(cannot_run)?);
    let mut child = command.spawn().map_err(cannot_run)?;
    let (sender, receiver) = mpsc::channel();
    let pipe = child.stdout.take();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = pipe.map(|pipe| pipe.take(MOST_OUTPUT + 1).read_to_end(&mut bytes)).transpose();
        sender.send(read.map(|_| bytes))
    });
    let bytes = match receiver.recv_timeout(DEADLINE) {
        Ok(Ok(bytes)) if bytes.len() as u64 <= MOST_OUTPUT => Ok(bytes),
        Ok(Ok(_)) => Err(format!("{name} printed more than the limit of {} MiB", MOST_OUTPUT >> 20)),
        Ok(Err(error)) => Err(format!("the output of {name} cannot be read: {error}")),
        Err(_) => Err(format!("{name} did not finish within {DEADLINE:?}")),
    };
    if bytes.is_err() {
        // It may have ended by itself.
        let _ = child.kill();
    }
    let status = child.wait().map_err(cannot_run)?;
    let bytes = bytes.map_err(Failure::Input)?;
    if status.success() {
        return Ok(bytes);
    }
    let mut said = Vec::new();
    complaints.rewind().and_then(|()| complaints.take(1 << 16).read_to_end(&mut said)).map_err(cannot_run)?;
    let said = String::from_utf8_lossy(&said);
    let words = said.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
    Err(Failure::Input(format!("{name} failed: {}", clip(&words.collect::<Vec<_>>().join(" "), LONGEST_COMPLAINT))))
}

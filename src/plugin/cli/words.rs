//! Lets a shell's glob follow any flag that takes paths.
//!
//! clap cannot, since `access -f a.yaml ARN` and `who-can -f a.yaml get pods` have other words in that place.

use std::ffi::OsString;
use std::path::Path;

use crate::plugin::files::is_manifest;

/// Each spelling, and the flag that it stands for.
const PATH_FLAGS: [(&str, &str); 7] = [
    ("--filename", "--filename"),
    ("-f", "--filename"),
    ("-Rf", "--filename"),
    ("--kustomize", "--filename"),
    ("-k", "--filename"),
    ("--values", "--values"),
    ("--exclude", "--exclude"),
];

enum After {
    Other,
    Flag(&'static str),
    PathOf(&'static str),
}

/// Repeats the flag before each further path.
pub fn spread_globs(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut spread = Vec::new();
    let mut after = After::Other;
    for word in arguments {
        after = match (after, PATH_FLAGS.iter().find(|(spelling, _)| word == *spelling)) {
            (_, Some((_, flag))) => After::Flag(flag),
            (After::Flag(flag), None) => After::PathOf(flag),
            (After::PathOf(flag), None) if is_a_path(Path::new(&word)) => {
                spread.push(flag.into());
                After::PathOf(flag)
            }
            _ => After::Other,
        };
        spread.push(word);
    }
    spread
}

/// A manifest that does not exist is better reported as missing than as a bad ARN.
fn is_a_path(word: &Path) -> bool {
    let text = word.to_string_lossy().to_lowercase();
    let is_something_else = text.starts_with('-') || text.contains("arn:");
    !is_something_else && (word.exists() || is_manifest(word))
}

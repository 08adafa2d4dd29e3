//! Rewrites a command line that kubectl's users would type into one that clap can parse.
//!
//! Flags may stand before the command. A shell's glob may follow any flag that takes paths, although
//! `access -f a.yaml ARN` and `who-can -f a.yaml get pods` have other words in that place.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::{Arg, Command};

use crate::plugin::files::is_manifest;

/// Of all the flags that take a file, the rest take only one.
const OF_A_GLOB: [&str; 4] = ["filename", "base", "values", "exclude"];

#[derive(PartialEq)]
enum Role {
    /// A flag, or its value.
    Flag,
    /// The command, or one of its arguments.
    Argument,
    /// It follows the value of this flag, and may be one more.
    After(&'static str),
}

struct Word {
    text: OsString,
    role: Role,
}

/// `typed` is without the program's name.
pub fn for_clap(root: &Command, typed: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut words = with_roles(root, typed);
    let Some(at) = words.iter().position(|word| word.role == Role::Argument) else {
        return words.into_iter().map(|word| word.text).collect();
    };
    words[..=at].rotate_right(1);
    let command = root.find_subcommand(&words[0].text).unwrap_or(root);
    keep_arguments(&mut words[1..], command.get_positionals().filter(|it| it.is_required_set()).count());

    let spelled = |Word { text, role }| match role {
        Role::After(flag) if is_a_path(&text) => vec![format!("--{flag}").into(), text],
        _ => vec![text],
    };
    words.into_iter().flat_map(spelled).collect()
}

fn with_roles(root: &Command, mut typed: impl Iterator<Item = OsString>) -> Vec<Word> {
    let mut words = Vec::new();
    let mut last_flag = None;
    let mut has_a_command = false;
    while let Some(text) = typed.next() {
        let spelling = text.to_string_lossy().into_owned();
        if spelling.starts_with('-') && spelling != "-" {
            let flag = flag_with_a_value(root, &spelling);
            last_flag = flag.and_then(|(flag, _)| OF_A_GLOB.into_iter().find(|name| flag.get_id() == name));
            let value = if matches!(flag, Some((_, Value::Follows))) { typed.next() } else { None };
            words.extend([text].into_iter().chain(value).map(|text| Word { text, role: Role::Flag }));
        } else if !has_a_command && root.find_subcommand(&text).is_some() {
            has_a_command = true;
            last_flag = None;
            words.push(Word { text, role: Role::Argument });
        } else {
            words.push(Word { text, role: last_flag.map_or(Role::Argument, Role::After) });
        }
    }
    words
}

#[derive(Clone, Copy)]
enum Value {
    Attached,
    Follows,
}

/// For a word such as `--filename`, `--filename=a`, `-fa` or `-Rf`. A name means the same in every command.
fn flag_with_a_value<'a>(root: &'a Command, word: &str) -> Option<(&'a Arg, Value)> {
    let all = || root.get_subcommands().flat_map(Command::get_arguments).chain(root.get_arguments());
    let flags = || all().filter(|flag| flag.get_action().takes_values() && !flag.is_require_equals_set());
    if let Some(long) = word.strip_prefix("--") {
        let (name, value) = long.split_once('=').map_or((long, Value::Follows), |(name, _)| (name, Value::Attached));
        let names = |flag: &&'a Arg| flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default());
        return flags().find(|flag| names(flag).any(|it| it == name)).map(|flag| (flag, value));
    }
    let letters = |flag: &&Arg| flag.get_short().into_iter().chain(flag.get_all_short_aliases().unwrap_or_default());
    word.char_indices().find_map(|(at, letter)| {
        let flag = flags().find(|flag| letters(flag).any(|it| it == letter))?;
        Some((flag, if at + 1 == word.len() { Value::Follows } else { Value::Attached }))
    })
}

/// The command gets the arguments that it needs, even if a folder is called `secrets`. The last words are the likeliest.
fn keep_arguments(words: &mut [Word], needed: usize) {
    let is_an_argument = |word: &&Word| match word.role {
        Role::After(_) => !is_a_path(&word.text),
        _ => word.role == Role::Argument,
    };
    let missing = needed.saturating_sub(words.iter().filter(is_an_argument).count());
    let paths = words.iter_mut().rev().filter(|word| matches!(word.role, Role::After(_)) && is_a_path(&word.text));
    paths.take(missing).for_each(|word| word.role = Role::Argument);
}

/// A manifest that does not exist is better reported as missing than as a bad ARN.
fn is_a_path(word: &OsStr) -> bool {
    let is_an_arn = word.to_string_lossy().to_lowercase().contains("arn:");
    !is_an_arn && (Path::new(word).exists() || is_manifest(word.as_ref()))
}

/// kubectl takes `-f a,b` for two files. Here a name with a comma may stay one.
pub fn split_at_commas(paths: &mut Vec<PathBuf>) {
    let split = |path: PathBuf| match path.to_str() {
        Some(list) if !path.exists() && !list.split(',').any(str::is_empty) => {
            list.split(',').map(PathBuf::from).collect()
        }
        _ => vec![path],
    };
    *paths = paths.drain(..).flat_map(split).collect();
}

//! Completions: a script for `kubectl-gitops`, and answers to kubectl's own for `kubectl gitops`.

use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, Command, CommandFactory, ValueHint};
use clap_complete::Shell;

use super::cli::{Cli, PROGRAM};

/// kubectl runs the program of this name, with the words so far.
const KUBECTL_HELPER: &str = "kubectl_complete-gitops";
/// The last line of an answer, in Cobra's protocol.
const OFFER_FILES: &str = ":0";
const OFFER_NO_FILES: &str = ":4";

pub fn script(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), PROGRAM, &mut script);
    String::from_utf8_lossy(&script).into()
}

/// None unless the plugin was started through a link with the helper's name.
pub fn for_kubectl(mut arguments: impl Iterator<Item = OsString>) -> Option<String> {
    arguments.next().filter(|program| Path::new(program).ends_with(KUBECTL_HELPER))?;
    let mut words: Vec<String> = arguments.map(|word| word.to_string_lossy().into()).collect();
    let typed = words.pop().unwrap_or_default();
    let mut root = Cli::command();
    root.build();
    let command = words.iter().find_map(|word| root.find_subcommand(word)).unwrap_or(&root);
    let flag = words.last().and_then(|word| flag_with_value(command, word));
    let choices = match flag {
        Some(flag) => values(flag),
        None if typed.starts_with('-') => {
            command.get_arguments().filter_map(Arg::get_long).map(|long| format!("--{long}")).collect()
        }
        None => {
            let subcommands = command.get_subcommands().map(|it| it.get_name().to_owned());
            subcommands.chain(command.get_positionals().flat_map(values)).collect()
        }
    };
    let takes_a_path = flag.is_some_and(|it| matches!(it.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath));
    let matching = choices.iter().map(String::as_str).filter(|choice| choice.starts_with(&typed));
    let lines = matching.chain([if takes_a_path { OFFER_FILES } else { OFFER_NO_FILES }]);
    Some(lines.flat_map(|line| [line, "\n"]).collect())
}

fn flag_with_value<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    let is_named = |flag: &&Arg| {
        flag.get_long().is_some_and(|long| word == format!("--{long}"))
            || flag.get_short().is_some_and(|short| word == format!("-{short}"))
    };
    command.get_arguments().find(is_named).filter(|flag| flag.get_action().takes_values())
}

fn values(flag: &Arg) -> Vec<String> {
    flag.get_possible_values().iter().map(|value| value.get_name().into()).collect()
}

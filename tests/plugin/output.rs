//! Users' text stays text, the manual's examples are true, and the command line behaves.

use pulldown_cmark::{Event, Options, Parser, Tag};
use rstest::rstest;

use crate::harness::*;
use crate::run::{Run, plugin};
use crate::support::*;

pub const HOSTILE: &str = "EVIL\u{1b}[2J\u{9b}\r\n# EVIL `` ` <img src=x> [EVIL](u) @EVIL |\u{202e}\u{2028}\u{e0041}";

pub fn assert_nothing_is_hidden(run: &Run) {
    let is_hidden = |it: &char| *it != '\n' && *it != ' ' && !it.is_ascii_graphic();
    assert_eq!(run.out.chars().chain(run.err.chars()).find(is_hidden), None, "{run:?}");
    assert!(run.out.lines().chain(run.err.lines()).all(|line| !line.starts_with("# EVIL")), "{run:?}");
}

fn hostile_folder() -> Folder {
    let files = [
        with_spec(mapping("a"), json!({"username": HOSTILE, "groups": [HOSTILE]})),
        with_spec(mapping("b"), json!({"arn": HOSTILE})),
        renamed(mapping("c"), HOSTILE),
        with_spec(source("d"), json!({"source": {"path": HOSTILE, HOSTILE: 1}})),
        with_spec(vendor("e"), json!({"displayName": HOSTILE})),
    ];
    let folder = Folder::new();
    folder.write(&format!("files/{HOSTILE}.json"), json!({"items": files}).to_string());
    folder.write(&format!("files/{HOSTILE}.yaml"), "a: [");
    folder
}

#[rstest]
fn no_format_lets_a_character_hide(#[values("text", "markdown", "json")] format: &str) {
    let run = hostile_folder().plan_as(format);
    assert_has(&run.out, "EVIL");
    assert_has(&run.err, "EVIL");
    assert_nothing_is_hidden(&run);
}

#[test]
fn json_gives_the_text_back_whole() {
    assert_eq!(hostile_folder().plan().json()["access"][0]["after"]["username"], HOSTILE);
}

#[test]
fn in_markdown_users_text_is_only_ever_code() {
    let out = hostile_folder().plan_as("markdown").out;
    let mut in_code = 0;
    for event in Parser::new_ext(&out, Options::all()) {
        match event {
            Event::Code(code) => in_code += usize::from(code.contains("EVIL")),
            Event::Text(text) => assert!(!text.contains("EVIL") && !text.contains('*'), "{text} in {out}"),
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. }) => panic!("{event:?} in {out}"),
            _ => {}
        }
    }
    assert!(in_code >= 8, "{out}");
}

#[test]
fn one_group_cannot_pass_for_two() {
    let out = Folder::of(&[], &[with_groups("a", &["x, y", "z", ""])]).plan_as("text").out;
    assert_has(out, "groups: \"x, y\", z, \"\"\n");
}

#[test]
fn a_large_plan_fits_in_a_comment_with_its_admins_and_every_section() {
    let many = (0..700).map(|n| mapping(&format!("m{n}")));
    let refused = (0..700).map(|n| with_spec(mapping(&format!("r{n}")), json!({"arn": "`".repeat(n + 1)})));
    let few = [with_groups("zz", &["system:masters"]), vendor("v")];
    let folder = Folder::new();
    folder.write("files/all.json", json!({"items": many.chain(refused).chain(few).collect::<Vec<_>>()}).to_string());
    let out = folder.plan_as("markdown").out;
    assert!((50_000..65_536).contains(&out.len()), "{}", out.len());
    for part in
        ["701 grants", "**[admin]** `arn:aws:iam::111122223333:role/zz`", "do not fit", "Example Mail", "Settings"]
    {
        assert_has(&out, part);
    }
}

#[test]
fn a_closed_pipe_keeps_the_exit_status_and_says_nothing() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run = Run::of(Folder::of(&[], &[mapping("a")]).command(&PLAN).stdout(writer));
    assert_eq!((run.code, run.err.as_str()), (1, ""));
}

/// Each `$ kubectl gitops` in a console block, with the lines up to the next command.
#[rstest]
fn the_examples_print_what_they_show(#[values("docs/plugin.md", "docs/who-can-do-what.md")] page: &str) {
    let text = std::fs::read_to_string(root().join(page)).unwrap();
    let examples: Vec<_> = text.split("\n$ kubectl gitops ").skip(1).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let (command, shown) = example.split_once('\n').unwrap();
        let shown = shown.split("```").next().unwrap().split("\n$ ").next().unwrap();
        let run = Run::of(plugin().current_dir(root()).args(command.split_whitespace()));
        assert_eq!((run.err + &run.out).trim_end(), shown.trim_end(), "{command}");
    }
}

#[rstest]
fn there_are_completions(#[values("bash", "zsh", "fish")] shell: &str) {
    let run = Folder::new().run(&["completion", shell]);
    assert_eq!(run.code, 0);
    assert_has(run.out, "operator-namespace");
}

#[test]
fn kubectl_finds_the_plugin_and_its_completions() {
    let folder = Folder::new();
    for name in ["kubectl-gitops", "kubectl_complete-gitops"] {
        std::os::unix::fs::symlink(plugin().get_program(), folder.path(name)).unwrap();
    }
    let kubectl = |arguments: &[&str]| run(tool("kubectl").env("PATH", folder.path("")).args(arguments));
    assert_has(kubectl(&["gitops", "--help"]), "Usage: kubectl gitops");
    assert_has(kubectl(&["__complete", "gitops", "pl"]), "plan\n:4");
    assert_has(kubectl(&["__complete", "gitops", "plan", "--output", "m"]), "markdown\n:4");
    assert_has(kubectl(&["__complete", "gitops", "plan", "--ba"]), "--base\n");
}

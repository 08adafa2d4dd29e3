//! The code blocks of the manual's pages, so that tests run what a reader would.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::*;

pub fn page(path: &str) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

/// Those of one language, without the indent of a list.
pub fn blocks(path: &str, language: &str) -> Vec<String> {
    let mut blocks = Vec::new();
    let mut open = None;
    for event in Parser::new(&page(path)) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) if &*name == language => {
                open = Some(String::new())
            }
            Event::Text(text) => open.iter_mut().for_each(|block| block.push_str(&text)),
            Event::End(TagEnd::CodeBlock) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

#[track_caller]
pub fn block_with(path: &str, language: &str, part: &str) -> String {
    let found = blocks(path, language).into_iter().find(|block| block.contains(part));
    found.unwrap_or_else(|| panic!("{path} has no {language} block with {part:?}"))
}

/// Makes `folder` like a clone of the project, as far as the examples go. Its commit is from the start of 2026.
pub fn clone_examples(folder: &std::path::Path) {
    let script = r#"cp -R "$0/examples" . && git init --quiet && git add examples &&
        git -c user.name=test -c user.email=test@git.example commit --quiet --message=examples"#;
    let mut shell = std::process::Command::new("sh");
    shell.env_clear().env("GIT_COMMITTER_DATE", "2026-01-01T00:00:00Z");
    run(shell.current_dir(folder).args(["-c", script]).arg(root()));
}

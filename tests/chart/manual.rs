//! The manual as a whole.

use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::support::*;

const MOST_WORDS: usize = 27_000;

fn pages() -> Vec<PathBuf> {
    let in_docs = walkdir::WalkDir::new(root().join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    in_docs.filter(|path| path.is_file()).chain([root().join("README.md")]).collect()
}

fn read(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap()
}

/// As GitHub makes them.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |line: &str| {
        let title = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.replace(|it: char| !it.is_alphanumeric() && it != '-' && it != '_', "")
    };
    read(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

fn links(page: &Path) -> Vec<String> {
    let target = |event| match event {
        Event::Start(Tag::Link { dest_url, .. }) => Some(dest_url.to_string()),
        _ => None,
    };
    Parser::new_ext(&read(page), Options::ENABLE_TABLES).filter_map(target).filter(|it| !it.contains("://")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let mut broken = Vec::new();
    for page in pages().into_iter().chain(["CHANGELOG.md", "SECURITY.md"].map(|name| root().join(name))) {
        for link in links(&page) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).iter().any(|it| it == anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = root().join("README.md");
    let linked: Vec<_> = links(&readme).iter().map(|link| root().join(link)).collect();
    let unlinked: Vec<_> = pages().into_iter().filter(|page| *page != readme && !linked.contains(page)).collect();
    assert!(unlinked.is_empty(), "{unlinked:?}");
}

#[test]
fn it_stays_short() {
    let words: usize = pages().iter().map(|page| read(page).split_whitespace().count()).sum();
    assert!(words <= MOST_WORDS, "it has {words} words");
}

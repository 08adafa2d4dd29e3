//! One layout for the terminal and for Markdown. Its types keep our words apart from users' text.

use super::escape;
use crate::access::inventory::Level;
use crate::model::clip;

/// GitHub refuses a comment of more than 65,536 characters. This leaves room for a job's own lines.
pub const LONGEST_COMMENT: usize = 60_000;
/// So that one item cannot crowd all others out of a comment.
const LONGEST_SPAN: usize = 2_100;
const LONGEST_ITEM: usize = 8_000;

#[derive(Clone)]
enum Span {
    Ours(String),
    Stressed(&'static str),
    Users(String),
}

#[derive(Clone, Default)]
pub struct Line(Vec<Span>);

impl Line {
    pub fn new(words: &str) -> Self {
        Self::default().words(words)
    }

    /// Our own, which hold no markup.
    pub fn words(mut self, words: &str) -> Self {
        self.0.push(Span::Ours(words.into()));
        self
    }

    /// The start of a line about one principal.
    pub fn marked(is_admin: bool) -> Self {
        Self::of_level(if is_admin { Level::Admin } else { Level::Neither })
    }

    pub fn of_level(level: Level) -> Self {
        level.mark().map(|mark| Self(vec![Span::Stressed(mark)]).words(" ")).unwrap_or_default()
    }

    /// A message or anything else that users' text may be in.
    pub fn text(mut self, text: impl Into<String>) -> Self {
        self.0.push(Span::Users(text.into()));
        self
    }

    pub fn name(self, name: &str) -> Self {
        self.text(escape::word(name))
    }

    pub fn names(self, names: &[String]) -> Self {
        if names.is_empty() {
            return self.words("(none)");
        }
        self.text(names.iter().map(|name| escape::word(name)).collect::<Vec<_>>().join(", "))
    }

    pub fn plain(&self) -> String {
        let plain = |span: &Span| match span {
            Span::Ours(words) => words.clone(),
            Span::Stressed(words) => (*words).into(),
            Span::Users(text) => escape::visible(text),
        };
        self.0.iter().map(plain).collect()
    }

    pub fn markdown(&self) -> String {
        let marked = |span: &Span| match span {
            Span::Ours(words) => words.clone(),
            Span::Stressed(words) => format!("**{words}**"),
            Span::Users(text) => shortened(&escape::visible(text)),
        };
        self.0.iter().map(marked).collect()
    }
}

fn shortened(text: &str) -> String {
    let start = clip(text, LONGEST_SPAN);
    escape::markdown(start) + if start.len() < text.len() { " **(cut short)**" } else { "" }
}

pub struct Item {
    /// As in a diff.
    pub sign: char,
    pub headline: Line,
    pub details: Vec<Line>,
}

/// A line for each of the first items, and one that counts the rest.
pub fn bounded<T>(items: &[T], most: usize, line: impl Fn(&T) -> Line) -> Vec<Line> {
    items.iter().take(most).map(line).chain((items.len() > most).then(|| and_more(items.len() - most))).collect()
}

pub fn and_more(count: usize) -> Line {
    Line::new(&format!("and {count} more: see ")).text("--output json")
}

impl Item {
    pub fn remark(sign: char, headline: Line) -> Self {
        Self { sign, headline, details: Vec::new() }
    }

    fn markdown(&self) -> String {
        let mut text = format!("- {}\n", self.headline.markdown());
        for (index, detail) in self.details.iter().enumerate() {
            if text.len() > LONGEST_ITEM {
                return format!("{text}  - **and {} more lines**\n", self.details.len() - index);
            }
            text += &format!("  - {}\n", detail.markdown());
        }
        text
    }
}

pub struct Section {
    pub title: &'static str,
    pub items: Vec<Item>,
}

pub struct Page {
    pub summary: String,
    pub sections: Vec<Section>,
    pub footer: Vec<Line>,
}

impl Page {
    fn sections(&self) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(|section| !section.items.is_empty())
    }

    pub fn plain(&self) -> String {
        let mut text = String::new();
        for Section { title, items } in self.sections() {
            text += &format!("{title}\n");
            for Item { sign, headline, details } in items {
                text += &format!("  {sign} {}\n", headline.plain());
                text.extend(details.iter().map(|detail| format!("      {}\n", detail.plain())));
            }
            text += "\n";
        }
        text.extend(self.footer.iter().map(|line| line.plain() + "\n"));
        text + &self.summary + "\n"
    }

    /// Each section gets a share of the room, and says how many items it leaves out.
    pub fn markdown_within(&self, room: usize) -> String {
        let mut text = format!("### {}\n", self.summary);
        let footer: String = self.footer.iter().map(|line| format!("\n{}\n", line.markdown())).collect();
        let rendered: Vec<Vec<_>> = self.sections().map(|it| it.items.iter().map(Item::markdown).collect()).collect();
        let sizes: Vec<usize> = rendered.iter().map(|items| items.iter().map(String::len).sum()).collect();
        let share = fair_share(sizes, room.saturating_sub(footer.len()));
        for (section, items) in self.sections().zip(rendered) {
            text += &format!("\n#### {}\n\n", section.title);
            let end = text.len().saturating_add(share);
            for (index, item) in items.iter().enumerate() {
                if text.len() + item.len() > end {
                    let more = items.len() - index;
                    text += &format!("- **and {more} more**, which do not fit in a comment: see `--output text`\n");
                    break;
                }
                text += item;
            }
        }
        text + &footer
    }
}

/// The most that one section may take, once the smaller ones have all they need.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort();
    for (index, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

//! Keeps users' text from acting on a terminal, a comment or a spreadsheet, or from hiding in them.

/// With one of these first, a cell is a formula. Some spreadsheets take the wide forms too.
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// Controls, and whatever else has no shape of its own, such as a change of direction.
fn is_hidden(character: char) -> bool {
    if character.is_ascii() { character.is_ascii_control() } else { character.escape_debug().len() > 1 }
}

fn with_hidden(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_hidden(character) { shown += &spell(character) } else { shown.push(character) }
    }
    shown
}

/// A sentence, on one line.
pub fn visible(text: &str) -> String {
    with_hidden(text, |character| character.escape_default().to_string())
}

/// A name, in quotes if it could be taken for several, or for none.
pub fn word(text: &str) -> String {
    let is_plain = |character: char| character.is_ascii_graphic() && !matches!(character, '"' | ',' | '\\');
    if !text.is_empty() && text.chars().all(is_plain) { text.into() } else { visible(&quoted(text)) }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// The same JSON. It has line ends only between values, since serde escapes those in strings.
pub fn json(text: &str) -> String {
    with_hidden(text, |character| match character {
        '\n' => "\n".into(),
        _ => character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
    })
}

/// A string that YAML 1.1 and 1.2 both read back unchanged.
pub fn yaml(text: &str) -> String {
    with_hidden(&quoted(text), |character| format!("\\U{:08x}", u32::from(character)))
}

/// A string in which HCL finds no `${` or `%{` to evaluate. It has the same escapes as YAML.
pub fn hcl(text: &str) -> String {
    let mut literal = String::new();
    let escaped = yaml(text);
    let mut characters = escaped.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, characters.peek()) {
            ('$' | '%', Some('{')) => literal.extend([character, character]),
            // Left as it is, it could be taken for half of the doubled one.
            ('$' | '%', Some(next)) if *next == character => literal += &format!("\\u{:04x}", u32::from(character)),
            _ => literal.push(character),
        }
    }
    literal
}

/// A code span, in which Markdown, HTML, links and mentions are all off.
pub fn markdown(text: &str) -> String {
    let text = visible(text);
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Puts an apostrophe before a formula. A spreadsheet that splits at semicolons starts a cell after each.
pub fn cell(text: &str) -> String {
    let defuse = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(FORMULA_SIGNS);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    visible(text).split_inclusive([';', ',']).map(defuse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::go_yaml::read_document;
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser};

    const HOSTILE: &str =
        "([`*<>@#|\\\\\"' ;,=\\[\\]()a\n\r\t\u{1b}\u{7f}\u{85}\u{9b}\u{202e}\u{2028}\u{e0041}é😀]){1,12}";

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn any_text_is_one_code_span(text in HOSTILE) {
            let line = format!("a {} b", markdown(&text));
            let events: Vec<_> = Parser::new_ext(&line, Options::all()).collect();
            let is_whole = matches!(&events[..], [_, _, Event::Code(code), _, _] if code.trim() == visible(&text).trim());
            prop_assert!(is_whole, "{events:?}");
        }

        #[test]
        fn json_and_yaml_hide_nothing_and_read_back(text in HOSTILE) {
            let as_json = json(&serde_json::to_string(&text).unwrap());
            let as_yaml = yaml(&text);
            prop_assert!(as_json.chars().chain(as_yaml.chars()).all(|it| it == ' ' || it.is_ascii_graphic() || "é😀".contains(it)));
            prop_assert_eq!(&serde_json::from_str::<String>(&as_json).unwrap(), &text);
            let read = read_document(&as_yaml, 10).unwrap().value;
            prop_assert_eq!(read.text(), Some(text.as_str()));
        }
    }
}

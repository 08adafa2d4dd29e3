//! The braces that Argo CD's glob library (gobwas/glob 0.2.3) gets wrong.
//!
//! It moves what all alternatives start or end with out of the braces, and compiles the rest into matchers that
//! assume each other's lengths. Some of those panic, match too much or match too little: `a{}` panics, and
//! `kube-system{?,xy}` matches `kube-system`. It reads plain alternatives that are not empty correctly anywhere.

use std::str::Chars;

#[derive(Debug, PartialEq)]
enum Node {
    Text(String),
    /// `*` or `**`, which the library tells apart.
    Stars(usize),
    /// `?`, or a class with its brackets.
    One(String),
    Braces(Vec<Vec<Node>>),
}

/// For a well-formed pattern that grants something. One that passes neither panics nor matches more than we
/// judge, though a few with braces inside braces, or with wildcards inside them, match less.
pub fn check(pattern: &str) -> Result<(), &'static str> {
    check_sequence(&parse(&mut pattern.chars(), false).0, false)
}

/// Whether the library matches all that the pattern says, as it must if the pattern denies something.
pub fn are_plain(pattern: &str) -> bool {
    let is_plain = |alternative: &Vec<Node>| matches!(alternative[..], [Node::Text(_)]);
    parse(&mut pattern.chars(), false).0.iter().all(|node| match node {
        Node::Braces(alternatives) => alternatives.iter().all(is_plain),
        _ => true,
    })
}

/// Reads to the end, or inside braces to the next `,` or `}`. Says whether it was a `,`.
fn parse(rest: &mut Chars, is_nested: bool) -> (Vec<Node>, bool) {
    let mut nodes = Vec::new();
    while let Some(next) = rest.next() {
        match (next, nodes.last_mut()) {
            (',' | '}', _) if is_nested => return (nodes, next == ','),
            ('*', Some(Node::Stars(count @ 1))) => *count = 2,
            ('*', _) => nodes.push(Node::Stars(1)),
            ('?', _) => nodes.push(Node::One("?".into())),
            ('[', _) => nodes.push(Node::One(format!("[{}]", rest.take_while(|c| *c != ']').collect::<String>()))),
            ('{', _) => nodes.push(Node::Braces(parse_alternatives(rest))),
            (_, last) => {
                let literal = if next == '\\' { rest.next() } else { Some(next) };
                match last {
                    Some(Node::Text(text)) => text.extend(literal),
                    _ => nodes.push(Node::Text(literal.into_iter().collect())),
                }
            }
        }
    }
    (nodes, false)
}

fn parse_alternatives(rest: &mut Chars) -> Vec<Vec<Node>> {
    let mut alternatives = Vec::new();
    loop {
        let (alternative, has_more) = parse(rest, true);
        alternatives.push(alternative);
        if !has_more {
            return alternatives;
        }
    }
}

fn check_sequence(nodes: &[Node], is_nested: bool) -> Result<(), &'static str> {
    for (index, node) in nodes.iter().enumerate() {
        let Node::Braces(alternatives) = node else { continue };
        let before = &nodes[..index];
        let after = &nodes[index + 1..];
        if alternatives.iter().any(Vec::is_empty) {
            let is_among_text = before.last().into_iter().chain(after.first()).all(is_text);
            let is_plain = alternatives.iter().flatten().all(is_text) && !alternatives.iter().all(Vec::is_empty);
            if is_nested || !is_among_text || !is_plain {
                return Err("Argo CD misreads an empty alternative, except in plain text such as team{,-dev}");
            }
            continue;
        }
        if alternatives.iter().any(|nodes| has_star(nodes)) && (has_star(before) || has_star(after)) {
            return Err("Argo CD misreads a pattern with * both inside and outside a pair of braces");
        }
        check_alternatives(alternatives, nodes.len() == 1 && !is_nested)?;
        alternatives.iter().try_for_each(|alternative| check_sequence(alternative, true))?;
    }
    Ok(())
}

fn check_alternatives(alternatives: &[Vec<Node>], is_whole_pattern: bool) -> Result<(), &'static str> {
    let rests = without_common_ends(alternatives);
    let may_match_nothing = |rest: &&[Node]| match rest {
        [] => true,
        [Node::One(one)] => one == "?" || one.starts_with("[!"),
        _ => false,
    };
    if rests.iter().any(may_match_nothing) {
        return Err("Argo CD misreads alternatives when one adds nothing, or only one wildcard, to what they share");
    }
    // It then takes the braces to be as long as the later alternative.
    let is_star_first = rests.first().is_some_and(|rest| has_star(rest)) && !rests.iter().all(|rest| has_star(rest));
    let stands_alone = is_whole_pattern && rests.iter().zip(alternatives).all(|(rest, all)| rest.len() == all.len());
    if is_star_first && !stands_alone {
        return Err("Argo CD misreads an alternative with * that comes before one without");
    }
    Ok(())
}

fn without_common_ends(alternatives: &[Vec<Node>]) -> Vec<&[Node]> {
    let mut rests: Vec<_> = alternatives.iter().map(Vec::as_slice).collect();
    if rests.iter().all(|rest| *rest == rests[0]) {
        return rests;
    }
    while rests.iter().all(|rest| !rest.is_empty() && rest.first() == rests[0].first()) {
        rests.iter_mut().for_each(|rest| *rest = &rest[1..]);
    }
    while rests.iter().all(|rest| !rest.is_empty() && rest.last() == rests[0].last()) {
        rests.iter_mut().for_each(|rest| *rest = &rest[..rest.len() - 1]);
    }
    rests
}

fn is_text(node: &Node) -> bool {
    matches!(node, Node::Text(_))
}

fn has_star(nodes: &[Node]) -> bool {
    nodes.iter().any(|node| match node {
        Node::Stars(_) => true,
        Node::Braces(alternatives) => alternatives.iter().any(|nodes| has_star(nodes)),
        Node::Text(_) | Node::One(_) => false,
    })
}

//! Argo CD's globs (gobwas/glob, with no separators), for asking what a pattern *can* match.
//!
//! No crate has this dialect, with its one oddity that matters to a guard: `kube-*-system` is
//! tested as a prefix and a suffix, which may overlap, so it matches `kube-system`.

use std::collections::HashSet;

const SPECIAL: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];
const MOST_ALTERNATIVES: usize = 64;
const LONGEST: usize = 512;

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Char(char),
    One,
    Any,
    Class { negated: bool, ranges: Vec<(char, char)> },
}

/// The pattern with its braces multiplied out.
#[derive(Clone, Debug)]
pub struct Glob(Vec<Vec<Token>>);

pub fn is_literal(pattern: &str) -> bool {
    !pattern.contains(SPECIAL)
}

/// Every match contains at least one of these texts. An empty one says that nothing is known.
pub fn fragments(pattern: &str) -> Vec<String> {
    match is_literal(pattern) {
        true => vec![pattern.into()],
        false => Glob::parse(pattern)
            .map_or_else(|_| vec![String::new()], |glob| glob.0.iter().map(|tokens| longest_literal(tokens)).collect()),
    }
}

fn longest_literal(tokens: &[Token]) -> String {
    let character = |token: &Token| if let Token::Char(c) = token { Some(*c) } else { None };
    let longest = tokens.split(|token| character(token).is_none()).max_by_key(|run| run.len());
    longest.into_iter().flatten().filter_map(character).collect()
}

/// A pattern that cannot be judged counts as a match.
pub fn can_match(pattern: &str, text: &str) -> bool {
    matcher(pattern)(text)
}

/// [`can_match`] for many texts.
pub fn matcher(pattern: &str) -> impl Fn(&str) -> bool {
    let glob = (!is_literal(pattern)).then(|| Glob::parse(pattern));
    move |text| match &glob {
        None => pattern == text,
        Some(glob) => glob.as_ref().ok().is_none_or(|glob| glob.matches(text)),
    }
}

/// Whether some text matches both. A pattern that cannot be judged counts as overlapping.
pub fn can_overlap(one: &str, other: &str) -> bool {
    if is_literal(one) {
        return can_match(other, one);
    }
    if is_literal(other) {
        return can_match(one, other);
    }
    let (Ok(one), Ok(other)) = (Glob::parse(one), Glob::parse(other)) else { return true };
    one.0.iter().any(|one| other.0.iter().any(|other| have_a_common_match(one, other)))
}

/// The plain text at the start of every match, and at its end.
pub fn affixes(pattern: &str) -> (&str, &str) {
    (pattern.split(SPECIAL).next().unwrap_or_default(), pattern.rsplit(SPECIAL).next().unwrap_or_default())
}

/// A regular expression that Go and Rust read alike. With `in_paths`, only `**` matches a slash.
pub fn to_regex(pattern: &str, in_paths: bool) -> Option<String> {
    if is_literal(pattern) {
        return Some(pattern.chars().map(escaped).collect());
    }
    let one = if in_paths { "[^/]" } else { "." };
    let part = |run: &[Token]| match run {
        [Token::Char(character)] => escaped(*character),
        [Token::One] => one.into(),
        [Token::Any] => format!("{one}*"),
        [Token::Class { negated, ranges }] => {
            let ranges: String =
                ranges.iter().map(|(low, high)| format!("{}-{}", escaped(*low), escaped(*high))).collect();
            format!("[{}{ranges}]", if *negated { "^" } else { "" })
        }
        _ => ".*".into(),
    };
    let are_stars = |one: &Token, next: &Token| *one == Token::Any && *next == Token::Any;
    let whole = |tokens: &Vec<Token>| tokens.chunk_by(are_stars).map(part).collect::<String>();
    Some(Glob::parse(pattern).ok()?.0.iter().map(whole).collect::<Vec<_>>().join("|"))
}

fn escaped(character: char) -> String {
    if r"\.+*?()|[]{}^$-&~".contains(character) { format!("\\{character}") } else { character.into() }
}

impl Token {
    fn accepts(&self, character: char) -> bool {
        match self {
            Self::Char(own) => *own == character,
            Self::Class { negated, ranges } => {
                ranges.iter().any(|(low, high)| (*low..=*high).contains(&character)) != *negated
            }
            Self::One | Self::Any => true,
        }
    }

    fn shares_a_character_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Char(character), token) | (token, Self::Char(character)) => token.accepts(*character),
            _ => (' '..='~').any(|character| self.accepts(character) && other.accepts(character)),
        }
    }
}

fn have_a_common_match(one: &[Token], other: &[Token]) -> bool {
    // Each pair is how far into the two some text can lead.
    let mut reached = HashSet::new();
    let mut waiting = vec![(0, 0)];
    while let Some((i, j)) = waiting.pop() {
        if !reached.insert((i, j)) {
            continue;
        }
        match (one.get(i), other.get(j)) {
            (None, None) => return true,
            (Some(Token::Any), Some(_)) | (Some(_), Some(Token::Any)) => waiting.extend([(i + 1, j), (i, j + 1)]),
            (Some(Token::Any), None) => waiting.push((i + 1, j)),
            (None, Some(Token::Any)) => waiting.push((i, j + 1)),
            (Some(mine), Some(theirs)) if mine.shares_a_character_with(theirs) => waiting.push((i + 1, j + 1)),
            _ => {}
        }
    }
    false
}

impl Glob {
    pub fn parse(pattern: &str) -> Result<Self, &'static str> {
        if pattern.len() > LONGEST {
            return Err("it is longer than 512 bytes");
        }
        Ok(Self(sequence(&mut pattern.chars(), false)?.0))
    }

    pub fn matches(&self, text: &str) -> bool {
        let text: Vec<_> = text.chars().collect();
        self.0.iter().any(|tokens| matches(tokens, &text) || overlaps(tokens, &text))
    }
}

type Alternatives = Vec<Vec<Token>>;

/// Reads to the end, or inside braces to the next `,` or `}`. Says whether it was a `,`.
fn sequence(rest: &mut std::str::Chars, nested: bool) -> Result<(Alternatives, bool), &'static str> {
    let mut all = vec![Vec::new()];
    loop {
        let token = match rest.next() {
            None if nested => return Err("a { is not closed"),
            None => return Ok((all, false)),
            Some(end @ (',' | '}')) if nested => return Ok((all, end == ',')),
            Some('*') => Token::Any,
            Some('?') => Token::One,
            Some('[') => class(rest)?,
            Some('\\') => Token::Char(rest.next().ok_or("it ends in a backslash")?),
            Some('{') => {
                let (mut choices, mut more) = (Vec::new(), true);
                while more {
                    let (found, comma) = sequence(rest, true)?;
                    choices.extend(found);
                    more = comma;
                }
                if all.len() * choices.len() > MOST_ALTERNATIVES {
                    return Err("its braces make more than 64 alternatives");
                }
                all = all.iter().flat_map(|start| choices.iter().map(|end| [start.as_slice(), end].concat())).collect();
                continue;
            }
            Some(other) => Token::Char(other),
        };
        all.iter_mut().for_each(|tokens| tokens.push(token.clone()));
    }
}

fn class(rest: &mut std::str::Chars) -> Result<Token, &'static str> {
    let (inside, after) = rest.as_str().split_once(']').ok_or("a [ is not closed")?;
    *rest = after.chars();
    let (negated, inside) = inside.strip_prefix('!').map_or((false, inside), |inside| (true, inside));
    let ranges = match inside.chars().collect::<Vec<_>>()[..] {
        [low, '-', high] if low <= high => vec![(low, high)],
        ref list if !list.is_empty() && !inside.contains(['-', '\\']) => list.iter().map(|c| (*c, *c)).collect(),
        _ => return Err("brackets hold either one range, such as [a-z], or a plain list, such as [abc]"),
    };
    Ok(Token::Class { negated, ranges })
}

fn matches(tokens: &[Token], text: &[char]) -> bool {
    // reached[n]: the tokens so far can consume exactly n characters.
    let mut reached = vec![false; text.len() + 1];
    reached[0] = true;
    for token in tokens {
        if *token == Token::Any {
            (1..=text.len()).for_each(|n| reached[n] |= reached[n - 1]);
            continue;
        }
        for (n, c) in text.iter().enumerate().rev() {
            reached[n + 1] = reached[n] && token.accepts(*c);
        }
        reached[0] = false;
    }
    reached[text.len()]
}

fn overlaps(tokens: &[Token], text: &[char]) -> bool {
    let is_any = |token: &Token| *token == Token::Any;
    let (Some(first), Some(last)) = (tokens.iter().position(is_any), tokens.iter().rposition(is_any)) else {
        return false;
    };
    tokens[first..last].iter().all(is_any) && matches(&tokens[..=first], text) && matches(&tokens[last..], text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    fn these_match_kube_system(
        #[values(
            "*",
            "**",
            "kube-*",
            "*-system",
            "k*e*m",
            "kube?system",
            "[a-m]ube-system",
            "[!x]ube-*",
            "{a,kube-{b,sys}}tem",
            "kube\\-system",
            "kube-*-system",
            "kube-system{,x}"
        )]
        pattern: &str,
    ) {
        assert!(Glob::parse(pattern).unwrap().matches("kube-system"));
    }

    #[rstest]
    fn these_do_not(
        #[values("", "team-*", "*-dev-*", "kube-system?", "[!k]*", "{a,b}", "kube\\*", "Kube-*")] pattern: &str,
    ) {
        assert!(!Glob::parse(pattern).unwrap().matches("kube-system"));
    }

    #[rstest]
    #[case("a-*", "a-b-*", true)]
    #[case("a-*", "*-b", true)]
    #[case("a-*", "b-*", false)]
    #[case("*-a", "*-ba", false)]
    #[case("{a,b}-?", "[b-c]-[!a]", true)]
    #[case("[a-c]*", "[!abc]*", false)]
    #[case("a?", "a??*", false)]
    #[case("shared", "sh*", true)]
    fn two_patterns_overlap_if_some_name_matches_both(#[case] one: &str, #[case] other: &str, #[case] expected: bool) {
        assert_eq!([can_overlap(one, other), can_overlap(other, one)], [expected; 2]);
    }

    #[rstest]
    fn these_cannot_be_judged(
        #[values("{a,b", "[a", "[]", "[a-z0-9]", "a\\", "{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}")] pattern: &str,
    ) {
        assert!(Glob::parse(pattern).is_err() && can_match(pattern, "x"));
    }
}

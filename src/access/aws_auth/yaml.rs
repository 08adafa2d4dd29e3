//! YAML values as the authenticator sees them: YAML 1.1, with aliases and merge keys resolved.
//!
//! The library parses. What is here is only the meaning that Go's decoder gives to its events,
//! which differs from YAML 1.2's: `no` is a boolean, and of two equal keys the later one counts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::{self, Display, Write};

use serde_saphyr::granit_parser::{Event, Marker, Options, Parser, ScalarStyle, Span, StrInput, Tag};

/// Aliases may not expand a list beyond this.
const MOST_BYTES: usize = 16 << 20;
const NODE_BYTES: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Null,
    Text(String),
    /// A boolean, number or tagged value, as it was written.
    Other(String),
    List(Vec<Node>),
    Map(BTreeMap<String, Node>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    pub line: usize,
    pub cause: String,
}

impl Mistake {
    pub fn at(marker: &Marker, cause: &str) -> Self {
        Self { line: marker.line(), cause: cause.into() }
    }
}

pub fn offset(marker: &Marker) -> usize {
    marker.byte_offset().unwrap_or(0)
}

struct Anchored {
    node: Node,
    bytes: usize,
    start: usize,
}

pub struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    bytes: usize,
    /// The anchors that are used, as the offsets at which their nodes start.
    pub aliased: BTreeSet<usize>,
    /// Where the text of the last node read ends.
    pub end: usize,
    /// Whether that text is a block scalar, whose value a line end after it would change.
    pub in_block_scalar: bool,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut options = Options::default();
        options.emit_comments = false;
        options.block_scalar_eof_without_line_feed = true;
        let parser = Parser::new_from_str_with_options(text, options);
        Self { parser, anchors: HashMap::new(), bytes: 0, aliased: BTreeSet::new(), end: 0, in_block_scalar: false }
    }

    pub fn next(&mut self) -> Result<(Event<'a>, Span), Mistake> {
        match self.parser.next() {
            Some(event) => event.map_err(|error| Mistake::at(error.marker(), &error.info())),
            None => Err(Mistake { line: 1, cause: "unexpected end".into() }),
        }
    }

    /// Reads the node that starts with `event`.
    pub fn node(&mut self, event: Event<'a>, span: Span) -> Result<Node, Mistake> {
        let (before, anchor) = (self.bytes, event.anchor_id());
        self.bytes += NODE_BYTES;
        let node = match event {
            Event::Scalar(text, style, _, tag) => {
                self.bytes += text.len();
                self.passed(&span, matches!(style, ScalarStyle::Literal | ScalarStyle::Folded));
                scalar(text.into_owned(), style, tag.as_deref())
            }
            Event::Alias(id) => {
                self.passed(&span, false);
                let Anchored { node, bytes, start } =
                    self.anchors.get(&id).ok_or_else(|| Mistake::at(&span.start, "an anchor contains itself"))?;
                self.bytes += bytes;
                self.aliased.insert(*start);
                node.clone()
            }
            Event::SequenceStart(..) => {
                let mut items = Vec::new();
                while let Some((event, span)) = self.inside()? {
                    items.push(self.node(event, span)?);
                }
                Node::List(items)
            }
            Event::MappingStart(..) => Node::Map(self.map()?),
            _ => return Err(Mistake::at(&span.start, "expected a value")),
        };
        if let Some(id) = anchor {
            // The copy counts too, or nested anchors could multiply a large value.
            let bytes = self.bytes - before;
            self.bytes += bytes;
            self.anchors.insert(id, Anchored { node: node.clone(), bytes, start: offset(&span.start) });
        }
        if self.bytes > MOST_BYTES {
            return Err(Mistake::at(&span.start, "aliases expand to more than 16 MiB"));
        }
        Ok(node)
    }

    /// The start of the next node in a collection, or None at its end.
    fn inside(&mut self) -> Result<Option<(Event<'a>, Span)>, Mistake> {
        let (event, span) = self.next()?;
        if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
            self.passed(&span, false);
            return Ok(None);
        }
        Ok(Some((event, span)))
    }

    /// Empty values and the ends of block collections have no text, and sit at the next token.
    fn passed(&mut self, span: &Span, block_scalar: bool) {
        if !span.is_empty() {
            (self.end, self.in_block_scalar) = (offset(&span.end), block_scalar);
        }
    }

    fn map(&mut self) -> Result<BTreeMap<String, Node>, Mistake> {
        let mut map = BTreeMap::new();
        while let Some((event, span)) = self.inside()? {
            let merges = event.scalar() == Some(("<<", ScalarStyle::Plain));
            let (Node::Text(key) | Node::Other(key)) = self.node(event, span)? else {
                return Err(Mistake::at(&span.start, "a key is not a name; a value that starts with {{ needs quotes"));
            };
            let (event, span) = self.next()?;
            let sources = match self.node(event, span)? {
                Node::List(sources) if merges => sources,
                source if merges => vec![source],
                value => {
                    map.insert(key, value);
                    continue;
                }
            };
            for source in sources.into_iter().rev() {
                let Node::Map(source) = source else {
                    return Err(Mistake::at(&span.start, "only a map can be merged"));
                };
                map.extend(source);
            }
        }
        Ok(map)
    }
}

fn scalar(text: String, style: ScalarStyle, tag: Option<&Tag>) -> Node {
    const BOOLEANS: &str = "y Y yes Yes YES n N no No NO true True TRUE false False FALSE on On ON off Off OFF";
    match tag {
        Some(tag) if tag.is_yaml_core_schema() && !tag.is_yaml_core_schema_tag("str") => {
            Node::Other(format!("!!{} {}", tag.suffix(), Quoted(&text)))
        }
        _ if tag.is_some() || style != ScalarStyle::Plain => Node::Text(text),
        _ if ["", "~", "null", "Null", "NULL"].contains(&text.as_str()) => Node::Null,
        _ if (text.len() <= 5 && BOOLEANS.split(' ').any(|word| word == text)) || is_number(&text) => Node::Other(text),
        _ => Node::Text(text),
    }
}

fn is_number(text: &str) -> bool {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return false;
    }
    let plain = text.replace('_', "").to_ascii_lowercase();
    let unsigned = plain.strip_prefix(['+', '-']).unwrap_or(&plain);
    let in_radix = |(prefix, radix)| {
        unsigned.strip_prefix(prefix).is_some_and(|digits| u64::from_str_radix(digits, radix).is_ok())
    };
    [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().any(in_radix) || plain.parse().is_ok_and(f64::is_finite)
}

impl Node {
    /// Go matches field names ignoring case, in sorted order, and skips a value of the wrong type.
    pub fn field<'a, T>(&'a self, name: &str, read: impl Fn(&'a Self) -> Option<T>) -> Option<T> {
        let Self::Map(map) = self else { return None };
        map.iter().rev().filter(|(key, _)| key.eq_ignore_ascii_case(name)).find_map(|(_, value)| read(value))
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// Flow style, which is JSON if the node came from JSON.
impl Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { "," };
        match self {
            Self::Null => f.write_str("null"),
            Self::Text(text) => Quoted(text).fmt(f),
            Self::Other(text) => f.write_str(text),
            Self::List(items) => {
                f.write_char('[')?;
                items.iter().enumerate().try_for_each(|(index, item)| write!(f, "{}{item}", comma(index)))?;
                f.write_char(']')
            }
            Self::Map(map) => {
                f.write_char('{')?;
                map.iter()
                    .enumerate()
                    .try_for_each(|(index, (key, value))| write!(f, "{}{}:{value}", comma(index), Quoted(key)))?;
                f.write_char('}')
            }
        }
    }
}

/// A string that both JSON and YAML 1.1 read back unchanged. JSON alone would leave in characters
/// that YAML 1.1 takes for line ends, or forbids.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let special = |c: char| {
            c.is_control() || matches!(c, '"' | '\\' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
        };
        f.write_char('"')?;
        let mut rest = self.0;
        while let Some((at, c)) = rest.char_indices().find(|(_, c)| special(*c)) {
            f.write_str(&rest[..at])?;
            match c {
                '"' | '\\' => write!(f, "\\{c}")?,
                _ => write!(f, "\\u{:04x}", u32::from(c))?,
            }
            rest = &rest[at + c.len_utf8()..];
        }
        f.write_str(rest)?;
        f.write_char('"')
    }
}

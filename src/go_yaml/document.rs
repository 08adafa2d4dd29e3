//! Builds values from tokens. Like Go, it reads the first value of the first document, looks at
//! one more token, and ignores the rest.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::limits::{Budget, MOST_ITEMS, MOST_VALUES_HELD, Size};
use super::mistake::Mistake;
use super::scanner::{Content, Kind, Scanner};
use super::tags::{Directive, Handles, Tag};
use super::value::{Field, Value};
use super::{characters, resolve};

/// One item of the list.
pub struct Item<'a> {
    pub value: Value<'a>,
    /// From its dash, or in brackets from its first token, to the end of its last token.
    pub span: Range<usize>,
    /// The offset of the comma after it.
    pub comma: Option<usize>,
    /// Where the token after it starts.
    pub next: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// There is no list. The range holds `null` or the like, or is empty.
    Null(Range<usize>),
    Block {
        indent: usize,
    },
    /// With the range from its opening bracket to its closing one.
    Flow(Range<usize>),
}

/// What there is to know about the list, apart from its items.
pub struct Outline {
    pub shape: Shape,
    /// Where the token after the list starts, or the text ends.
    pub next: usize,
    /// The list itself has a tag.
    pub is_tagged: bool,
    /// The indexes of the items that hold an anchor which another item uses.
    pub aliased: BTreeSet<usize>,
}

type EachItem<'a, 'f> = &'f mut dyn FnMut(Item<'a>) -> Result<(), Mistake>;

pub fn read_list<'a>(text: &'a str, each: EachItem<'a, '_>) -> Result<Outline, Mistake> {
    let mut reader = Reader::new(text, MOST_VALUES_HELD);
    let outline = reader.document(each);
    characters::check(text, reader.scanner.scanned())?;
    outline
}

/// A value of any shape.
pub struct Document<'a> {
    pub value: Value<'a>,
    /// Where the text starts that Go does not read.
    pub next: usize,
}

pub fn read_document(text: &str, most_values: usize) -> Result<Document<'_>, Mistake> {
    let mut reader = Reader::new(text, most_values);
    let is_empty = reader.document_start()?;
    let value = if is_empty { Value::Null } else { reader.node(Position::Elsewhere)?.value };
    reader.scanner.peek()?;
    characters::check(text, reader.scanner.scanned())?;
    Ok(Document { value, next: reader.scanner.next_start() })
}

struct Anchor<'a> {
    item: usize,
    /// None until its value has been read to the end.
    value: Option<(Value<'a>, Size)>,
}

#[derive(Clone, Copy, Default)]
struct Properties<'a> {
    anchor: Option<&'a str>,
    tag: Option<Tag>,
}

struct Node<'a> {
    value: Value<'a>,
    offset: usize,
    is_alias: bool,
    is_merge_key: bool,
}

/// Where a value stands, which decides what may start it.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Elsewhere,
    /// Here a list may have its dashes in the column of the map's keys.
    InBlockMap,
}

struct Reader<'a> {
    scanner: Scanner<'a>,
    handles: Handles<'a>,
    anchors: BTreeMap<&'a str, Anchor<'a>>,
    anchors_seen: usize,
    budget: Budget,
    items_read: usize,
    aliased: BTreeSet<usize>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, most_values: usize) -> Self {
        Self {
            scanner: Scanner::new(text),
            handles: Handles::default(),
            anchors: BTreeMap::new(),
            anchors_seen: 0,
            budget: Budget::new(most_values),
            items_read: 0,
            aliased: BTreeSet::new(),
        }
    }

    fn mistake(&self, cause: &str) -> Mistake {
        Mistake::fatal(self.scanner.next_start(), cause)
    }

    fn document(&mut self, each: EachItem<'a, '_>) -> Result<Outline, Mistake> {
        let is_empty = self.document_start()?;
        let start = self.scanner.next_start();
        let (shape, is_tagged) = if is_empty { (Shape::Null(start..start), false) } else { self.root(each)? };
        self.scanner.peek()?;
        Ok(Outline { shape, next: self.scanner.next_start(), is_tagged, aliased: std::mem::take(&mut self.aliased) })
    }

    /// Reads directives and `---`. True if the document has no content.
    fn document_start(&mut self) -> Result<bool, Mistake> {
        let has_directives = self.scanner.peek()? == Kind::Directive;
        let mut has_version = false;
        while let Some(token) = self.scanner.take_if(Kind::Directive)? {
            self.budget.hold(1, token.start)?;
            let is_valid = match token.content {
                Content::Directive(Directive::Tag { handle, prefix }) => self.handles.define(handle, prefix),
                Content::Directive(Directive::Version { is_supported }) => {
                    is_supported && !std::mem::replace(&mut has_version, true)
                }
                _ => false,
            };
            if !is_valid {
                return Err(Mistake::fatal(token.start, "a directive is repeated, or names a version other than 1.1"));
            }
        }
        match self.scanner.take_if(Kind::DocumentStart)? {
            Some(_) => self.next_is(&[Kind::Directive, Kind::DocumentStart, Kind::DocumentEnd, Kind::End]),
            None if has_directives => Err(self.mistake("expected --- after a directive")),
            None => self.next_is(&[Kind::End]),
        }
    }

    fn next_is(&mut self, kinds: &[Kind]) -> Result<bool, Mistake> {
        Ok(kinds.contains(&self.scanner.peek()?))
    }

    /// Returns the list's shape, and whether it has a tag.
    fn root(&mut self, each: EachItem<'a, '_>) -> Result<(Shape, bool), Mistake> {
        let start = self.scanner.next_start();
        let not_a_list = || Mistake::fatal(start, "expected a list");
        self.budget.start_value(start)?;
        let properties = self.properties()?;
        let shape = match self.scanner.peek()? {
            Kind::BlockList => {
                let Content::Column(indent) = self.scanner.take()?.content else { return Err(not_a_list()) };
                self.items(each, Self::block_item)?;
                Shape::Block { indent }
            }
            Kind::OpenList => {
                let opening = self.scanner.take()?.start;
                self.items(each, Self::flow_item)?;
                Shape::Flow(opening..self.scanner.taken_end)
            }
            Kind::BlockMap | Kind::OpenMap => return Err(not_a_list()),
            _ => match self.scalar(properties, start)?.value {
                Value::Null => Shape::Null(start..self.scanner.taken_end),
                _ => return Err(not_a_list()),
            },
        };
        Ok((shape, properties.tag.is_some()))
    }

    fn items(
        &mut self,
        each: EachItem<'a, '_>,
        next_item: fn(&mut Self) -> Result<Option<Item<'a>>, Mistake>,
    ) -> Result<(), Mistake> {
        loop {
            let values_held = self.budget.values_held;
            let anchors_seen = self.anchors_seen;
            let Some(item) = next_item(self)? else { return Ok(()) };
            self.items_read += 1;
            if self.items_read > MOST_ITEMS {
                return Err(Mistake::our_limit(item.span.start, format!("it has more than {MOST_ITEMS} entries")));
            }
            each(item)?;
            if self.anchors_seen == anchors_seen {
                self.budget.values_held = values_held;
            }
        }
    }

    fn list(&mut self, next_item: fn(&mut Self) -> Result<Option<Item<'a>>, Mistake>) -> Result<Value<'a>, Mistake> {
        let mut values = Vec::new();
        while let Some(item) = next_item(self)? {
            values.push(item.value);
        }
        Ok(Value::List(values.into()))
    }

    fn block_item(&mut self) -> Result<Option<Item<'a>>, Mistake> {
        if self.scanner.take_if(Kind::BlockEnd)?.is_some() {
            return Ok(None);
        }
        let item = self.dashed_item(&[Kind::Dash, Kind::BlockEnd])?;
        item.map(Some).ok_or_else(|| self.mistake("expected a dash: check the indentation"))
    }

    /// An item of a list that has its dashes in the column of the keys around it.
    fn unindented_item(&mut self) -> Result<Option<Item<'a>>, Mistake> {
        self.dashed_item(&[Kind::Dash, Kind::Key, Kind::Colon, Kind::BlockEnd])
    }

    fn dashed_item(&mut self, empty_before: &[Kind]) -> Result<Option<Item<'a>>, Mistake> {
        let Some(dash) = self.scanner.take_if(Kind::Dash)? else { return Ok(None) };
        let value = self.optional_node(Position::Elsewhere, empty_before)?.value;
        let span = dash.start..self.scanner.taken_end;
        self.scanner.peek()?;
        Ok(Some(Item { value, span, comma: None, next: self.scanner.next_start() }))
    }

    fn flow_item(&mut self) -> Result<Option<Item<'a>>, Mistake> {
        if self.scanner.take_if(Kind::CloseList)?.is_some() {
            return Ok(None);
        }
        let start = self.scanner.next_start();
        let value = match self.scanner.take_if(Kind::Key)? {
            Some(_) => self.pair_in_list(start)?,
            None => self.node(Position::Elsewhere)?.value,
        };
        let span = start..self.scanner.taken_end;
        let comma = self.comma_or(Kind::CloseList, "expected a comma or ]")?;
        Ok(Some(Item { value, next: span.end, span, comma }))
    }

    /// Takes a comma, and leaves a closing bracket.
    fn comma_or(&mut self, closing: Kind, otherwise: &str) -> Result<Option<usize>, Mistake> {
        match self.scanner.take_if(Kind::Comma)? {
            Some(comma) => Ok(Some(comma.start)),
            None if self.scanner.peek()? == closing => Ok(None),
            None => Err(self.mistake(otherwise)),
        }
    }

    /// `[key: value]` holds a map of one field.
    fn pair_in_list(&mut self, offset: usize) -> Result<Value<'a>, Mistake> {
        let started = self.budget.start_value(offset)?;
        let key = if self.next_is(&[Kind::Colon, Kind::Comma, Kind::CloseList])? {
            // Go swallows the token that follows an empty key.
            self.scanner.take()?;
            self.empty_node()?
        } else {
            self.node(Position::Elsewhere)?
        };
        let value = self.value_after_colon(Position::Elsewhere, &[Kind::Comma, Kind::CloseList])?;
        let mut fields = Vec::new();
        self.add_field(&mut fields, key, value)?;
        self.budget.finish_value(started);
        Ok(Value::map(fields))
    }

    fn block_map(&mut self) -> Result<Value<'a>, Mistake> {
        const EMPTY_BEFORE: &[Kind] = &[Kind::Key, Kind::Colon, Kind::BlockEnd];
        let mut fields = Vec::new();
        while self.scanner.take_if(Kind::BlockEnd)?.is_none() {
            if self.scanner.take_if(Kind::Key)?.is_none() {
                return Err(self.mistake("expected a key: check the indentation"));
            }
            let key = self.optional_node(Position::InBlockMap, EMPTY_BEFORE)?;
            let value = self.value_after_colon(Position::InBlockMap, EMPTY_BEFORE)?;
            self.add_field(&mut fields, key, value)?;
        }
        Ok(Value::map(fields))
    }

    fn flow_map(&mut self) -> Result<Value<'a>, Mistake> {
        let mut fields = Vec::new();
        while self.scanner.take_if(Kind::CloseMap)?.is_none() {
            if self.scanner.take_if(Kind::Key)?.is_some() {
                let key = self.optional_node(Position::Elsewhere, &[Kind::Colon, Kind::Comma, Kind::CloseMap])?;
                let value = self.value_after_colon(Position::Elsewhere, &[Kind::Comma, Kind::CloseMap])?;
                self.add_field(&mut fields, key, value)?;
            } else {
                let key = self.node(Position::Elsewhere)?;
                let value = self.empty_node()?;
                self.add_field(&mut fields, key, value)?;
            }
            self.comma_or(Kind::CloseMap, "expected a comma or }")?;
        }
        Ok(Value::map(fields))
    }

    fn value_after_colon(&mut self, position: Position, empty_before: &[Kind]) -> Result<Node<'a>, Mistake> {
        match self.scanner.take_if(Kind::Colon)? {
            Some(_) => self.optional_node(position, empty_before),
            None => self.empty_node(),
        }
    }

    /// A merge overrides the fields before it, and of a list of maps the first wins.
    fn add_field(&mut self, fields: &mut Vec<Field<'a>>, key: Node<'a>, value: Node<'a>) -> Result<(), Mistake> {
        if !key.is_merge_key {
            fields.push(Field::new(key.value, key.offset, value.value)?);
            return Ok(());
        }
        self.budget.discount_value();
        let sources = match &value.value {
            Value::List(sources) if !value.is_alias => {
                self.budget.discount_value();
                sources
            }
            source => std::slice::from_ref(source),
        };
        for source in sources.iter().rev() {
            let Value::Map(merged) = source else { return Err(Mistake::fatal(key.offset, "only a map can be merged")) };
            self.budget.hold(merged.len(), key.offset)?;
            fields.extend(merged.iter().map(|field| Field { is_merged: true, ..field.clone() }));
        }
        Ok(())
    }

    fn optional_node(&mut self, position: Position, empty_before: &[Kind]) -> Result<Node<'a>, Mistake> {
        if self.next_is(empty_before)? { self.empty_node() } else { self.node(position) }
    }

    fn empty_node(&mut self) -> Result<Node<'a>, Mistake> {
        let offset = self.scanner.taken_end;
        let started = self.budget.start_value(offset)?;
        self.budget.finish_value(started);
        Ok(Node::new(Value::Null, offset))
    }

    fn node(&mut self, position: Position) -> Result<Node<'a>, Mistake> {
        let is_alias = self.scanner.peek()? == Kind::Alias;
        let offset = self.scanner.next_start();
        let started = self.budget.start_value(offset)?;
        let properties = self.properties()?;
        let node = if is_alias { self.alias()? } else { self.content(properties, position, offset)? };
        let size = self.budget.finish_value(started);
        // An anchor of the same name within the value has replaced this one.
        if let Some(anchor) = properties.anchor.and_then(|name| self.anchors.get_mut(name))
            && anchor.value.is_none()
        {
            anchor.value = Some((node.value.clone(), size));
        }
        Ok(node)
    }

    fn content(&mut self, properties: Properties, position: Position, offset: usize) -> Result<Node<'a>, Mistake> {
        let kind = self.scanner.peek()?;
        if matches!(kind, Kind::BlockList | Kind::OpenList | Kind::BlockMap | Kind::OpenMap) {
            self.scanner.take()?;
        }
        let value = match kind {
            Kind::Dash if position == Position::InBlockMap => self.list(Self::unindented_item)?,
            Kind::BlockList => self.list(Self::block_item)?,
            Kind::OpenList => self.list(Self::flow_item)?,
            Kind::BlockMap => self.block_map()?,
            Kind::OpenMap => self.flow_map()?,
            _ => return self.scalar(properties, offset),
        };
        Ok(Node::new(value, offset))
    }

    /// An anchor and a tag, both optional, in either order.
    fn properties(&mut self) -> Result<Properties<'a>, Mistake> {
        let mut properties = Properties::default();
        loop {
            match self.scanner.peek()? {
                Kind::Anchor if properties.anchor.is_none() => {}
                Kind::Tag if properties.tag.is_none() => {}
                _ => return Ok(properties),
            }
            let token = self.scanner.take()?;
            match token.content {
                Content::Name(name) => {
                    properties.anchor = Some(name);
                    self.anchors_seen += 1;
                    self.budget.hold(2, token.start)?;
                    self.anchors.insert(name, Anchor { item: self.items_read, value: None });
                }
                Content::Tag(tag) => {
                    let undefined = || Mistake::fatal(token.start, "a tag's handle is not defined");
                    properties.tag = Some(self.handles.resolve(tag).ok_or_else(undefined)?);
                }
                _ => {}
            }
        }
    }

    fn alias(&mut self) -> Result<Node<'a>, Mistake> {
        let token = self.scanner.take()?;
        let anchor = match token.content {
            Content::Name(name) => self.anchors.get(name),
            _ => None,
        };
        let anchor = anchor.ok_or_else(|| Mistake::fatal(token.start, "an alias has no anchor before it"))?;
        let (value, size) =
            anchor.value.clone().ok_or_else(|| Mistake::fatal(token.start, "an anchor contains itself"))?;
        if anchor.item != self.items_read {
            self.aliased.insert(anchor.item);
        }
        self.budget.expand_alias(size, token.start)?;
        Ok(Node { is_alias: true, ..Node::new(value, token.start) })
    }

    fn scalar(&mut self, properties: Properties, offset: usize) -> Result<Node<'a>, Mistake> {
        let kind = self.scanner.peek()?;
        let text = match kind {
            Kind::Plain | Kind::Text => match self.scanner.take()?.content {
                Content::Text(text) => text,
                _ => Cow::default(),
            },
            _ if properties.anchor.is_some() || properties.tag.is_some() => Cow::default(),
            _ => return Err(self.mistake("expected a value")),
        };
        self.budget.add_text(&text);
        let may_merge = properties.tag.map_or(kind == Kind::Plain, |tag| matches!(tag, Tag::Bare | Tag::Merge));
        let is_merge_key = may_merge && text == "<<";
        let value = match properties.tag {
            Some(tag) => resolve::tagged(tag, text, offset)?,
            None if kind == Kind::Text => Value::Text(text.into()),
            None => resolve::plain(text, offset),
        };
        Ok(Node { is_merge_key, ..Node::new(value, offset) })
    }
}

impl<'a> Node<'a> {
    fn new(value: Value<'a>, offset: usize) -> Self {
        Self { value, offset, is_alias: false, is_merge_key: false }
    }
}

//! A value as Go holds it before it becomes JSON. Cloning one copies no text and no collection.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Deref;
use std::rc::Rc;

use super::mistake::Mistake;

#[derive(Clone, Debug)]
pub enum Text<'a> {
    Written(&'a str),
    /// It had escapes, or several lines.
    Decoded(Rc<str>),
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Written(text) => text,
            Self::Decoded(text) => text,
        }
    }
}

impl<'a> From<Cow<'a, str>> for Text<'a> {
    fn from(text: Cow<'a, str>) -> Self {
        match text {
            Cow::Borrowed(text) => Self::Written(text),
            Cow::Owned(text) => Self::Decoded(text.into()),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    /// With its offset, since JSON has no infinity.
    Float(f64, usize),
    Text(Text<'a>),
    List(Rc<[Value<'a>]>),
    /// Sorted by name, as in Go's JSON, with each name once.
    Map(Rc<[Field<'a>]>),
}

#[derive(Clone, Debug)]
pub struct Field<'a> {
    /// The error is the offset of a key that JSON cannot hold.
    pub name: Result<Text<'a>, usize>,
    pub value: Value<'a>,
    /// Where its key stands.
    pub offset: u32,
    /// It came with `<<`, and is there to be overridden.
    pub is_merged: bool,
    /// The map spells its key out more than once.
    pub is_repeated: bool,
}

impl<'a> Field<'a> {
    pub fn new(key: Value<'a>, key_offset: usize, value: Value<'a>) -> Result<Self, Mistake> {
        let spelled = |text: String| Ok(Text::Decoded(text.into()));
        let name = match key {
            Value::Text(text) => Ok(text),
            Value::Bool(truth) => spelled(truth.to_string()),
            Value::Integer(number) if i64::try_from(number).is_ok() => spelled(number.to_string()),
            Value::Float(number, _) => spelled(format!("{number:e}")),
            Value::Integer(_) | Value::Null => Err(key_offset),
            Value::List(_) | Value::Map(_) => return Err(not_a_name(key_offset)),
        };
        Ok(Self { name, value, offset: key_offset as u32, is_merged: false, is_repeated: false })
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref().ok()
    }
}

fn not_a_name(offset: usize) -> Mistake {
    Mistake::fatal(offset, "a key is not a name; a value that starts with {{ needs quotes")
}

impl<'a> Value<'a> {
    /// Of two fields with one name, the later counts.
    pub fn map(mut fields: Vec<Field<'a>>) -> Self {
        fields.reverse();
        fields.sort_by(|one, other| one.name().cmp(&other.name()));
        fields.dedup_by(|earlier, kept| {
            let is_same = earlier.name() == kept.name();
            kept.is_repeated |= is_same && !earlier.is_merged && !kept.is_merged;
            is_same
        });
        Self::Map(fields.into())
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Empty unless this is a map.
    pub fn fields(&self) -> &[Field<'a>] {
        match self {
            Self::Map(fields) => fields,
            _ => &[],
        }
    }

    pub fn field(&self, name: &str) -> Option<&Field<'a>> {
        self.fields().iter().find(|field| field.name() == Some(name))
    }

    /// Where a map's first key stands.
    pub fn offset(&self) -> Option<usize> {
        self.fields().iter().filter(|field| !field.is_merged).map(|field| field.offset as usize).min()
    }

    /// A hash of all that it means. Fails where Go cannot turn it into JSON.
    pub fn fingerprint(&self) -> Result<u64, Mistake> {
        let mut hasher = DefaultHasher::new();
        self.feed(&mut hasher)?;
        Ok(hasher.finish())
    }

    fn feed(&self, hasher: &mut DefaultHasher) -> Result<(), Mistake> {
        std::mem::discriminant(self).hash(hasher);
        match self {
            Self::Null => {}
            Self::Bool(truth) => truth.hash(hasher),
            Self::Integer(number) => number.hash(hasher),
            Self::Float(number, _) if number.is_finite() => number.to_bits().hash(hasher),
            Self::Float(_, offset) => return Err(Mistake::fatal(*offset, ".inf and .nan need quotes")),
            Self::Text(text) => text.hash(hasher),
            Self::List(items) => {
                items.len().hash(hasher);
                items.iter().try_for_each(|item| item.feed(hasher))?;
            }
            Self::Map(fields) => {
                fields.len().hash(hasher);
                for field in fields.iter() {
                    field.name.as_deref().map_err(|offset| not_a_name(*offset))?.hash(hasher);
                    field.value.feed(hasher)?;
                }
            }
        }
        Ok(())
    }
}

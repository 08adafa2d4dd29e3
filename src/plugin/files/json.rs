//! Between JSON and the YAML reader's values, which know where their keys stand and which are repeated.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::go_yaml::{Field, MOST_DEPTH, Mistake, Value, to_json};

/// Each value of the stream that starts at `start`. YAML 1.1 lacks some of JSON's escapes.
pub fn values(text: &str, start: usize, most_values: usize) -> Result<Vec<Value<'static>>, Mistake> {
    let stream = &text[start..];
    let room = Cell::new(most_values);
    let seed = Seed { text, room: &room, depth: 1 };
    let mistake = |error: serde_json::Error| {
        let lines_before = stream.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = start + lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let cause = error.to_string().split(" at line ").next().unwrap_or_default().to_owned();
        if error.is_data() { Mistake::our_limit(offset, cause) } else { Mistake::fatal(offset, cause) }
    };
    // Asking the reader whether it is at the end would count all the lines so far, each time.
    let count = serde_json::Deserializer::from_str(stream).into_iter::<IgnoredAny>().take(most_values + 1).count();
    let mut reader = serde_json::Deserializer::from_str(stream);
    (0..count).map(|_| seed.deserialize(&mut reader).map_err(mistake)).collect()
}

#[derive(Clone, Copy)]
struct Seed<'a> {
    text: &'a str,
    /// How many more values may follow.
    room: &'a Cell<usize>,
    depth: usize,
}

impl Seed<'_> {
    fn inner(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_> {
    type Value = Value<'static>;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Self::Value, D::Error> {
        if self.depth > MOST_DEPTH {
            return Err(Error::custom(format!("values are nested more than {MOST_DEPTH} deep")));
        }
        let room = self.room.get().checked_sub(1).ok_or_else(|| Error::custom("it has too many values"))?;
        self.room.set(room);
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seed<'_> {
    type Value = Value<'static>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Self::Value, E> {
        Ok(Value::Bool(truth))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Value::Integer(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Value::Integer(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Value::Float(number, 0))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(owned(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self.inner())? {
            items.push(item);
        }
        Ok(Value::List(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::new();
        while let Some(key) = map.next_key::<&RawValue>()? {
            let offset = key.get().as_ptr().addr() - self.text.as_ptr().addr();
            let name = serde_json::from_str(key.get()).map_err(Error::custom)?;
            fields.extend(Field::new(owned(name), offset, map.next_value_seed(self.inner())?));
        }
        Ok(Value::map(fields))
    }
}

fn owned(text: String) -> Value<'static> {
    Value::Text(Cow::from(text).into())
}

/// Leaves out fields that are null, as `kubectl apply` does. A repeated key is a mistake here, although
/// kubectl takes the last: a reviewer would read the first.
pub fn from_yaml(value: &Value) -> Result<serde_json::Value, Mistake> {
    to_json(value, check_keys)
}

pub fn check_keys(fields: &[Field]) -> Result<(), Mistake> {
    let faulty = fields.iter().filter(|field| field.is_repeated || field.name().is_none());
    let Some(field) = faulty.min_by_key(|field| field.offset) else { return Ok(()) };
    let cause = match field.name() {
        Some(name @ ("apiVersion" | "kind")) => format!("the key {name} is repeated: put --- between two objects"),
        Some(name) => format!("the key {name:?} is repeated: keep only one"),
        None => "a key is not a name".into(),
    };
    Err(Mistake::fatal(field.offset as usize, cause))
}

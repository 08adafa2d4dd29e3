//! Ways to read and change JSON without building a tree of it. A tree can take a hundred times the
//! memory of its text, and others decide what the text is.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// What [`read`] takes. As a tree, this many need at most 14 MiB.
const MOST_VALUES: usize = 20_000;

/// For a part of an object that may have been stored under another schema. Its error stays with its own object.
pub fn read<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    if json.len() > MOST_VALUES && count_values(json) > MOST_VALUES {
        return Err(format!("it has more than {MOST_VALUES} fields and list items, which is the limit"));
    }
    serde_json::from_str(json).map_err(|e| e.to_string())
}

/// For `deserialize_with`: what cannot be decoded, or is past the limit, counts as absent.
pub fn or_default<'de, T: DeserializeOwned + Default, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    Ok(read(<&RawValue>::deserialize(deserializer)?.get()).unwrap_or_default())
}

/// Like [`or_default`] with no limit, for a type that keeps little however much there is.
pub fn skimmed<'de, T: Deserialize<'de> + Default, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    Ok(serde_json::from_str(<&RawValue>::deserialize(deserializer)?.get()).unwrap_or_default())
}

/// Each field or item follows a comma or an opening bracket.
pub fn count_values(json: &str) -> usize {
    let mut count = 0;
    let mut in_string = false;
    let mut bytes = json.bytes().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string && !matches!(bytes.peek(), Some(b']' | b'}')) => count += 1,
            _ => {}
        }
    }
    count
}

// Any value, kept as text. A clone copies nothing.
#[derive(Clone, Debug, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(from = "Value")]
#[schemars(inline, with = "Value")]
pub struct JsonText(Arc<str>);

/// The fields of an object.
pub type Texts = BTreeMap<String, JsonText>;

impl JsonText {
    pub fn of(value: &Value) -> Self {
        Self(value.to_string().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn to_value(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }

    /// Of a struct or a map.
    pub fn fields_of(object: &impl Serialize) -> Texts {
        let json = serde_json::to_string(object).unwrap_or_default();
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(&json).unwrap_or_default();
        fields.into_iter().map(|(name, value)| (name, Self(value.get().into()))).collect()
    }
}

impl Default for JsonText {
    fn default() -> Self {
        Value::Null.into()
    }
}

impl From<Value> for JsonText {
    fn from(value: Value) -> Self {
        Self::of(&value)
    }
}

impl Serialize for JsonText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.0).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

/// An object whose fields stay text, except on the way to one that is read or set.
#[derive(Default, Serialize, Deserialize)]
pub struct Document(BTreeMap<String, Box<RawValue>>);

impl Document {
    pub fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Option<T> {
        match path {
            [] => None,
            [field] => serde_json::from_str(self.0.get(*field)?.get()).ok(),
            [field, rest @ ..] => self.get::<Self>(&[field])?.get(rest),
        }
    }

    /// Null removes the field.
    pub fn set(&mut self, path: &[&str], value: &Value) -> serde_json::Result<()> {
        let Some((field, parent)) = path.split_last() else { return Ok(()) };
        self.within(parent, |object| object.set_field(field, value))
    }

    /// Sets each of `fields` in the object at `path`, and leaves that object's other fields.
    pub fn set_each(&mut self, path: &[&str], fields: &impl Serialize) -> serde_json::Result<()> {
        let fields = JsonText::fields_of(fields);
        self.within(path, |object| fields.iter().try_for_each(|(field, value)| object.set_field(field, value)))
    }

    fn set_field(&mut self, field: &str, value: &impl Serialize) -> serde_json::Result<()> {
        let value = to_raw_value(value)?;
        match value.get() {
            "null" => self.0.remove(field),
            _ => self.0.insert(field.into(), value),
        };
        Ok(())
    }

    fn within(
        &mut self,
        path: &[&str],
        change: impl FnOnce(&mut Self) -> serde_json::Result<()>,
    ) -> serde_json::Result<()> {
        let Some((field, rest)) = path.split_first() else { return change(self) };
        let mut inner: Self = self.get(&[field]).unwrap_or_default();
        inner.within(rest, change)?;
        self.0.insert((*field).into(), to_raw_value(&inner)?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;
    use serde_json::json;

    #[rstest]
    #[case(json!({}), 0)]
    #[case(json!({"a": [1, 2, {}], "b": {"c": []}}), 6)]
    #[case(json!(["a,[{", "\\", "\",{"]), 3)]
    fn values_are_counted_outside_strings(#[case] value: Value, #[case] expected: usize) {
        assert_eq!(count_values(&value.to_string()), expected);
    }

    #[test]
    fn the_limit_is_on_values_and_not_on_bytes() {
        let read = |value: Value| read::<Value>(&value.to_string());
        assert!(read(json!(vec![0; MOST_VALUES])).is_ok());
        assert!(read(json!([",".repeat(1 << 20)])).is_ok());
        assert!(read(json!(vec![0; MOST_VALUES + 1])).unwrap_err().contains("more than 20000"));
    }

    #[test]
    fn a_document_changes_only_the_fields_that_are_set() {
        let mut document: Document = serde_json::from_str(r#"{"a":{"b":1,"c":2},"z":[1.50, 1e999]}"#).unwrap();
        document.set(&["a", "b"], &Value::Null).unwrap();
        document.set(&["n", "m"], &json!("new")).unwrap();
        assert_eq!(document.get(&["a", "c"]), Some(2));
        assert_eq!(serde_json::to_string(&document).unwrap(), r#"{"a":{"c":2},"n":{"m":"new"},"z":[1.50, 1e999]}"#);
    }
}

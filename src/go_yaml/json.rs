//! Turns a value into JSON, as kubectl does before it decodes an object.

use super::{Field, Mistake, Value};

pub type CheckKeys = fn(&[Field]) -> Result<(), Mistake>;

/// A field that is null is left out, since Go decodes it as if it were absent. `check_keys` sees every map.
pub fn to_json(value: &Value, check_keys: CheckKeys) -> Result<serde_json::Value, Mistake> {
    Ok(match value {
        Value::Null => serde_json::Value::Null,
        Value::Bool(truth) => (*truth).into(),
        Value::Integer(number) => serde_json::Number::from_i128(*number).into(),
        Value::Float(number, _) if number.is_finite() => (*number).into(),
        Value::Float(_, offset) => return Err(Mistake::fatal(*offset, ".inf and .nan need quotes")),
        Value::Text(text) => (**text).into(),
        Value::List(items) => items.iter().map(|item| to_json(item, check_keys)).collect::<Result<_, _>>()?,
        Value::Map(fields) => {
            check_keys(fields)?;
            let given = fields.iter().filter(|field| !matches!(field.value, Value::Null));
            let pair =
                |field: &Field| Ok((field.name().unwrap_or_default().to_owned(), to_json(&field.value, check_keys)?));
            given.map(pair).collect::<Result<_, Mistake>>()?
        }
    })
}

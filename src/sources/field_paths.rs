//! Finds fields in JSON, and names them as a user would.

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::Value;

use crate::model::{clip, fingerprint};

const LONGEST_KEY: usize = 80;
const MOST_NAMED: usize = 10;

/// The keys that lead to a field, without list indexes. A CRD's schema keeps or drops a field by this alone.
pub type Shape<'a> = &'a [String];

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Such as `destinations[1].namespce`.
    pub path: String,
    /// The path's first key, and its first index.
    pub top: String,
    pub entry: Option<usize>,
}

/// What Go leaves out when it writes JSON.
pub fn is_zero(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.is_empty(),
        Value::Array(items) => items.is_empty(),
        other => other.is_null() || *other == false || *other == "" || *other == 0,
    }
}

/// Removes the fields that `select` picks, and returns them. It is not asked about what is inside those.
pub fn take(value: &mut Value, select: &mut dyn FnMut(Shape, &Value) -> bool) -> Vec<Field> {
    let mut walk = Walk { select, shape: Vec::new(), path: String::new(), taken: Vec::new() };
    walk.visit(value, None);
    walk.taken
}

struct Walk<'a> {
    select: &'a mut dyn FnMut(Shape, &Value) -> bool,
    shape: Vec<String>,
    path: String,
    taken: Vec<Field>,
}

impl Walk<'_> {
    fn visit(&mut self, value: &mut Value, entry: Option<usize>) {
        match value {
            Value::Object(fields) => fields.retain(|key, value| self.keeps(key, value, entry)),
            Value::Array(items) => {
                let list = self.path.len();
                for (index, item) in items.iter_mut().enumerate() {
                    let _ = write!(self.path, "[{index}]");
                    self.visit(item, entry.or(Some(index)));
                    self.path.truncate(list);
                }
            }
            _ => {}
        }
    }

    fn keeps(&mut self, key: &str, value: &mut Value, entry: Option<usize>) -> bool {
        let parent = self.path.len();
        let key = clip(key, LONGEST_KEY);
        self.path.extend([if parent == 0 { "" } else { "." }, key]);
        self.shape.push(key.into());
        let is_taken = (self.select)(&self.shape, value);
        if is_taken {
            self.taken.push(Field { path: self.path.clone(), top: self.shape[0].clone(), entry });
        } else {
            self.visit(value, entry);
        }
        self.shape.pop();
        self.path.truncate(parent);
        !is_taken
    }
}

/// The shapes of all the fields in some JSON.
pub struct Shapes(HashSet<u64>);

impl Shapes {
    pub fn of(mut value: Value) -> Self {
        let mut shapes = HashSet::new();
        take(&mut value, &mut |shape, _| {
            shapes.insert(fingerprint(shape));
            false
        });
        Self(shapes)
    }

    pub fn has(&self, shape: Shape) -> bool {
        self.0.contains(&fingerprint(shape))
    }
}

/// The first few, for a message.
pub fn listed(paths: impl ExactSizeIterator<Item = String>) -> String {
    let more = paths.len().saturating_sub(MOST_NAMED);
    let named = paths.take(MOST_NAMED).collect::<Vec<_>>().join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}

//! The body of one of our own kinds, and the limits on its size.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::json::{self, count_values};
use super::{Fields, Limited, Note, Object, Outcome, Reason, Report, Size, Status, clip};

const LARGEST_SPEC: usize = 256 << 10;
/// About what a field or a list item takes beside its text, once it is decoded.
const VALUE_BYTES: usize = 32;

pub trait Spec: DeserializeOwned {
    /// The fields that are not decoded, and so count only with their text.
    const KEPT_AS_TEXT: &[&str] = &[];
    /// A larger status is not ours. It counts as absent, and so is replaced.
    const LARGEST_STATUS: usize = 64 << 10;
}

#[derive(Debug, PartialEq)]
pub struct Custom<S, F> {
    spec: Result<S, Note>,
    size: Size,
    pub status: Status<F>,
}

impl<S, F> Custom<S, F> {
    pub fn refused(refusal: Note, status: Status<F>) -> Self {
        Self { spec: Err(refusal), size: Size::Refused, status }
    }
}

impl<'de, S: Spec, F: Fields> Deserialize<'de> for Custom<S, F> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Parts<'a> {
            #[serde(borrow)]
            spec: Option<&'a RawValue>,
            status: Option<&'a RawValue>,
        }
        let parts = Parts::deserialize(deserializer)?;
        let status = parts.status.map(RawValue::get).filter(|status| status.len() <= S::LARGEST_STATUS);
        let status = status.and_then(|status| json::read(status).ok()).unwrap_or_default();
        Ok(match parts.spec.ok_or_else(|| Note::undecodable("it is missing")).and_then(read_spec) {
            Ok((spec, size)) => Self { spec: Ok(spec), size: Size::Spec(size), status },
            Err(refusal) => Self::refused(refusal, status),
        })
    }
}

fn read_spec<S: Spec>(json: &RawValue) -> Result<(S, usize), Note> {
    let spec = json::read(json.get()).map_err(|cause| Note::undecodable(&cause))?;
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json.get()).unwrap_or_default();
    let sizes = || fields.iter().map(|(name, value)| (field_size::<S>(name, value.get()), name));
    let size = sizes().map(|(size, _)| size).sum();
    match sizes().max() {
        Some((_, largest)) if size > LARGEST_SPEC => Err(too_large(size, largest)),
        _ => Ok((spec, size)),
    }
}

fn field_size<S: Spec>(name: &str, json: &str) -> usize {
    let values = if S::KEPT_AS_TEXT.contains(&name) { 0 } else { count_values(json) };
    name.len() + json.len() + VALUE_BYTES * (1 + values)
}

fn too_large(size: usize, largest: &str) -> Note {
    let message = format!(
        "spec has {} KiB, and the limit is {}: shorten spec.{}",
        size.div_ceil(1 << 10),
        LARGEST_SPEC >> 10,
        clip(largest, 80)
    );
    Note::new(Reason::OverLimit, message)
}

impl<S, F: Clone> Limited for Custom<S, F> {
    fn size(&self) -> Size {
        self.size
    }

    fn without_spec(&self, size: Size, refusal: Note) -> Self {
        let refusal = self.spec.as_ref().err().cloned().unwrap_or(refusal);
        Self { spec: Err(refusal), size, status: self.status.clone() }
    }
}

impl<S, F> Object<Custom<S, F>> {
    pub fn spec(&self) -> Result<&S, Note> {
        self.body.spec.as_ref().map_err(Note::clone)
    }

    pub fn fields(&self) -> &F {
        &self.body.status.fields
    }

    /// A report that leaves the kind's own fields as they are.
    pub fn unchanged(&self, outcome: Outcome) -> Report<F>
    where
        F: Clone,
    {
        Report::new(outcome, self.fields().clone())
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;
    use crate::model::Limits;

    impl Spec for Value {
        const KEPT_AS_TEXT: &[&str] = &["text"];
    }

    type Sample = Object<Custom<Value, BTreeMap<String, String>>>;

    fn refusal(object: &Sample) -> String {
        object.spec().err().map(|note| format!("{}: {}", note.reason.as_str(), note.message)).unwrap_or_default()
    }

    #[rstest]
    #[case(json!({"spec": {"a": "x", "b": "x".repeat(LARGEST_SPEC)}}), "OverLimit: spec has 257 KiB, and the limit is 256: shorten spec.b")]
    #[case(json!({"spec": {"list": vec![0; 8000]}}), "shorten spec.list")]
    #[case(json!({"spec": {"text": vec![0; 8000]}}), "")]
    #[case(json!({"metadata": {"annotations": {"gitops-runtime.io/a": "x".repeat(20_000)}}, "spec": {}}), "16 KiB together")]
    #[case(json!({"metadata": {"ownerReferences": [{"name": "x".repeat(20_000)}]}, "spec": {}}), "16 KiB together")]
    #[case(json!({"metadata": {"finalizers": vec!["x".repeat(300); 60]}, "spec": {}}), "16 KiB together")]
    #[case(json!({"metadata": {"annotations": {"other": "x".repeat(20_000)}}, "spec": {}}), "")]
    #[case(json!({"spec": {}, "status": {"junk": "x".repeat(100_000)}}), "")]
    fn whatever_is_large_is_refused_by_name_or_not_kept(#[case] mut object: Value, #[case] expected: &str) {
        object["metadata"]["annotations"]["gitops-runtime.io/on-delete"] = "keep".into();
        let kept = Limits::of(1).apply([Rc::new(Sample::from_json(object))]).remove(0);
        let said = refusal(&kept);
        assert!(said.contains(expected) && said.is_empty() == expected.is_empty(), "{said}");
        assert!(format!("{:?}", (&kept.meta, &kept.body.status)).len() < 1000);
        assert_eq!(kept.meta.annotation("gitops-runtime.io/on-delete"), Some("keep"));
    }

    #[test]
    fn past_the_total_the_newest_are_refused_and_an_unreadable_one_takes_no_room() {
        let object = |name: &str, created: &str, spec: Value| {
            Rc::new(Sample::from_json(json!({"metadata": {"name": name, "creationTimestamp": created}, "spec": spec})))
        };
        let all = [object("a", "3", json!({})), object("b", "2", json!({})), object("c", "1", Value::Null)];
        let reasons = Limits::of(1).apply(all).into_iter().map(|kept| kept.spec().err().map(|note| note.reason));
        assert_eq!(Vec::from_iter(reasons), [Some(Reason::OverLimit), None, Some(Reason::InvalidSpec)]);
    }
}

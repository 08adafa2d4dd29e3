//! What customers are owed notice of. It is made from disclosures alone, so it holds nothing private.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::api::Disclosure;
use crate::model::{Note, Reason};

#[derive(Debug, PartialEq)]
pub struct Notice {
    /// The message in the log.
    pub what: &'static str,
    /// The names of the fields that changed, with commas between them.
    pub fields: String,
    /// Those fields, as JSON.
    pub before: String,
    pub after: String,
    pub event: Note,
}

/// None if the public sees no difference.
pub fn notice(name: &str, before: Option<&Disclosure>, after: Option<&Disclosure>) -> Option<Notice> {
    let (what, reason) = match (before, after) {
        _ if before == after => return None,
        (None, _) => ("disclosed", Reason::Disclosed),
        (_, None) => ("withdrawn", Reason::Withdrawn),
        _ => ("changed", Reason::DisclosureChanged),
    };
    let sides = [json!(before), json!(after)];
    let names = sides.iter().filter_map(Value::as_object).flat_map(|side| side.keys());
    let changed: BTreeSet<_> = names.map(String::as_str).filter(|name| sides[0][name] != sides[1][name]).collect();
    let [before, after] = sides.each_ref().map(|side| only(side, &changed));
    let fields = Vec::from_iter(changed).join(",");
    let message = match reason {
        Reason::Disclosed => format!("the Subprocessor {name:?} is disclosed, as {after}"),
        Reason::Withdrawn => format!("the Subprocessor {name:?} is withdrawn; it was {before}"),
        _ => format!("the Subprocessor {name:?} has changed in {fields}: it is now {after}, and was {before}"),
    };
    Some(Notice { what, fields, before, after, event: Note::new(reason, message) })
}

fn only(side: &Value, names: &BTreeSet<&str>) -> String {
    let fields = names.iter().filter_map(|name| Some((name.to_string(), side.get(name)?.clone())));
    Value::Object(fields.collect()).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn disclosure(purpose: &str, website: Option<&str>) -> Disclosure {
        let fields = json!({
            "displayName": "V", "legalEntity": "V", "countryOfIncorporation": "DE", "website": website,
            "purpose": purpose, "dataCategories": ["billing"], "transferMechanism": "SCCs", "phase": "Active",
        });
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn a_change_has_only_the_fields_that_changed() {
        let (old, new) = (disclosure("mail", Some("w")), disclosure("ads", None));
        let Notice { what, fields, before, after, .. } = notice("v", Some(&old), Some(&new)).unwrap();
        assert_eq!([what, &fields], ["changed", "purpose,website"]);
        assert_eq!([before, after], [r#"{"purpose":"mail","website":"w"}"#, r#"{"purpose":"ads"}"#]);
        assert_eq!(notice("v", Some(&old), Some(&old)), None);
    }

    #[test]
    fn a_disclosure_and_a_withdrawal_have_every_field() {
        let public = disclosure("mail", None);
        let disclosed = notice("v", None, Some(&public)).unwrap();
        let withdrawn = notice("v", Some(&public), None).unwrap();
        assert_eq!((disclosed.what, withdrawn.what), ("disclosed", "withdrawn"));
        assert_eq!([disclosed.after, withdrawn.before], [json!(public).to_string(), json!(public).to_string()]);
    }
}

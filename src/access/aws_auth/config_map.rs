//! The aws-auth ConfigMap, as it is read and written.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Map;
use crate::access::decide::Plan;
use crate::access::entries::{Withdrawals, withdrawals};
use crate::access::mapping::arn;
use crate::access::ownership::{KEEP_LINES, Principal, Record, Unreadable, annotations};
use crate::model::FIELD_MANAGER;

/// Parsed once, when the object is decoded. The default is one that does not exist.
#[derive(Debug, Deserialize)]
#[serde(from = "ConfigMap")]
pub struct AwsAuth {
    pub exists: bool,
    pub map: Map,
    /// What an earlier release left in annotations.
    pub record: Result<Rc<Record>, Unreadable>,
    pub lines_to_keep: HashSet<Principal>,
    pub withdrawals: Withdrawals,
    stored: ConfigMap,
}

/// Whole, so that it can be written back with no read. The server handles that in less than half
/// the time of a patch.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ConfigMap {
    data: BTreeMap<String, String>,
    binary_data: BTreeMap<String, ByteString>,
    immutable: Option<bool>,
    metadata: Value,
}

impl From<ConfigMap> for AwsAuth {
    fn from(stored: ConfigMap) -> Self {
        let all = &stored.metadata["annotations"];
        let annotation = |name| all[name].as_str().unwrap_or_default();
        let binary_bytes = stored.binary_data.iter().map(|(key, bytes)| key.len() + bytes.0.len()).sum();
        Self {
            exists: true,
            map: Map::read(&stored.data, binary_bytes),
            record: annotations::decode(annotations::NAMES.map(annotation)).map(Rc::new),
            lines_to_keep: principals_in(annotation(KEEP_LINES)),
            withdrawals: Withdrawals::decode(all[withdrawals::ANNOTATION].as_str()),
            stored,
        }
    }
}

/// ARNs, with blanks or commas between them. A comma may be part of a name too.
fn principals_in(text: &str) -> HashSet<Principal> {
    let words = text.to_lowercase().replace(",arn:", " arn:");
    let arns = words.split_whitespace().filter_map(|word| arn::parse(word.trim_matches([',', '"', '[', ']'])).ok());
    arns.map(|(arn, _)| Principal::of_arn(&arn.text)).collect()
}

impl Default for AwsAuth {
    fn default() -> Self {
        let empty = Self::from(ConfigMap::default());
        Self { exists: false, ..empty }
    }
}

impl PartialEq for AwsAuth {
    fn eq(&self, other: &Self) -> bool {
        self.stored == other.stored
    }
}

impl AwsAuth {
    /// At the version that was read.
    pub fn to_json(&self) -> Value {
        let ConfigMap { data, binary_data, immutable, metadata } = &self.stored;
        let mut object = json!({"metadata": metadata, "data": data});
        if !binary_data.is_empty() || immutable.is_some() {
            object["binaryData"] = json!(binary_data);
            object["immutable"] = json!(immutable);
        }
        object
    }

    /// Whether an earlier release's record would be out of date once the plan is in force. A rollback would act on it.
    pub fn record_is_outdated_by(&self, plan: &Plan) -> bool {
        self.record.is_ok() && has_stored_ledger(plan) && plan.record != plan.input.ownership.record
    }

    pub fn after(&self, plan: &Plan) -> Value {
        let mut object = self.to_json();
        for list in &plan.lists {
            object["data"][list.key.name()] = list.text.as_str().into();
        }
        let record = annotations::NAMES.into_iter().filter(|_| has_stored_ledger(plan)).map(|name| (name, None));
        let withdrawn = plan.withdrawals_to_store().map(|it| (withdrawals::ANNOTATION, it.encode()));
        let changed: Value = record.chain(withdrawn).collect();
        json_patch::merge(&mut object["metadata"]["annotations"], &changed);
        object
    }

    /// The field manager that wrote last, other than us.
    pub fn rival(&self) -> &str {
        self.latest_manager(|fields| fields["manager"] != FIELD_MANAGER)
    }

    /// The field manager that last wrote a key of the data. A key that is gone has none.
    pub fn writer_of(&self, key: &str) -> &str {
        let field = format!("f:{key}");
        self.latest_manager(|fields| fields["fieldsV1"]["f:data"].get(&field).is_some())
    }

    fn latest_manager(&self, counts: impl Fn(&Value) -> bool) -> &str {
        let managed = self.stored.metadata["managedFields"].as_array().into_iter().flatten();
        let latest = managed.filter(|fields| counts(fields)).max_by_key(|fields| fields["time"].as_str());
        latest.and_then(|fields| fields["manager"].as_str()).unwrap_or("unknown")
    }
}

fn has_stored_ledger(plan: &Plan) -> bool {
    plan.input.claiming.as_ref().is_some_and(|claiming| claiming.stored.is_some())
}

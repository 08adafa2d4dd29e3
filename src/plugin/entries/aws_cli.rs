//! What `aws eks describe-access-entry` and `aws eks list-associated-access-policies` print.

use super::printed::{at, items, text, texts};
use super::{Names, Part, Policies, association};
use crate::access::inventory::Store;
use crate::go_yaml::Value;

/// None for any other document.
pub fn read(file: &str, document: &Value) -> Option<Part> {
    let entry = document.field("accessEntry").map(|field| &field.value);
    let names = entry.map(|entry| Names {
        entry_type: text(entry, "type").unwrap_or_default(),
        username: text(entry, "username").unwrap_or_default(),
        groups: texts(entry, "kubernetesGroups"),
        unknown: Vec::new(),
    });
    let policy = |item: &Value| {
        let scope = at(item, "accessScope");
        let [arn, kind] = [text(item, "policyArn"), text(scope, "type")].map(Option::unwrap_or_default);
        association(&arn, &kind, &texts(scope, "namespaces"))
    };
    let policies = document.field("associatedAccessPolicies").map(|list| Policies {
        known: items(&list.value).iter().map(policy).collect(),
        // The CLI has a token of its own for --max-items.
        has_unknown: ["nextToken", "NextToken"].iter().any(|token| text(document, token).is_some()),
    });
    let about = entry.or(policies.is_some().then_some(document))?;
    let arn = Some(text(about, "principalArn")?);
    Some(Part { store: Store::AwsCli, name: file.into(), cluster: text(about, "clusterName"), arn, names, policies })
}

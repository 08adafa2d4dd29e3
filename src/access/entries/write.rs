//! One request about one object, and what it does to anybody's access.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Target;
use super::marks::{ANNOTATION, DELETION_POLICY, LABEL, Marks, READ_ONLY};
use super::object::Ours;
use super::target::EntryType;
use crate::access::Grant;
use crate::access::ownership::Principal;
use crate::access::views::audit::Kind;
use crate::model::Note;

const RESYNC_TAG: &str = "gitops-runtime.io/read-only-until";

#[derive(Clone, Debug, PartialEq)]
pub struct EntryWrite {
    pub principal: Principal,
    pub name: String,
    pub action: Action,
    /// None if it only keeps our marks current.
    pub effect: Option<Effect>,
    /// To be said once it has succeeded.
    pub warnings: Vec<Note>,
    /// It begins an admin's move, so no other such write may come between its plan and its end.
    pub takes_the_turn: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Server-side apply, unforced, of an object that is not there.
    Create(Value),
    /// Server-side apply, forced, on the version that was planned from.
    Apply(Value),
    /// A merge patch. One of only labels and annotations does not make ACK run.
    Patch(Value),
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Effect {
    pub kind: Kind,
    /// As in aws-auth.
    pub arn: String,
    pub mapping: String,
    /// A grant, and when it expires.
    pub before: Option<(Grant, Option<Timestamp>)>,
    pub after: Option<(Grant, Option<Timestamp>)>,
}

impl EntryWrite {
    pub fn new(principal: Principal, name: &str, action: Action, effect: Option<Effect>) -> Self {
        Self { principal, name: name.into(), action, effect, warnings: Vec::new(), takes_the_turn: false }
    }

    pub fn revokes(&self) -> bool {
        self.effect.as_ref().is_some_and(|effect| effect.kind == Kind::Revoke)
    }
}

/// `stored` is the object that is there, if one is.
pub fn manifest(target: &Target, marks: &Marks, stored: Option<&Ours>) -> Value {
    let arn = stored.map_or(target.arn.as_str(), Ours::principal_arn);
    let mut spec = json!({"principalARN": arn, "clusterName": marks.identity.cluster});
    // ACK writes STANDARD back, and that edit makes it attach the policy at once.
    if target.entry_type != EntryType::Standard {
        spec["type"] = target.entry_type.as_str().into();
    }
    if let Some((username, groups)) = target.username().zip(target.groups()) {
        spec["username"] = username.into();
        spec["kubernetesGroups"] = groups.into();
    }
    if let Some(policy) = target.policy() {
        spec["accessPolicies"] = json!([{"policyARN": policy, "accessScope": {"type": "cluster"}}]);
    } else if stored.is_some_and(Ours::lists_policies) {
        // Leaving the field out would not remove another writer's list. On a new object, this would make ACK wait 30 s.
        spec["accessPolicies"] = json!([]);
    }
    let mut object = marking(marks);
    object["spec"] = spec;
    object
}

/// While the object was read-only, ACK may have skipped an edit. Only a change of the spec makes it run again.
pub fn marking_again(object: &Ours, marks: Marks) -> Value {
    if !object.is_read_only {
        return marking(&marks);
    }
    let last_pass = object.ack.passed_at.clone();
    let mut patch = marking(&Marks { stale_pass: last_pass.clone(), ..marks });
    patch["metadata"]["annotations"][READ_ONLY] = Value::Null;
    patch["spec"] = json!({"tags": {RESYNC_TAG: last_pass.unwrap_or_default()}});
    patch
}

/// EKS sets these itself, and refuses them.
pub fn dropping_node_names() -> Value {
    json!({"spec": {"username": null, "kubernetesGroups": null}})
}

fn marking(marks: &Marks) -> Value {
    metadata(Some("true"), Some(marks.encode()), "delete")
}

/// The object stays, as nobody's. Whoever deletes it later leaves the entry in AWS.
pub fn releasing() -> Value {
    metadata(None, None, "retain")
}

fn metadata(label: Option<&str>, marks: Option<String>, deletion_policy: &str) -> Value {
    json!({"metadata": {"labels": {LABEL: label}, "annotations": {ANNOTATION: marks, DELETION_POLICY: deletion_policy}}})
}

//! A stand-in for ACK's EKS controller and for EKS behind it, with no I/O. It follows what ACK's source
//! says: the finalizer, the wait for policies, the write-backs into spec, and the two kinds of error.
//!
//! The operator's simulation uses this file too.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub const FINALIZER: &str = "finalizers.eks.services.k8s.aws/AccessEntry";
pub const DELETION_POLICY: &str = "services.k8s.aws/deletion-policy";
pub const READ_ONLY: &str = "services.k8s.aws/read-only";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// ACK does not run.
    Down,
    /// AWS refuses these calls.
    Creates,
    Policies,
    Deletes,
    Everything,
}

/// An access entry in AWS.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub entry_type: String,
    pub username: String,
    pub groups: Vec<String>,
    pub policies: Vec<String>,
    created: Timestamp,
}

impl Entry {
    /// One that no object made.
    pub fn by_hand(username: &str) -> Self {
        let entry_type = "STANDARD".into();
        Self { entry_type, username: username.into(), groups: vec![], policies: vec![], created: Timestamp::UNIX_EPOCH }
    }

    /// Its groups, sorted, with `system:masters` for the admin policy.
    pub fn rights(&self) -> Vec<String> {
        let is_admin = self.policies.iter().any(|policy| policy.ends_with("/AmazonEKSClusterAdminPolicy"));
        let mut rights = [self.groups.clone(), Vec::from_iter(is_admin.then(|| "system:masters".into()))].concat();
        rights.sort();
        rights
    }
}

#[derive(Default)]
pub struct Ack {
    /// By the principal's ARN. The cluster's name and a blank come before that, unless it is `prod`.
    pub aws: BTreeMap<String, Entry>,
    pub fault: Fault,
    /// How long a new entry has no policy, and how long ACK waits before a retry.
    pub delay: SignedDuration,
    /// For each object's UID, the generation last seen and the time of the next retry.
    passes: HashMap<String, (Value, Option<Timestamp>)>,
}

enum Outcome {
    Synced,
    Pending,
    Recoverable(&'static str),
    Terminal(&'static str),
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn key(object: &Value) -> String {
    let arn = text(&object["spec"]["principalARN"]);
    match object["spec"]["clusterName"].as_str() {
        None | Some("prod") => arn,
        Some(cluster) => format!("{cluster} {arn}"),
    }
}

fn is_read_only(object: &Value) -> bool {
    object["metadata"]["annotations"][READ_ONLY] == "true"
}

impl Ack {
    pub fn with_delay(delay: SignedDuration) -> Self {
        Self { delay, ..Self::default() }
    }

    /// ACK runs when an object's generation changes, and when a retry falls due.
    pub fn is_due(&self, object: &Value, now: Timestamp) -> bool {
        let metadata = &object["metadata"];
        let is_news = |(generation, retry): &(Value, Option<Timestamp>)| {
            *generation != metadata["generation"] || retry.is_some_and(|time| time <= now)
        };
        self.fault != Fault::Down && self.passes.get(&text(&metadata["uid"])).is_none_or(is_news)
    }

    /// Makes ACK look at every object again, as after its restart or after ten hours.
    pub fn recheck_all(&mut self) {
        self.passes.clear();
    }

    /// Returns the object as ACK would write it back.
    pub fn reconcile(&mut self, stored: &Value, now: Timestamp) -> Value {
        let mut object = stored.clone();
        let is_managed = list(&object["metadata"]["finalizers"]).any(|finalizer| finalizer == FINALIZER);
        let exists = self.aws.contains_key(&key(&object));
        let outcome = match (is_managed, exists) {
            _ if !object["metadata"]["deletionTimestamp"].is_null() => self.delete(&mut object, is_managed),
            _ if self.fault == Fault::Everything => Outcome::Recoverable("ThrottlingException: Rate exceeded"),
            (_, true) if is_read_only(&object) => Outcome::Synced,
            (false, true) => Outcome::Terminal("Resource already exists"),
            // The finalizer is stored before the entry is made.
            (false, false) => {
                object["metadata"]["finalizers"] = json!([FINALIZER]);
                return object;
            }
            (true, false) => self.create(&mut object, now),
            (true, true) => self.update(&mut object, now),
        };
        let retry = matches!(outcome, Outcome::Pending | Outcome::Recoverable(_)).then(|| now + self.delay);
        self.passes.insert(text(&stored["metadata"]["uid"]), (stored["metadata"]["generation"].clone(), retry));
        object["status"] = json!({"conditions": conditions(&outcome, now)});
        object
    }

    fn refuses(&self, calls: Fault) -> bool {
        [calls, Fault::Everything].contains(&self.fault)
    }

    fn delete(&mut self, object: &mut Value, is_managed: bool) -> Outcome {
        // This ACK was installed to retain by default.
        if is_managed && object["metadata"]["annotations"][DELETION_POLICY] == "delete" && !is_read_only(object) {
            if self.refuses(Fault::Deletes) {
                return Outcome::Recoverable("AccessDeniedException: not authorized to perform eks:DeleteAccessEntry");
            }
            self.aws.remove(&key(object));
        }
        object["metadata"]["finalizers"] = json!([]);
        Outcome::Synced
    }

    fn create(&mut self, object: &mut Value, now: Timestamp) -> Outcome {
        let spec = &object["spec"];
        let entry_type = spec["type"].as_str().unwrap_or("STANDARD").to_owned();
        let is_node = entry_type != "STANDARD";
        let names = || list(&spec["kubernetesGroups"]).chain([&spec["username"]]).map(text);
        let is_invalid = names().any(|name| name.starts_with("system:") || (is_node && !name.is_empty()));
        if is_invalid || key(object).contains("/wrong/") || self.refuses(Fault::Creates) {
            object["metadata"]["finalizers"] = json!([]);
            return Outcome::Recoverable("InvalidParameterException: The specified principalArn is invalid");
        }
        let mut entry = Entry { entry_type, created: now, ..Entry::by_hand("system:node:{{EC2PrivateDNSName}}") };
        entry.groups = vec!["system:nodes".into()];
        let has_policies = !spec["accessPolicies"].is_null();
        exchange(&mut entry, &mut object["spec"]);
        self.aws.insert(key(object), entry);
        if has_policies { Outcome::Pending } else { Outcome::Synced }
    }

    fn update(&mut self, object: &mut Value, now: Timestamp) -> Outcome {
        let refuses_policies = self.refuses(Fault::Policies);
        let entry = self.aws.get_mut(&key(object)).unwrap();
        exchange(entry, &mut object["spec"]);
        let policies: Vec<_> = list(&object["spec"]["accessPolicies"]).map(|it| text(&it["policyARN"])).collect();
        if policies != entry.policies && refuses_policies {
            return Outcome::Recoverable("AccessDeniedException: not authorized to perform eks:AssociateAccessPolicy");
        }
        if policies != entry.policies && now < entry.created + self.delay {
            return Outcome::Pending;
        }
        entry.policies = policies;
        Outcome::Synced
    }
}

/// Sends the spec's names to EKS, and writes EKS's answer back, in an order of its own and with no empty list.
fn exchange(entry: &mut Entry, spec: &mut Value) {
    if entry.entry_type == "STANDARD" {
        entry.username = text(&spec["username"]);
        entry.groups = list(&spec["kubernetesGroups"]).map(text).collect();
        entry.groups.sort_by(|one, other| other.cmp(one));
    }
    spec["type"] = entry.entry_type.as_str().into();
    spec["username"] = entry.username.as_str().into();
    spec["kubernetesGroups"] = json!(entry.groups);
    if entry.groups.is_empty() {
        spec.as_object_mut().unwrap().remove("kubernetesGroups");
    }
}

fn conditions(outcome: &Outcome, now: Timestamp) -> Value {
    let time = Timestamp::from_second(now.as_second()).unwrap().to_string();
    let condition = |kind: &str, status: &str, message: &str| json!({"type": kind, "status": status, "message": message, "lastTransitionTime": time});
    // ACK gives its errors no time.
    let error = |kind: &str, message: &str| json!({"type": kind, "status": "True", "message": message});
    match outcome {
        Outcome::Synced => json!([condition("ACK.ResourceSynced", "True", "Resource synced successfully")]),
        Outcome::Pending => json!([condition("ACK.ResourceSynced", "False", "Resource not synced")]),
        Outcome::Recoverable(message) => json!([
            error("ACK.Recoverable", message),
            condition("ACK.ResourceSynced", "Unknown", "Unable to determine if desired resource state matches"),
        ]),
        Outcome::Terminal(message) => {
            json!([error("ACK.Terminal", message), condition("ACK.ResourceSynced", "False", "Resource not synced"),])
        }
    }
}

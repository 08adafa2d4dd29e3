//! An AccessEntry as it is read: whose it is, what it says, and what ACK says of it.

use std::collections::BTreeSet;
use std::rc::Rc;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::marks::{ANNOTATION, DELETION_POLICY, Holder, Identity, LABEL, Marks, READ_ONLY, object_name};
use super::target::EntryType;
use super::{Effect, Settings, Target};
use crate::access::aws_auth::Line;
use crate::access::grant::Grant;
use crate::access::mapping::arn;
use crate::access::ownership::{Claim, Principal, Unreadable};
use crate::access::views::audit::Kind;
use crate::model::{DecodeError, Meta, Object, Resource, clip, or_default};
use crate::rbac::MASTERS;
use crate::rbac::access_policies;

pub const ACCESS_ENTRY: Resource = Resource::new("eks.services.k8s.aws", "v1alpha1", "AccessEntry", "accessentries");
pub const FINALIZER: &str = "finalizers.eks.services.k8s.aws/AccessEntry";
/// Others decide how large their objects are, and we keep these only to name them in the log.
const MOST_FOREIGN_GROUPS: usize = 16;
const LONGEST_FOREIGN_NAME: usize = 256;
const LONGEST_MESSAGE: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(rename = "principalARN")]
    principal_arn: String,
    cluster_name: Option<String>,
    #[serde(deserialize_with = "is_present")]
    cluster_ref: bool,
    r#type: String,
    username: String,
    kubernetes_groups: Vec<String>,
    access_policies: Option<Vec<Policy>>,
}

fn is_present<'de, D: serde::Deserializer<'de>>(field: D) -> Result<bool, D::Error> {
    Ok(Option::<IgnoredAny>::deserialize(field)?.is_some())
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Policy {
    #[serde(rename = "policyARN")]
    policy_arn: String,
    access_scope: Scope,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Scope {
    r#type: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    conditions: Vec<Condition>,
    ack_resource_metadata: ResourceMetadata,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    message: Option<String>,
    last_transition_time: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ResourceMetadata {
    arn: String,
}

/// The parts of an object that are read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Parts {
    metadata: Deletion,
    #[serde(deserialize_with = "or_default")]
    spec: Spec,
    #[serde(deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Deletion {
    deletion_timestamp: Option<String>,
}

pub type StoredEntry = Object<AccessEntry>;

#[derive(Clone, Debug, PartialEq)]
pub enum AccessEntry {
    Ours(Rc<Ours>),
    Foreign(Rc<Foreign>),
    /// It is not known to be for this cluster, or is for no principal that could be mapped.
    Unrelated {
        awaits_ack: bool,
        /// While no cluster is named: the one that it is for, and what it says.
        unplaced: Option<Rc<(String, Line)>>,
    },
}

#[derive(Debug, PartialEq)]
pub struct Foreign {
    /// `NAMESPACE/NAME`
    pub key: String,
    pub line: Line,
    pub is_synced: bool,
    /// ACK has yet to look at it. One outside our namespace never does, since ACK may not watch it.
    pub awaits_ack: bool,
    /// It has the name of ours, and was not released. So it is ours, stripped of its marks, if the ledger says so.
    pub unmarked: Option<Rc<Ours>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ours {
    pub name: String,
    pub marks: Marks,
    pub claim: Claim,
    /// What its spec says, as a line.
    pub line: Line,
    /// It has our label and our annotation, and its deletion would delete the entry in AWS.
    pub is_well_marked: bool,
    pub is_read_only: bool,
    pub has_finalizer: bool,
    pub deleted_at: Option<Timestamp>,
    pub ack: Ack,
    spec: Spec,
}

/// What ACK said in its last pass over an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ack {
    pub has_looked: bool,
    pub is_synced: bool,
    /// ACK will not try again.
    pub is_terminal: bool,
    pub has_failed: bool,
    pub message: String,
    pub passed_at: Option<String>,
}

impl AccessEntry {
    /// As a line. None if it is unrelated.
    pub fn says(&self) -> Option<&Line> {
        match self {
            Self::Ours(ours) => Some(&ours.line),
            Self::Foreign(foreign) => Some(&foreign.line),
            Self::Unrelated { .. } => None,
        }
    }

    pub fn decode(settings: &Settings, json: &str) -> Result<StoredEntry, DecodeError> {
        let meta = Meta::keeping_if(json, &|key| [LABEL, ANNOTATION, DELETION_POLICY, READ_ONLY].contains(&key))?;
        Ok(Object { body: Self::read(&meta, serde_json::from_str(json)?, settings), meta: meta.into_bare() })
    }

    fn read(meta: &Meta, parts: Parts, settings: &Settings) -> Self {
        let is_in_our_namespace = meta.namespace == settings.namespace;
        let ack = Ack::of(&parts.status);
        let awaits_ack = is_in_our_namespace && !ack.has_looked;
        let marks = our_marks(meta, &parts.spec).filter(|_| is_in_our_namespace);
        let arn = marks.as_ref().map_or(&parts.spec.principal_arn, |marks| &marks.identity.arn);
        let Ok((arn, _)) = arn::parse(clip(arn, 2048)) else { return Self::Unrelated { awaits_ack, unplaced: None } };
        // A copy under another name is somebody else's.
        let has_our_name = meta.name == object_name(&arn.text);
        if let Some(marks) = marks.filter(|_| has_our_name) {
            return Self::Ours(Ours::new(meta, parts, marks, &arn.text).into());
        }
        let line = as_line(&arn.text, shortened(&parts.spec.grant(parts.spec.entry_type())));
        if !settings.cluster.as_ref().map_or(has_our_name, |cluster| may_be_for(cluster, &parts)) {
            let cluster = clip(parts.spec.cluster_name.as_deref().unwrap_or_default(), LONGEST_FOREIGN_NAME);
            return Self::Unrelated {
                awaits_ack,
                unplaced: settings.cluster.is_none().then(|| (cluster.into(), line).into()),
            };
        }
        let is_released = meta.annotation(DELETION_POLICY) == Some("retain");
        let is_unmarked = has_our_name && is_in_our_namespace && !is_released && meta.annotation(ANNOTATION).is_none();
        let marks = is_unmarked.then(|| Marks::lost(parts.spec.identity()));
        let unmarked = marks.map(|marks| Ours::new(meta, parts, marks, &arn.text).into());
        Self::Foreign(
            Foreign { key: meta.key().to_string(), line, is_synced: ack.is_synced, awaits_ack, unmarked }.into(),
        )
    }
}

/// Either mark is enough, so that losing one stops no revocation.
fn our_marks(meta: &Meta, spec: &Spec) -> Option<Marks> {
    match Marks::decode(meta.annotation(ANNOTATION).unwrap_or_default()) {
        Ok(marks) => Some(marks),
        Err(Unreadable::Damaged) if meta.label(LABEL).is_some() => Some(Marks::lost(spec.identity())),
        Err(_) => None,
    }
}

/// A reference to a cluster is taken to mean ours, until the entry's own ARN names another.
fn may_be_for(cluster: &str, Parts { spec, status, .. }: &Parts) -> bool {
    let resolved = status.ack_resource_metadata.arn.split('/').nth(1);
    spec.cluster_name.as_deref().or(resolved).map_or(spec.cluster_ref, |name| name == cluster)
}

fn shortened(grant: &Grant) -> Grant {
    let groups = grant.groups().take(MOST_FOREIGN_GROUPS).map(|group| clip(group, LONGEST_FOREIGN_NAME));
    Grant::new(clip(grant.username(), LONGEST_FOREIGN_NAME), groups)
}

fn as_line(arn: &str, grant: Grant) -> Line {
    let principal = Principal::of_arn(arn);
    Line { arn: arn.into(), principal, digest: grant.digest(), grant, is_sso: false, has_other_fields: false }
}

impl Spec {
    fn identity(&self) -> Identity {
        let cluster = self.cluster_name.clone().unwrap_or_default();
        Identity { arn: self.principal_arn.clone(), cluster, entry_type: self.entry_type() }
    }

    fn entry_type(&self) -> EntryType {
        self.r#type.parse().unwrap_or_default()
    }

    /// The ARN of each, or None for one whose scope is not the cluster.
    fn policies(&self) -> impl Iterator<Item = Option<&str>> {
        let policies = self.access_policies.iter().flatten();
        policies.map(|policy| (policy.access_scope.r#type == "cluster").then_some(policy.policy_arn.as_str()))
    }

    fn grant(&self, entry_type: EntryType) -> Grant {
        entry_type.node_grant().unwrap_or_else(|| {
            let is_admin =
                self.policies().flatten().any(|arn| access_policies::name(arn) == access_policies::CLUSTER_ADMIN);
            let groups = self.kubernetes_groups.iter().map(String::as_str);
            Grant::new(&self.username, is_admin.then_some(MASTERS).into_iter().chain(groups))
        })
    }
}

impl Ack {
    pub fn of_object(json: &str) -> Self {
        serde_json::from_str(json).map(|parts: Parts| Self::of(&parts.status)).unwrap_or_default()
    }

    fn of(status: &Status) -> Self {
        let find = |kind: &str| status.conditions.iter().find(|condition| condition.r#type == kind);
        let holds = |kind: &str| find(kind).filter(|condition| condition.status == "True");
        let failure = holds("ACK.Terminal").or(holds("ACK.Recoverable"));
        let synced = find("ACK.ResourceSynced");
        let latest = failure.or(synced);
        Self {
            has_looked: latest.is_some(),
            is_synced: failure.is_none() && holds("ACK.ResourceSynced").is_some(),
            is_terminal: holds("ACK.Terminal").is_some(),
            has_failed: failure.is_some(),
            message: clip(latest.and_then(|it| it.message.as_deref()).unwrap_or_default(), LONGEST_MESSAGE).into(),
            passed_at: synced.and_then(|condition| condition.last_transition_time.clone()),
        }
    }

    pub fn passed_at(&self) -> Option<Timestamp> {
        self.passed_at.as_deref()?.parse().ok()
    }
}

impl Ours {
    fn new(meta: &Meta, parts: Parts, marks: Marks, arn: &str) -> Self {
        let has_both_marks = meta.label(LABEL).is_some() && meta.annotation(ANNOTATION).is_some();
        let is_read_only = meta.annotation(READ_ONLY).is_some();
        Self {
            name: meta.name.clone(),
            claim: marks.holder.claim(),
            line: as_line(arn, parts.spec.grant(marks.identity.entry_type)),
            is_well_marked: has_both_marks && meta.annotation(DELETION_POLICY) == Some("delete") && !is_read_only,
            is_read_only,
            has_finalizer: meta.finalizers.iter().any(|finalizer| finalizer == FINALIZER),
            deleted_at: parts.metadata.deletion_timestamp.map(|time| time.parse().unwrap_or_default()),
            ack: Ack::of(&parts.status),
            spec: parts.spec,
            marks,
        }
    }

    /// With a claim in place of the one that its marks have lost. Those are yet to be written again.
    pub fn with_claim(&self, claim: Claim, mapping: String) -> Self {
        let marks = Marks { holder: Holder::new(mapping, &claim), ..self.marks.clone() };
        Self { marks, claim, is_well_marked: false, ..self.clone() }
    }

    /// ACK has no observedGeneration, so after an edit its old word stays until it runs again.
    pub fn has_had_a_new_pass(&self) -> bool {
        self.marks.stale_pass.is_none() || self.marks.stale_pass != self.ack.passed_at
    }

    pub fn is_synced(&self) -> bool {
        self.ack.is_synced && self.has_had_a_new_pass() && !self.marks.overlaps && !self.is_read_only
    }

    /// Whether its entry has been in AWS with all that it needs.
    pub fn works(&self) -> bool {
        self.marks.established || self.is_synced()
    }

    /// ACK has made the entry, and has yet to attach its policy.
    pub fn is_pending_in_aws(&self) -> bool {
        self.has_finalizer && self.ack.has_looked && !self.ack.has_failed
    }

    /// Whether ACK has yet to see it as it is now.
    pub fn awaits_ack(&self) -> bool {
        let is_being_deleted = self.deleted_at.is_some() && !self.ack.has_failed;
        !self.ack.has_looked || !self.has_had_a_new_pass() || is_being_deleted
    }

    /// Whether AWS may have an entry that outlasts the object.
    pub fn may_leave_its_entry(&self) -> bool {
        if self.has_finalizer { !self.is_well_marked } else { self.marks.established || self.ack.is_terminal }
    }

    /// ACK has written a node's names into the spec, and EKS refuses them now that it has to make the entry again.
    pub fn is_a_node_that_cannot_come_back(&self) -> bool {
        let has_names = !self.spec.username.is_empty() || !self.spec.kubernetes_groups.is_empty();
        let is_refused = self.ack.has_failed && !self.ack.is_terminal && !self.has_finalizer;
        self.marks.identity.entry_type != EntryType::Standard && has_names && is_refused
    }

    /// For a write that leaves what it says as it is, or revokes that.
    pub fn effect(&self, kind: Kind) -> Effect {
        let before = Some((self.line.grant.clone(), self.claim.expires_at));
        let after = before.clone().filter(|_| kind != Kind::Revoke);
        Effect { kind, arn: self.line.arn.to_string(), mapping: self.marks.holder.mapping.clone(), before, after }
    }

    /// Its entry may already override the line of an admin, with no policy attached.
    pub fn is_an_unfinished_admin(&self) -> bool {
        self.line.grant.is_admin() && !self.works()
    }

    /// As the spec has it. ACK writes EKS's own spelling back.
    pub fn principal_arn(&self) -> &str {
        &self.spec.principal_arn
    }

    pub fn lists_policies(&self) -> bool {
        self.spec.access_policies.is_some()
    }

    pub fn has_the_policies_of(&self, manifest: &serde_json::Value) -> bool {
        Spec::deserialize(&manifest["spec"]).is_ok_and(|wanted| wanted.policies().eq(self.spec.policies()))
    }

    /// Whether an edit can make it say `target`. ACK puts an edited type back by itself.
    pub fn can_become(&self, target: &Target) -> bool {
        let Identity { arn, cluster, entry_type } = &self.marks.identity;
        let was_made_for_it = *arn == target.arn && *entry_type == target.entry_type;
        let names_its_principal = self.principal_arn() == arn
            || arn::parse(self.principal_arn())
                .is_ok_and(|(arn, _)| Principal::of_arn(&arn.text) == self.line.principal);
        let is_unedited = names_its_principal && self.spec.cluster_name.as_ref() == Some(cluster);
        // Its entry may be yet to be made, and a new admin's has to wait for its turn.
        let jumps_the_line = target.grant.is_admin() && !self.line.grant.is_admin() && !self.marks.established;
        was_made_for_it && is_unedited && !jumps_the_line
    }

    /// Compares only what we set, and by meaning, since ACK writes EKS's own spelling back.
    pub fn says(&self, target: &Target) -> bool {
        let groups = || self.spec.kubernetes_groups.iter().map(String::as_str).collect::<BTreeSet<_>>();
        let policy = target.policy();
        target.username().is_none_or(|username| username == self.spec.username)
            && target.groups().is_none_or(|wanted| groups().into_iter().eq(wanted))
            && self.spec.policies().eq(policy.as_deref().map(Some))
    }
}

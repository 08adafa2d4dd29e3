//! The whole plan, in the shape that `--output json` prints.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer};

use super::fields::ObjectChange;
use super::rights::RightsChange;
use super::{Comparison, Finding, Level};
use crate::access::decide::guard::{self, Hold, LossKind, Verdict};
use crate::access::entries::Backend;
use crate::access::ownership::Principal;
use crate::plugin::Kind;
use crate::plugin::identity::Access;
use crate::plugin::output::Status;
use crate::plugin::rights;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Grant,
    Update,
    /// An aws-auth among the files changes a line of ours, and the operator undoes that.
    Overwrite,
    Revoke,
    /// It would lose its access or its admin rights, but the revocation guard holds that.
    Hold,
    Adopt,
    Release,
}

#[derive(Serialize)]
pub struct AccessChange {
    pub action: Action,
    /// What the guard holds: a revocation or a demotion.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<LossKind>,
    #[serde(skip)]
    pub principal: Principal,
    pub arn: String,
    /// It may do everything, before or after.
    pub admin: bool,
    pub before: Option<Access>,
    pub after: Option<Access>,
}

/// A principal that keeps its access, in another place.
#[derive(Serialize)]
pub struct Move {
    #[serde(skip)]
    pub principal: Principal,
    pub arn: String,
    pub admin: bool,
    #[serde(serialize_with = "as_text")]
    pub before: Backend,
    #[serde(serialize_with = "as_text")]
    pub after: Backend,
}

/// The values of `identity.backend`.
#[derive(Default, Serialize)]
pub struct Backends {
    #[serde(serialize_with = "as_text")]
    pub before: Backend,
    #[serde(serialize_with = "as_text")]
    pub after: Backend,
}

fn as_text<S: Serializer>(backend: &Backend, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(backend)
}

/// All that the guard holds.
#[derive(Clone, Serialize)]
pub struct Held {
    pub count: usize,
    pub max: usize,
    /// Confirms every batch.
    pub digest: String,
    pub batches: Vec<HeldBatch>,
}

#[derive(Clone, Serialize)]
pub struct HeldBatch {
    pub kind: LossKind,
    pub count: usize,
    pub digest: String,
    pub arns: Vec<String>,
    /// Such as "revocations".
    #[serde(skip)]
    pub noun: &'static str,
    pub cause: String,
    pub advice: &'static str,
}

impl Held {
    pub fn of(verdict: &Verdict, settings: &guard::Settings) -> Option<Self> {
        let batch = |hold: &Hold| HeldBatch {
            kind: hold.kind,
            count: hold.arns.len(),
            digest: hold.digest.clone(),
            arns: hold.arns.clone(),
            noun: hold.noun(),
            cause: hold.cause(settings),
            advice: hold.advice(),
        };
        let batches: Vec<_> = verdict.holds.iter().map(batch).collect();
        let digest = batches.iter().map(|batch| batch.digest.as_str()).collect::<Vec<_>>().join("+");
        (!batches.is_empty()).then(|| Self { count: verdict.held(), max: settings.max, digest, batches })
    }
}

/// The Deployments that the settings are from. None stands for the defaults.
#[derive(Default, Serialize)]
pub struct Origins {
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Its URL, unless the plan is against a base.
    pub cluster: Option<String>,
    pub settings: Origins,
    /// The operator only says what it would do about access.
    pub dry_run: bool,
    pub access: Vec<AccessChange>,
    pub rights: Vec<RightsChange>,
    pub rights_from: String,
    pub guard: Option<Held>,
    /// How many lines and entries the guard would begin to keep from going, whose mappings stay.
    #[serde(skip)]
    pub held_moves: usize,
    pub backend: Backends,
    pub moves: Vec<Move>,
    pub sources: Vec<ObjectChange>,
    pub subprocessors: Vec<ObjectChange>,
    pub refusals: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// About the plan itself: what it assumes, or leaves out.
    pub notices: Vec<String>,
    /// What could not be read, and may bear on someone's rights.
    pub incomplete: Vec<String>,
    /// Some of that is a part of the change itself.
    #[serde(skip)]
    pub has_unread_changes: bool,
    /// The inputs that have changed, and whose effect we cannot see.
    pub unjudged: Vec<String>,
    /// How many were not evaluated, and have not changed.
    pub unchanged_inputs: usize,
    /// Those of `--fail-on`.
    pub failed_checks: Vec<&'static str>,
}

impl Report {
    pub fn of(comparison: &Comparison) -> Self {
        let Comparison { before, after, .. } = comparison;
        let is_missing = |kind: &&Kind| kind.is_input() && after.objects.has(**kind);
        let missing = comparison.crds.missing.iter().filter(is_missing).map(|kind| {
            format!("the cluster has no CRD {}: this is the plan for when it is installed", kind.resource().name())
        });
        Self {
            cluster: comparison.cluster.clone(),
            settings: Origins { before: before.settings.origin.clone(), after: after.settings.origin.clone() },
            refusals: comparison.invalid.clone(),
            backend: Backends { before: before.settings.backend(), after: after.settings.backend() },
            notices: after
                .settings
                .caveats
                .iter()
                .chain(&comparison.notices)
                .chain(&comparison.gaps.notices)
                .cloned()
                .chain(missing)
                .collect(),
            rights_from: rights::source(comparison.missing_roles),
            incomplete: [&comparison.gaps.incomplete[..], &comparison.forbidden].concat(),
            has_unread_changes: !comparison.gaps.incomplete.is_empty(),
            unjudged: comparison.gaps.unjudged.clone(),
            unchanged_inputs: comparison.gaps.unchanged,
            ..Self::default()
        }
    }

    /// Takes in what a controller would say after the change, and marks what it did not say before.
    pub fn add_findings(&mut self, comparison: &Comparison, before: &[Finding], after: Vec<Finding>) {
        let known: BTreeSet<_> = before.iter().map(Finding::key).collect();
        let mut added = BTreeSet::new();
        for mut finding in after.into_iter().filter(|finding| added.insert(finding.key())) {
            let place = comparison.after.objects.0.get(&finding.id).and_then(|manifest| manifest.place.as_ref());
            finding.file = place.map(ToString::to_string);
            finding.new = !known.contains(&finding.key());
            match finding.level {
                Level::Refusal => self.refusals.push(finding),
                Level::Warning => self.warnings.push(finding),
            }
        }
    }

    /// Takes in a report that is only about sources.
    pub fn add_sources(&mut self, other: Self) {
        self.sources = other.sources;
        self.refusals.extend(other.refusals);
        self.warnings.extend(other.warnings);
        self.notices.extend(other.notices);
    }

    /// Whether the controller runs after the change. If not, says so where that matters.
    pub fn is_on(&mut self, comparison: &Comparison, gate: &str, kind: Kind) -> bool {
        let is_on = comparison.after.settings.is_on(gate);
        if !is_on && (comparison.before.settings.is_on(gate) || comparison.edits(kind).next().is_some()) {
            self.notices.push(format!("featureGates.{gate} is off, so no {} has any effect", kind.name()));
        }
        is_on
    }

    pub fn new_refusals(&self) -> usize {
        self.refusals.iter().filter(|refusal| refusal.new).count()
    }

    pub fn has_changes(&self) -> bool {
        let Self { access, rights, moves, held_moves, sources, subprocessors, .. } = self;
        access.len() + rights.len() + moves.len() + held_moves + sources.len() + subprocessors.len() > 0
    }

    pub fn status(&self) -> Status {
        if self.new_refusals() > 0 || self.has_unread_changes || !self.failed_checks.is_empty() {
            return Status::Failure;
        }
        if self.has_changes() { Status::Notable } else { Status::Success }
    }
}

//! The objects and the settings, before and after the files are applied.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Finding;
use super::apply::{self, Applied};
use super::gaps::{Gaps, hidden_objects};
use super::inputs::Trees;
use crate::model::Meta;
use crate::plugin::cli::{ClusterFlags, PlanFlags};
use crate::plugin::entries::{EksCluster, Part, ack};
use crate::plugin::files::Tree;
use crate::plugin::identity::most_common;
use crate::plugin::live::{Cluster, Crds};
use crate::plugin::settings::{COMPLIANCE, GIT_SOURCES, IDENTITY_MAPPINGS, Settings};
use crate::plugin::{Id, Kind, Manifest, Objects};
use crate::rbac::Missing;

/// The creation time of an object that the files add.
pub const NEWEST: &str = "9999";
/// The kinds that belong in Argo CD's namespace.
const OF_ARGO_CD: [Kind; 3] = [Kind::Source, Kind::Project, Kind::Application];
/// Each controller's gate, and what it reads.
const CONTROLLERS: [(&str, &[Kind]); 3] = [
    (IDENTITY_MAPPINGS, &[Kind::Mapping, Kind::AwsAuth, Kind::AccessEntry]),
    (GIT_SOURCES, &OF_ARGO_CD),
    (COMPLIANCE, &[Kind::Vendor, Kind::Subprocessor]),
];

pub struct Side {
    pub objects: Objects,
    pub settings: Settings,
    /// The access entries that Terraform or the AWS CLI has printed.
    pub printed: Vec<Part>,
}

pub struct Comparison {
    pub before: Side,
    pub after: Side,
    /// The URL of the cluster that `before` was read from. With none it is the base, which no operator has seen.
    pub cluster: Option<String>,
    pub crds: Crds,
    /// The gates whose controllers are not run, since the files cannot change what they do.
    pub untouched: Vec<&'static str>,
    /// The objects that the API server would not store.
    pub invalid: Vec<Finding>,
    pub notices: Vec<String>,
    pub now: Timestamp,
    pub eks: EksCluster,
    pub missing_roles: Missing,
    pub gaps: Gaps,
    /// What we may not read of the cluster.
    pub forbidden: Vec<String>,
}

/// An object that differs between the two sides.
pub struct Edit<'a> {
    pub id: &'a Id,
    pub before: Option<&'a Manifest>,
    pub after: Option<&'a Manifest>,
}

impl Comparison {
    pub fn read(
        trees: Trees,
        flags: &PlanFlags,
        cluster: &ClusterFlags,
        warnings: &mut Vec<String>,
    ) -> Result<Self, String> {
        let Trees { files, base, .. } = trees;
        let gaps = Gaps::between(&files, base.as_ref())?;
        let names_a_cluster = cluster.name_a_cluster() || flags.prune;
        // A plan of Terraform's has its own before.
        let needs_no_cluster =
            base.is_some() || (files.printed.has_a_plan() && files.objects.0.is_empty() && !names_a_cluster);
        let comparison = match needs_no_cluster {
            true => Self::with_base(files, base, flags, cluster)?,
            false => Self::with_cluster(files, flags, cluster, warnings)?,
        };
        Ok(Self { gaps, ..comparison })
    }

    fn with_base(
        mut files: Tree,
        base: Option<Tree>,
        flags: &PlanFlags,
        cluster: &ClusterFlags,
    ) -> Result<Self, String> {
        let printed = files.printed.sides(base.as_ref().map(|base| &base.printed));
        let mut base = base.unwrap_or_default();
        let settings = settings([&base.objects, &files.objects], flags, cluster)?;
        place_sources(&mut base, flags, &settings[0])?;
        place_sources(&mut files, flags, &settings[1])?;
        let hidden = hidden_objects(&base.objects, &files, Some(&base))?;
        let applied = apply::to_base(&base.objects, &files.objects, &hidden);
        let mut comparison = Self::of(applied, settings, printed, flags)?;
        comparison.notices.extend(apply::unknown_deletions(&base.objects, &files.objects));
        Ok(comparison)
    }

    fn with_cluster(
        mut files: Tree,
        flags: &PlanFlags,
        cluster_flags: &ClusterFlags,
        warnings: &mut Vec<String>,
    ) -> Result<Self, String> {
        let mut cluster = Cluster::open(cluster_flags)?;
        cluster.read_deployment(cluster_flags.operator_namespace.as_deref(), warnings)?;
        let settings = settings([&cluster.objects, &files.objects], flags, cluster_flags)?;
        let touches_all = flags.prune || files.objects.has(Kind::Deployment);
        let is_touched = |(gate, kinds): &(&str, &[Kind])| {
            (touches_all && settings[1].is_on(gate)) || kinds.iter().any(|kind| files.objects.has(*kind))
        };
        let untouched: Vec<_> = CONTROLLERS.iter().filter(|it| !is_touched(it)).map(|(gate, _)| *gate).collect();
        let has_rights = !files.printed.is_empty() || Kind::RBAC.iter().any(|kind| files.objects.has(*kind));
        let concerns_rights = has_rights || [IDENTITY_MAPPINGS, GIT_SOURCES].iter().any(|it| !untouched.contains(it));
        let names_eks = settings.iter().any(|it| it.identity().entries.cluster.is_some());
        for (gate, kinds) in CONTROLLERS {
            let may_give_rights =
                concerns_rights && (gate == IDENTITY_MAPPINGS || (gate == GIT_SOURCES && settings[1].is_on(gate)));
            for kind in kinds {
                match untouched.contains(&gate) || (*kind == Kind::AccessEntry && !names_eks) {
                    false => cluster.read(*kind, "")?,
                    true if may_give_rights && *kind != Kind::Application => cluster.read_all_allowed(&[*kind])?,
                    true => {}
                }
            }
        }
        if concerns_rights {
            cluster.read_ledger(warnings)?;
            cluster.read_all_allowed(&Kind::RBAC)?;
        }
        place_sources(&mut files, flags, &settings[1])?;
        let stored = std::mem::take(&mut cluster.objects);
        let is_planned = |id: &Id| {
            id.kind.is_input()
                && CONTROLLERS.iter().any(|(gate, kinds)| !untouched.contains(gate) && kinds.contains(&id.kind))
        };
        let mut inputs = stored.clone();
        inputs.0.retain(|id, _| is_planned(id));
        let hidden = if flags.prune { hidden_objects(&inputs, &files, None)? } else { Vec::new() };
        let mut applied = apply::to_cluster(stored, &files.objects, flags.prune, &hidden)?;
        applied.notices.extend(apply::lacking(&inputs, &files.objects).filter(|_| !flags.prune));
        Ok(Self {
            untouched,
            missing_roles: cluster.missing_roles(),
            forbidden: cluster.incomplete(),
            cluster: Some(cluster.url),
            crds: cluster.crds,
            ..Self::of(applied, settings, files.printed.sides(None), flags)?
        })
    }

    /// As it is with no cluster. The arrays have before and after.
    fn of(
        applied: Applied,
        settings: [Settings; 2],
        printed: [Vec<Part>; 2],
        flags: &PlanFlags,
    ) -> Result<Self, String> {
        let operators = settings.iter().find_map(|it| it.identity().entries.cluster);
        let of_objects = [ack::parts(&applied.before)?, ack::parts(&applied.after)?];
        let mut notices = applied.notices;
        let parts = of_objects.iter().chain(&printed).flatten();
        let eks = EksCluster::choose(flags.eks.cluster_name.as_deref(), operators, parts, &mut notices)?;
        let ([old_settings, new_settings], [old_printed, new_printed]) = (settings, printed);
        Ok(Self {
            before: Side { objects: applied.before, settings: old_settings, printed: old_printed },
            after: Side { objects: applied.after, settings: new_settings, printed: new_printed },
            cluster: None,
            crds: Crds::default(),
            untouched: Vec::new(),
            invalid: applied.invalid,
            notices,
            now: Timestamp::now(),
            eks,
            missing_roles: Missing::IsUnknown,
            gaps: Gaps::default(),
            forbidden: Vec::new(),
        })
    }

    pub fn is_live(&self) -> bool {
        self.cluster.is_some()
    }

    pub fn edits(&self, kind: Kind) -> impl Iterator<Item = Edit<'_>> {
        let [before, after] = [&self.before.objects, &self.after.objects];
        let ids: BTreeSet<_> = before.of(kind).chain(after.of(kind)).map(|(id, _)| id).collect();
        let edits = ids.into_iter().map(|id| Edit {
            id,
            before: before.0.get(id).map(AsRef::as_ref),
            after: after.0.get(id).map(AsRef::as_ref),
        });
        edits.filter(|edit| edit.before.map(|it| &it.json) != edit.after.map(|it| &it.json))
    }
}

impl Edit<'_> {
    /// Sets what the API server would, when it stores the edit.
    pub fn stamp(&self, meta: &mut Meta) {
        meta.generation += 1;
        match self.before {
            None => meta.creation_timestamp = NEWEST.into(),
            Some(_) => meta.resource_version += "1",
        }
    }
}

fn place_sources(tree: &mut Tree, flags: &PlanFlags, settings: &Settings) -> Result<(), String> {
    let namespace = flags.namespace.clone().unwrap_or_else(|| settings.git_sources().argocd_namespace);
    tree.default_namespace(&OF_ARGO_CD, &namespace)
}

/// Uninstalling changes no access, so a Deployment that is missing from the files keeps its settings.
fn settings(sides: [&Objects; 2], flags: &PlanFlags, cluster: &ClusterFlags) -> Result<[Settings; 2], String> {
    let [before, after] = sides.map(|objects| Settings::find(objects, cluster.operator_namespace.as_deref()));
    let before = before?.map_or_else(|| Settings::defaults(likely_namespace(sides, flags)), Ok)?;
    let after = after?.unwrap_or_else(|| before.clone());
    Ok([before, after])
}

/// With no Deployment to say so, Argo CD's namespace is taken to be where most sources are.
fn likely_namespace<'a>(sides: [&'a Objects; 2], flags: &'a PlanFlags) -> &'a str {
    let of_sources = |objects: &'a Objects| {
        most_common(objects.of(Kind::Source).map(|(id, _)| id.namespace.as_str()).filter(|name| !name.is_empty()))
    };
    flags.namespace.as_deref().or_else(|| sides.into_iter().find_map(of_sources)).unwrap_or("argocd")
}

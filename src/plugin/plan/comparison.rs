//! The objects and the settings, before and after the files are applied.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;

use super::Finding;
use super::apply::{self, Applied};
use super::threads::side_by_side;
use crate::model::Meta;
use crate::plugin::cli::{ClusterFlags, PlanFlags};
use crate::plugin::files::{NewlyUnread, STANDARD_INPUT, Tree, Unread};
use crate::plugin::identity::most_common;
use crate::plugin::live::{Cluster, Crds};
use crate::plugin::settings::{COMPLIANCE, GIT_SOURCES, IDENTITY_MAPPINGS, Settings};
use crate::plugin::{Id, Kind, Manifest, Objects};

/// The creation time of an object that the files add.
pub const NEWEST: &str = "9999";
/// The kinds that belong in Argo CD's namespace.
const OF_ARGO_CD: [Kind; 3] = [Kind::Source, Kind::Project, Kind::Application];
/// Each controller's gate, and what it reads.
const CONTROLLERS: [(&str, &[Kind]); 3] = [
    (IDENTITY_MAPPINGS, &[Kind::Mapping, Kind::AwsAuth]),
    (GIT_SOURCES, &OF_ARGO_CD),
    (COMPLIANCE, &[Kind::Vendor, Kind::Subprocessor]),
];

pub struct Side {
    pub objects: Objects,
    pub settings: Settings,
}

pub struct Comparison {
    pub before: Side,
    pub after: Side,
    /// The URL of the cluster that `before` was read from. With none it is the base, which no operator has seen.
    pub cluster: Option<String>,
    pub crds: Crds,
    /// The gates whose objects were not read from the cluster, since the files cannot change them.
    pub untouched: Vec<&'static str>,
    /// The objects that the API server would not store.
    pub invalid: Vec<Finding>,
    pub notices: Vec<String>,
    pub now: Timestamp,
}

/// An object that differs between the two sides.
pub struct Edit<'a> {
    pub id: &'a Id,
    pub before: Option<&'a Manifest>,
    pub after: Option<&'a Manifest>,
}

impl Comparison {
    pub fn read(flags: &PlanFlags, cluster: &ClusterFlags, warnings: &mut Vec<String>) -> Result<Self, String> {
        let is_piped = |path: &&PathBuf| path.as_os_str() == STANDARD_INPUT;
        if flags.filename.iter().chain(&flags.base).filter(is_piped).count() > 1 {
            return Err("- is given twice, and standard input can be read only once: save one to a file".into());
        }
        if flags.base.is_empty() {
            return Self::with_cluster(read_tree(&flags.filename, flags, warnings)?, flags, cluster, warnings);
        }
        let mut of_base = Vec::new();
        let trees = side_by_side(
            || read_tree(&flags.filename, flags, warnings),
            || read_tree(&flags.base, flags, &mut of_base),
        );
        warnings.extend(of_base);
        let (files, base) = trees?;
        Self::with_base(files, base, flags, cluster)
    }

    fn with_base(mut files: Tree, mut base: Tree, flags: &PlanFlags, cluster: &ClusterFlags) -> Result<Self, String> {
        let [before, after] = settings([&base.objects, &files.objects], flags, cluster)?;
        place_sources(&mut base, flags, &before)?;
        place_sources(&mut files, flags, &after)?;
        let Applied { before: stored, after: objects, invalid } = apply::to_base(&base.objects, &files.objects);
        let before = Side { objects: stored, settings: before };
        let after = Side { objects, settings: after };
        let comparison = Self {
            before,
            after,
            cluster: None,
            crds: Crds::default(),
            untouched: Vec::new(),
            notices: apply::unknown_deletions(&base.objects, &files.objects),
            invalid,
            now: Timestamp::now(),
        };
        comparison.checked(&files.unread, &base.unread)
    }

    fn with_cluster(
        mut files: Tree,
        flags: &PlanFlags,
        cluster_flags: &ClusterFlags,
        warnings: &mut Vec<String>,
    ) -> Result<Self, String> {
        let mut cluster = Cluster::open(cluster_flags)?;
        cluster.read_deployment(cluster_flags.operator_namespace.as_deref(), warnings)?;
        let [present, upcoming] = settings([&cluster.objects, &files.objects], flags, cluster_flags)?;
        let touches_all = flags.prune || files.objects.has(Kind::Deployment);
        let mut untouched = Vec::new();
        for (gate, kinds) in CONTROLLERS {
            if (touches_all && upcoming.is_on(gate)) || kinds.iter().any(|kind| files.objects.has(*kind)) {
                kinds.iter().try_for_each(|kind| cluster.read(*kind, ""))?;
            } else {
                untouched.push(gate);
            }
        }
        if !untouched.contains(&IDENTITY_MAPPINGS) {
            cluster.read_ledger(warnings)?;
            match [present, upcoming].iter().any(|it| it.identity().entries.cluster.is_some()) {
                true => cluster.read(Kind::AccessEntry, "")?,
                false => drop(cluster.read_if_allowed(Kind::AccessEntry, "")?),
            }
        }
        let [before, after] = settings([&cluster.objects, &files.objects], flags, cluster_flags)?;
        place_sources(&mut files, flags, &after)?;
        let Applied { before: stored, after: objects, invalid } =
            apply::to_cluster(cluster.objects, &files.objects, flags.prune)?;
        let before = Side { objects: stored, settings: before };
        let after = Side { objects, settings: after };
        let comparison = Self {
            before,
            after,
            cluster: Some(cluster.url),
            crds: cluster.crds,
            untouched,
            notices: Vec::new(),
            invalid,
            now: Timestamp::now(),
        };
        comparison.checked(&files.unread, &[])
    }

    /// Fails if an object counts as deleted that may be in a file which was passed over.
    fn checked(self, unread: &[Unread], unread_in_base: &[Unread]) -> Result<Self, String> {
        let unread = NewlyUnread::among(unread, unread_in_base);
        let missing = self.before.objects.0.iter().filter(|(id, _)| !self.after.objects.0.contains_key(id));
        for (id, manifest) in missing.filter(|(id, _)| id.kind.is_input()) {
            if let Some(Unread { place, cause, .. }) = unread.may_hold(id, manifest) {
                return Err(format!(
                    "{place} cannot be read, and may hold the {id}, which would otherwise count as deleted: {cause}"
                ));
            }
        }
        Ok(self)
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

fn read_tree(paths: &[PathBuf], flags: &PlanFlags, warnings: &mut Vec<String>) -> Result<Tree, String> {
    let mut tree = Tree::read(paths, warnings)?;
    tree.default_namespace(&[Kind::Deployment, Kind::AccessEntry], flags.namespace.as_deref().unwrap_or("default"))?;
    Ok(tree)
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

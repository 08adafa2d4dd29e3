//! What `access` and `who-can` answer from: the inventory of a cluster or of files, and where that is from.

use std::rc::Rc;
use std::time::Instant;

use jiff::Timestamp;
use serde::Serialize;

use super::cli::{ClusterFlags, Saved};
use super::entries::{self, EksCluster, Printed};
use super::files::Tree;
use super::live::{Cluster, Crds};
use super::present::{flaws, without_refused};
use super::saved::SavedFiles;
use super::settings::{IDENTITY_MAPPINGS, Settings};
use super::{Kind, Objects, identity, rights};
use crate::access::decide::plan::plan;
use crate::access::decide::{Cleared, Input, LineChange};
use crate::access::inventory::{Inventory, Login, Origin};
use crate::access::views::Usage;
use crate::access::{Engine, Now};
use crate::offline::{Cluster as _, InMemory};
use crate::rbac::{Missing, Rbac};

pub struct Survey {
    pub inventory: Inventory,
    pub input: Input,
    pub provenance: Provenance,
    /// Some of aws-auth could not be read, so that logins may be missing.
    pub lacks_lines: bool,
    /// None with files.
    pub cluster: Option<Cluster>,
}

/// What an auditor needs to know of an answer.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Provenance {
    pub generated_at: String,
    /// The server's URL, unless files were read.
    pub cluster: Option<String>,
    pub eks_cluster: Option<String>,
    pub files: Vec<String>,
    /// That of `--ref`.
    pub commit: Option<String>,
    pub rights_from: String,
    /// What could not be read.
    pub incomplete: Vec<String>,
}

/// What was read.
struct Found {
    objects: Objects,
    printed: Printed,
    incomplete: Vec<String>,
    commit: Option<(String, Timestamp)>,
    cluster: Option<Cluster>,
}

impl Survey {
    pub fn read(
        saved: &Saved,
        flags: &ClusterFlags,
        eks_name: Option<&str>,
        warnings: &mut Vec<String>,
    ) -> Result<Self, String> {
        let found = if saved.filename.is_empty() {
            from_cluster(flags, warnings)?
        } else {
            from_files(saved, flags, warnings)?
        };
        let Found { objects, printed, mut incomplete, commit, cluster } = found;
        let settings = Settings::found_or_default(&objects, flags.operator_namespace.as_deref())?;
        let parts = printed.parts();
        let of_objects = entries::ack::parts(&objects)?;
        let operators = settings.identity().entries.cluster;
        let eks = EksCluster::choose(eks_name, operators, of_objects.iter().chain(&parts), warnings)?;

        let missing = cluster.as_ref().map_or(Missing::IsUnknown, Cluster::missing_roles);
        let roles = rights::roles_and_bindings(&objects, missing)?;
        let rbac = Rc::new(if missing == Missing::IsUnknown {
            Rbac::aggregated(roles, missing)
        } else {
            Rbac::new(roles, missing)
        });

        // What has expired since a commit was in force then.
        let now = commit.as_ref().map_or_else(Timestamp::now, |(_, time)| *time);
        let state = present_state(&objects, cluster.as_ref().map(|it| &it.crds), &settings, now)?;
        let snapshot = state.snapshot();
        let input = snapshot.input(&settings.identity().into(), now);
        let mut logins = identity::logins(&state, &input, &parts, &eks);
        logins.extend(pending(&input, &state));

        warnings.extend(incomplete.iter().cloned());
        warnings.extend(flaws(snapshot.map()));
        let beyond_limits: Vec<_> = snapshot.map().broken().filter(|broken| !broken.is_lost).collect();
        incomplete.extend(beyond_limits.iter().map(|broken| broken.note.message.clone()));
        let provenance = Provenance {
            generated_at: format!("{:.0}", Timestamp::now()),
            commit: commit.map(|(commit, _)| commit),
            cluster: cluster.as_ref().map(|cluster| cluster.url.clone()),
            eks_cluster: eks.name().map(String::from),
            files: saved.filename.iter().map(|path| path.display().to_string()).collect(),
            rights_from: rights::source(missing),
            incomplete,
        };
        let lacks_lines =
            !beyond_limits.is_empty() || cluster.as_ref().is_some_and(|it| it.forbidden.contains(&Kind::AwsAuth));
        let has_ack = rights::has_ack(cluster.as_ref().map(|it| &it.crds), &objects, &settings);
        let inventory = Inventory::new(logins, rbac, rights::surroundings(&settings, has_ack));
        Ok(Self { inventory, input, provenance, lacks_lines, cluster })
    }
}

/// A cluster, and files that were saved from one, are taken as they are. Other files stand for what the operator
/// makes of them. `crds` are the cluster's.
fn present_state(
    objects: &Objects,
    crds: Option<&Crds>,
    settings: &Settings,
    now: Timestamp,
) -> Result<InMemory, String> {
    let mut state = identity::cluster(objects, crds.unwrap_or(&Crds::default()))?;
    let own = settings.identity();
    identity::add_entries(&mut state, objects, own.entries.clone())?;
    if crds.is_none() && !identity::has_record(&state) && settings.is_on(IDENTITY_MAPPINGS) && !own.dry_run {
        let mut engine = Engine::new(identity::for_declared_state(own).into());
        state.settle(&mut engine, Now { time: now, instant: Instant::now() })?;
    }
    Ok(state)
}

/// The mappings that would get a line, and have none yet.
fn pending(input: &Input, state: &InMemory) -> Vec<Login> {
    let plan = plan(input.clone(), &state.aws_auth.body.map, Cleared::All);
    let login = |change: &LineChange| {
        let LineChange::Add(request) = change else { return None };
        let wanted = &request.wanted;
        Some(Login {
            usage: Usage::Pending("the operator has yet to write its line".into()),
            claim: Some(input.claim_for(&request.mapping, wanted)),
            ..Login::new(&wanted.arn.text, wanted.grant.clone(), Origin::Mapping(request.mapping.audit_name()))
        })
    };
    plan.decision.lines.iter().filter_map(login).collect()
}

fn from_files(saved: &Saved, flags: &ClusterFlags, warnings: &mut Vec<String>) -> Result<Found, String> {
    let SavedFiles { tree: Tree { objects, printed, .. }, incomplete, commit } =
        SavedFiles::read(saved, flags, warnings)?;
    let kinds = [Kind::AwsAuth, Kind::Mapping, Kind::AccessEntry, Kind::Deployment].into_iter().chain(Kind::RBAC);
    if printed.is_empty() && incomplete.is_empty() && !kinds.into_iter().any(|kind| objects.has(kind)) {
        return Err(
            "the files hold no ConfigMap kube-system/aws-auth, and no mapping, access entry, role or binding".into()
        );
    }
    Ok(Found { objects: without_refused(objects, warnings), printed, incomplete, commit, cluster: None })
}

fn from_cluster(flags: &ClusterFlags, warnings: &mut Vec<String>) -> Result<Found, String> {
    let mut cluster = Cluster::open(flags)?;
    cluster.read_all_allowed(&[Kind::AwsAuth, Kind::Mapping, Kind::AccessEntry])?;
    cluster.read_all_allowed(&Kind::RBAC)?;
    cluster.read_ledger(warnings)?;
    cluster.read_deployment(flags.operator_namespace.as_deref(), warnings)?;
    let objects = std::mem::take(&mut cluster.objects);
    Ok(Found {
        objects,
        printed: Printed::default(),
        incomplete: cluster.incomplete(),
        commit: None,
        cluster: Some(cluster),
    })
}

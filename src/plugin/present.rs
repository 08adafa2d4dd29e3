//! What `access`, `import` and `export` start from: aws-auth, mappings and settings as they are.

use jiff::Timestamp;

use super::cli::{ClusterFlags, Saved};
use super::files::Tree;
use super::live::{Cluster, Crds};
use super::settings::Settings;
use super::{Kind, Objects, identity};
use crate::access;
use crate::access::aws_auth::Map;
use crate::access::decide::Input;
use crate::access::views::warnings;
use crate::offline::{Cluster as _, InMemory};

/// What a command cannot do without.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    AwsAuth,
    Mappings,
}

pub struct Present {
    pub settings: access::Settings,
    /// With no entries.
    pub cluster: InMemory,
    pub objects: Objects,
}

impl Present {
    pub fn read(
        saved: &Saved,
        flags: &ClusterFlags,
        subject: Subject,
        warnings: &mut Vec<String>,
    ) -> Result<Self, String> {
        let (objects, crds) = match saved.filename.is_empty() {
            true => from_cluster(flags, subject, warnings)?,
            false => (from_files(saved, subject, warnings)?, Crds::default()),
        };
        let settings = Settings::find(&objects, flags.operator_namespace.as_deref())?;
        let settings = settings.map_or_else(|| Settings::defaults("default"), Ok)?;
        Ok(Self { settings: settings.identity(), cluster: identity::cluster(&objects, &crds)?, objects })
    }

    /// The planner's input, with aws-auth.
    pub fn input(&self) -> (Input, Map) {
        let snapshot = self.cluster.snapshot();
        (snapshot.input(&self.settings.clone().into(), Timestamp::now()), snapshot.map().clone())
    }
}

/// What keeps lines from being read, or from working.
pub fn flaws(map: &Map) -> Vec<String> {
    warnings::of_text(map).into_iter().map(|note| note.message).collect()
}

fn from_files(saved: &Saved, subject: Subject, warnings: &mut Vec<String>) -> Result<Objects, String> {
    let mut objects = Tree::read(&saved.filename, warnings)?.objects;
    if subject == Subject::AwsAuth && !objects.has(Kind::AwsAuth) {
        return Err("the files hold no ConfigMap kube-system/aws-auth. Save it with: \
                    kubectl --namespace kube-system get configmap aws-auth gitops-runtime-ledger --ignore-not-found --output yaml"
            .into());
    }
    for (id, manifest) in objects.of(Kind::Mapping).chain(objects.of(Kind::AwsAuth)) {
        let invalid = manifest.invalid.iter();
        warnings
            .extend(invalid.map(|it| format!("{}: the API server would refuse the {id}: {}", it.place, it.message)));
    }
    objects.0.retain(|id, manifest| id.kind != Kind::Mapping || manifest.invalid.is_none());
    Ok(objects)
}

fn from_cluster(flags: &ClusterFlags, subject: Subject, warnings: &mut Vec<String>) -> Result<(Objects, Crds), String> {
    let mut cluster = Cluster::open(flags)?;
    cluster.read(Kind::AwsAuth, "")?;
    cluster.read_ledger(warnings)?;
    if subject == Subject::Mappings {
        cluster.read(Kind::Mapping, "")?;
        if !cluster.read_if_allowed(Kind::AccessEntry, "")? {
            warnings.push("you may not list AccessEntries, so some of these entries may exist already".into());
        }
    } else {
        let is_missing = !cluster.objects.has(Kind::AwsAuth);
        warnings.extend(is_missing.then(|| format!("{} has no ConfigMap kube-system/aws-auth", cluster.url)));
        if !cluster.read_if_allowed(Kind::Mapping, "")? {
            warnings.push("you may not list IAMIdentityMappings, so only the ledger tells which lines they own".into());
        }
    }
    cluster.read_deployment(flags.operator_namespace.as_deref(), warnings)?;
    Ok((cluster.objects, cluster.crds))
}

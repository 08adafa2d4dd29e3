//! What `import` and `export` start from: aws-auth, mappings and settings as they are.

use jiff::Timestamp;

use super::cli::{ClusterFlags, Saved};
use super::entries::Printed;
use super::files::Tree;
use super::live::{Cluster, Crds};
use super::saved::SavedFiles;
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
    pub printed: Printed,
}

impl Present {
    pub fn read(
        saved: &Saved,
        flags: &ClusterFlags,
        subject: Subject,
        warnings: &mut Vec<String>,
    ) -> Result<Self, String> {
        let (Tree { objects, printed, .. }, crds) = match saved.filename.is_empty() {
            true => from_cluster(flags, subject, warnings)?,
            false => (from_files(saved, flags, subject, warnings)?, Crds::default()),
        };
        let settings = Settings::found_or_default(&objects, flags.operator_namespace.as_deref())?;
        Ok(Self { settings: settings.identity(), cluster: identity::cluster(&objects, &crds)?, objects, printed })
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

fn from_files(
    saved: &Saved,
    flags: &ClusterFlags,
    subject: Subject,
    warnings: &mut Vec<String>,
) -> Result<Tree, String> {
    let SavedFiles { tree, incomplete, .. } = SavedFiles::read(saved, flags, warnings)?;
    warnings.extend(incomplete);
    if subject == Subject::AwsAuth && !tree.objects.has(Kind::AwsAuth) {
        return Err("the files hold no ConfigMap kube-system/aws-auth. Save it with: \
                    kubectl --namespace kube-system get configmap aws-auth gitops-runtime-ledger --ignore-not-found --output yaml"
            .into());
    }
    Ok(Tree { objects: without_refused(tree.objects, warnings), ..tree })
}

/// An aws-auth stays, since it may have been saved from a cluster. So does a role that Helm or Argo CD would apply
/// without its unknown fields.
pub fn without_refused(mut objects: Objects, warnings: &mut Vec<String>) -> Objects {
    objects.0.retain(|id, manifest| {
        let is_read = matches!(id.kind, Kind::Mapping | Kind::AwsAuth) || id.kind.is_rbac();
        let Some(invalid) = manifest.invalid.as_ref().filter(|_| is_read) else { return true };
        warnings.push(format!("{}: the API server would refuse the {id}: {}", invalid.place, invalid.message));
        id.kind == Kind::AwsAuth || (id.kind.is_rbac() && invalid.has_only_unknown_fields)
    });
    objects
}

fn from_cluster(flags: &ClusterFlags, subject: Subject, warnings: &mut Vec<String>) -> Result<(Tree, Crds), String> {
    let mut cluster = Cluster::open(flags)?;
    cluster.read(Kind::AwsAuth, "")?;
    cluster.read_ledger(warnings)?;
    if subject == Subject::Mappings {
        cluster.read(Kind::Mapping, "")?;
        if !cluster.read_if_allowed(Kind::AccessEntry, "")? {
            warnings.push("you may not list AccessEntries, so some of these entries may exist already".into());
        }
    } else {
        cluster.read_if_allowed(Kind::AccessEntry, "")?;
        let is_missing = !cluster.objects.has(Kind::AwsAuth);
        warnings.extend(is_missing.then(|| format!("{} has no ConfigMap kube-system/aws-auth", cluster.url)));
        if !cluster.read_if_allowed(Kind::Mapping, "")? {
            warnings.push("you may not list IAMIdentityMappings, so only the ledger tells which lines they own".into());
        }
    }
    cluster.read_deployment(flags.operator_namespace.as_deref(), warnings)?;
    Ok((Tree { objects: cluster.objects, ..Tree::default() }, cluster.crds))
}

//! What `access` and `import` start from: aws-auth as it is, with any mappings and settings beside it.

use jiff::Timestamp;

use super::cli::{ClusterFlags, Saved};
use super::files::Tree;
use super::identity::{snapshot, with_input};
use super::kind::Kind;
use super::live::{Cluster, Crds};
use super::objects::Objects;
use super::settings::Settings;
use crate::access::aws_auth::map::Map;
use crate::access::input::Input;
use crate::access::memory::Memory;
use crate::access::warnings;
use crate::controllers::identity::observed::{Observer, Snapshot};

pub struct Present {
    pub observer: Observer,
    pub snapshot: Snapshot,
}

impl Present {
    pub fn read(saved: &Saved, flags: &ClusterFlags, warnings: &mut Vec<String>) -> Result<Self, String> {
        let (objects, crds) =
            if saved.filename.is_empty() { from_cluster(flags, warnings)? } else { from_files(saved, warnings)? };
        let settings = Settings::find(&objects, flags.operator_namespace.as_deref())?;
        let settings = settings.map_or_else(|| Settings::defaults("default"), Ok)?;
        let observer = Observer::new(settings.identity());
        let snapshot = snapshot(&objects, &crds, &observer)?;
        Ok(Self { observer, snapshot })
    }

    pub fn look<T>(&self, look: impl FnOnce(Input, &Map) -> T) -> T {
        let memory = &mut Memory::default();
        with_input(&self.observer, &self.snapshot, memory, Timestamp::now(), |observed, input, _| {
            look(input, &observed.map)
        })
    }
}

/// What keeps entries from being read, or from working.
pub fn flaws(map: &Map) -> Vec<String> {
    let nothing = Input::default();
    let notes = warnings::standing(&crate::access::plan::plan(&nothing, map), map, false);
    notes.into_iter().map(|note| note.message).collect()
}

fn from_files(saved: &Saved, warnings: &mut Vec<String>) -> Result<(Objects, Crds), String> {
    let objects = Tree::read(&saved.filename, warnings)?.objects;
    if !objects.has(Kind::AwsAuth) {
        return Err("the files hold no ConfigMap kube-system/aws-auth. Save it with: \
                    kubectl --namespace kube-system get configmap aws-auth --output yaml"
            .into());
    }
    for (id, manifest) in objects.of(Kind::AwsAuth) {
        warnings.extend(manifest.invalid.iter().map(|it| format!("{}: in the {id}, {}", it.place, it.message)));
    }
    Ok((objects, Crds::default()))
}

fn from_cluster(flags: &ClusterFlags, warnings: &mut Vec<String>) -> Result<(Objects, Crds), String> {
    let mut cluster = Cluster::open(flags)?;
    cluster.read(Kind::AwsAuth, "")?;
    if !cluster.objects.has(Kind::AwsAuth) {
        warnings.push(format!("{} has no ConfigMap kube-system/aws-auth", cluster.url));
    }
    if !cluster.read_if_allowed(Kind::Mapping, "")? {
        warnings.push("you may not list IAMIdentityMappings, so only aws-auth tells which entries they own".into());
    }
    cluster.read_deployment(flags.operator_namespace.as_deref(), warnings)?;
    Ok((cluster.objects, cluster.crds))
}

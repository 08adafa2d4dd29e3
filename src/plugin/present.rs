//! What `access`, `import` and `export` start from: aws-auth, mappings and settings as they are.

use std::rc::Rc;

use jiff::Timestamp;

use super::cli::{ClusterFlags, Saved};
use super::files::Tree;
use super::identity::{snapshot, with_input};
use super::kind::Kind;
use super::live::{Cluster, Crds};
use super::objects::Objects;
use super::settings::Settings;
use crate::access::aws_auth::map::Map;
use crate::access::decide::input::Input;
use crate::access::decide::plan::plan;
use crate::access::entries::object::AccessEntry;
use crate::access::entries::{decode as access_entry, settings as entries};
use crate::access::recovery::memory::Memory;
use crate::access::snapshot::{Observed, Observer, Snapshot};
use crate::access::views::warnings;

/// What a command cannot do without.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    AwsAuth,
    Mappings,
}

pub struct Present {
    pub observer: Observer,
    /// Without AccessEntries.
    pub snapshot: Snapshot,
    objects: Objects,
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
        let observer = Observer::new(settings.identity());
        let snapshot = snapshot(&objects, &crds, &observer)?;
        Ok(Self { observer, snapshot, objects })
    }

    pub fn look<T>(&self, look: impl FnOnce(&Observed, Input) -> T) -> T {
        let memory = &mut Memory::default();
        with_input(&self.observer, &self.snapshot, memory, Timestamp::now(), |observed, input, _| look(observed, input))
    }

    pub fn access_entries(&self, settings: &entries::Settings) -> Result<Vec<Rc<AccessEntry>>, String> {
        let decode = |json: &str| access_entry::decode(settings, json).map(|object| object.body);
        self.objects.of(Kind::AccessEntry).map(|(id, manifest)| manifest.decode(id, decode)).collect()
    }
}

/// What keeps entries from being read, or from working.
pub fn flaws(map: &Map) -> Vec<String> {
    let notes = warnings::standing(&plan(&Input::default(), map), map, false);
    notes.into_iter().map(|note| note.message).collect()
}

fn from_files(saved: &Saved, subject: Subject, warnings: &mut Vec<String>) -> Result<Objects, String> {
    let mut objects = Tree::read(&saved.filename, warnings)?.objects;
    if subject == Subject::AwsAuth && !objects.has(Kind::AwsAuth) {
        return Err("the files hold no ConfigMap kube-system/aws-auth. Save it with: \
                    kubectl --namespace kube-system get configmap aws-auth --output yaml"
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
    if subject == Subject::Mappings {
        cluster.read(Kind::Mapping, "")?;
        if !cluster.read_if_allowed(Kind::AccessEntry, "")? {
            warnings.push("you may not list AccessEntries, so some of these entries may exist already".into());
        }
    } else {
        let is_missing = !cluster.objects.has(Kind::AwsAuth);
        warnings.extend(is_missing.then(|| format!("{} has no ConfigMap kube-system/aws-auth", cluster.url)));
        if !cluster.read_if_allowed(Kind::Mapping, "")? {
            warnings.push("you may not list IAMIdentityMappings, so only aws-auth tells which entries they own".into());
        }
    }
    cluster.read_deployment(flags.operator_namespace.as_deref(), warnings)?;
    Ok((cluster.objects, cluster.crds))
}

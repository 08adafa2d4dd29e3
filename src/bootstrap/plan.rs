//! Whether a KopsConfig's Secret should be written, and what its status says.

use std::rc::Rc;

use serde_json::{Value, json};

use super::api::{CONFIG, ConfigFields, ConfigSpec, Initialization, KeyRef, StoredConfig};
use super::objects::{CLUSTER_LABEL, Cluster, Member, OUTPUT_KEY, Script};
use super::pause;
use super::script::Summary;
use crate::model::{Meta, Note, Object, Outcome, Reason, Report, Resource};

pub const SOURCE_LABEL: &str = "gitops-runtime.io/kops-user-data";
/// Marks our Secrets. Its value is the version of their format.
pub const OUTPUT_LABEL: &str = "gitops-runtime.io/kops-bootstrap-data";
const FORMAT: &str = "1";
const EC2_LIMIT: usize = 16_384;

/// What one config depends on.
pub struct Observed<'a> {
    pub machine: Option<Rc<Object<Member>>>,
    pub pool: Option<Rc<Object<Member>>>,
    pub cluster: Option<Rc<Object<Cluster>>>,
    /// None if the source does not exist, and Some(None) if it lacks the key.
    pub script: Option<Option<&'a Script>>,
    /// The Secret that has the config's name.
    pub secret: Option<&'a Meta>,
    /// Its script, if it is ours and has one.
    pub served: Option<&'a Summary>,
}

pub struct Plan {
    /// The Secret to create, or the merge patch for the one that is there.
    pub write: Option<Value>,
    /// True once that is written.
    pub report: Report<ConfigFields>,
}

/// The Secret is ours if the config owns it, as under kOps' own controller. After a move or a
/// restore the UID has changed, and our label vouches for it instead.
pub fn is_ours(secret: &Meta, config: &Meta) -> bool {
    let mut owners = secret.owner_references.iter();
    match secret.label(OUTPUT_LABEL) {
        Some(FORMAT) => is_owned(secret, config) || owners.all(|owner| owner.is(&CONFIG) && owner.name == config.name),
        Some(_) => false,
        None => is_owned(secret, config),
    }
}

/// The Cluster that a config belongs to, given its Machine or MachinePool.
pub fn cluster_name<'a>(config: &'a Meta, owner: Option<&'a Object<Member>>) -> Option<&'a str> {
    owner.map(|owner| owner.body.spec.cluster_name.as_str()).or(config.label(CLUSTER_LABEL))
}

/// Where the config's script is.
pub fn source(config: &StoredConfig, cluster: &str) -> Result<(Resource, KeyRef), Note> {
    match config.spec()?.user_data_from.as_ref().map(|from| (&from.secret_key_ref, &from.config_map_key_ref)) {
        None => Ok((Resource::SECRET, KeyRef { name: format!("{cluster}-kops-user-data"), key: "value".into() })),
        Some((Some(at), None)) => Ok((Resource::SECRET, at.clone())),
        Some((None, Some(at))) => Ok((Resource::CONFIG_MAP, at.clone())),
        Some(_) => Err(Note::undecodable("userDataFrom needs exactly one reference")),
    }
}

impl Observed<'_> {
    pub fn plan(&self, config: &StoredConfig) -> Plan {
        let meta = &config.meta;
        let secret = self.secret;
        let machine = self.machine.as_deref();
        let pool = self.pool.as_deref();
        let cluster = self.cluster.as_deref();
        let cluster_name = machine.or(pool).map(|member| member.body.spec.cluster_name.as_str());
        let paused = pause::applies(meta, cluster);
        let waiting = |reason: Note| Err(Outcome::Waiting(reason));
        let source = match (cluster_name, cluster) {
            (None, _) => waiting(Note::new(Reason::WaitingForOwner, "no Machine or MachinePool owns this config yet")),
            (Some(name), None) => {
                waiting(Note::new(Reason::WaitingForCluster, format!("the Cluster {name:?} does not exist")))
            }
            (Some(name), _) => self.script(config, name),
        };
        let ours = secret.filter(|secret| is_ours(secret, meta));
        // A Secret left by an earlier config of this name is its data only if its owner has read it.
        let was_read = machine.or(pool).is_some_and(|member| member.body.has_taken_data());
        let current = ours.filter(|secret| was_read || is_owned(secret, meta));
        let served = current.and(self.served);
        let next = match (served, &source) {
            _ if secret.is_some() && ours.is_none() => Err(Outcome::Problem(Note::new(
                Reason::SecretConflict,
                format!("the Secret {:?} exists and is not ours: delete it, or rename this config", meta.name),
            ))),
            // A Machine reads its Secret once, so that must keep what the Machine booted with.
            (Some(served), Ok(script)) if machine.is_none() && !paused && script.summary.digest != served.digest => {
                Ok((&script.summary, Some(*script)))
            }
            (Some(served), _) => Ok((served, None)),
            _ if paused => Err(Outcome::Waiting(pause::note())),
            _ if cluster_name.is_some() && cluster.is_some_and(|cluster| !cluster.body.has_infrastructure()) => {
                Err(Outcome::Waiting(Note::new(
                    Reason::WaitingForInfrastructure,
                    "the Cluster's infrastructure is not provisioned yet",
                )))
            }
            _ => source.clone().map(|script| (&script.summary, Some(script))),
        };
        let (mut report, write) = match next {
            Err(outcome) => (Report::new(outcome, ConfigFields::default()), None),
            Ok((summary, script)) => {
                let repairs = !paused && ours.is_some_and(|secret| !is_marked(secret, meta));
                let cluster_name = cluster.map(|cluster| cluster.meta.name.as_str());
                (
                    serving(meta, summary),
                    (repairs || script.is_some()).then(|| secret_for(meta, cluster_name, script, ours)),
                )
            }
        };
        report.conditions.push(pause::condition(paused));
        report.conditions.push(freshness(report.fields.user_data_digest.as_deref(), &source));
        if let (Outcome::Ready(_), Err(Outcome::Problem(note))) = (&report.outcome, source) {
            report.warnings.push(note);
        }
        Plan { write, report }
    }

    /// The script that the config names, if it may be served.
    fn script(&self, config: &StoredConfig, cluster: &str) -> Result<&Script, Outcome> {
        let spec = config.spec().map_err(Outcome::Problem)?;
        let (Resource { kind, .. }, at) = source(config, cluster).map_err(Outcome::Problem)?;
        let script = self.script.flatten().ok_or_else(|| {
            let lacks = match self.script {
                Some(_) => format!("has no key {:?}", at.key),
                None => format!("does not exist, or lacks the label {SOURCE_LABEL}=true"),
            };
            Outcome::Waiting(Note::new(Reason::WaitingForUserData, format!("the {kind} {:?} {lacks}", at.name)))
        })?;
        check(spec, &script.summary).map(|()| script).map_err(Outcome::Problem)
    }
}

fn check(spec: &ConfigSpec, script: &Summary) -> Result<(), Note> {
    let boot = script.boot.as_ref().map_err(Note::clone)?;
    let role = &boot.instance_group_role;
    if !role.eq_ignore_ascii_case("Node") {
        let message = format!("the script is for the role {role:?}: use one for a group whose role is Node");
        return Err(Note::new(Reason::NotAWorker, message));
    }
    if let Some(expected) = unmet(&spec.expected_cluster_name, boot.cluster_name()) {
        let message = match boot.cluster_name() {
            Some(cluster) => format!("the script is for the kOps cluster {cluster:?}, not {expected:?}"),
            None => format!(
                "the script does not name its cluster, as some from kOps 1.22 to 1.26 do not, so it cannot be shown \
                 to be for {expected:?}: remove expectedClusterName, or upgrade kOps"
            ),
        };
        return Err(Note::new(Reason::ClusterMismatch, message));
    }
    let group = &boot.instance_group_name;
    if let Some(expected) = unmet(&spec.expected_instance_group, Some(group)) {
        let message = format!("the script is for the instance group {group:?}, not {expected:?}");
        return Err(Note::new(Reason::InstanceGroupMismatch, message));
    }
    let size = script.size;
    let limit = spec.max_size_bytes.and_then(|limit| limit.try_into().ok()).unwrap_or(EC2_LIMIT);
    if size > limit {
        let message = format!(
            "the script has {size} bytes, and the limit is {limit}: set compressUserData in kOps, or raise maxSizeBytes"
        );
        return Err(Note::new(Reason::UserDataTooLarge, message));
    }
    Ok(())
}

fn unmet<'a>(expected: &'a Option<String>, found: Option<&str>) -> Option<&'a str> {
    expected.as_deref().filter(|expected| !expected.is_empty() && Some(*expected) != found)
}

fn serving(config: &Meta, script: &Summary) -> Report<ConfigFields> {
    let boot = script.boot.as_ref().ok();
    let fields = ConfigFields {
        ready: Some(true),
        initialization: Some(Initialization { data_secret_created: Some(true) }),
        data_secret_name: Some(config.name.clone()),
        cluster_name: boot.and_then(|boot| boot.cluster_name()).map(String::from),
        instance_group: boot.map(|boot| boot.instance_group_name.clone()),
        nodeup_config_hash: boot.and_then(|boot| boot.nodeup_config_hash.clone()),
        user_data_digest: Some(script.digest.clone()),
    };
    // Cluster API copies this message onto the Machine.
    Report::new(Outcome::Ready(Note::new(Reason::DataSecretCreated, "")), fields)
}

fn freshness(served: Option<&str>, source: &Result<&Script, Outcome>) -> (&'static str, bool, Note) {
    let (current, note) = match (served, source) {
        (_, Err(outcome)) => (false, outcome.note().clone()),
        (None, _) => (false, Note::new(Reason::NotServed, "there is no bootstrap data yet")),
        (Some(digest), Ok(script)) if digest == script.summary.digest => (true, Note::new(Reason::SourceUnchanged, "")),
        _ => (
            false,
            Note::new(
                Reason::SourceChanged,
                "the source has changed since the Secret was written: replace the Machine to use the new script",
            ),
        ),
    };
    ("UpToDate", current, note)
}

fn is_marked(secret: &Meta, config: &Meta) -> bool {
    secret.label(OUTPUT_LABEL).is_some() && is_owned(secret, config)
}

fn is_owned(secret: &Meta, config: &Meta) -> bool {
    secret.owner_references.iter().any(|owner| owner.uid == config.uid)
}

fn secret_for(config: &Meta, cluster: Option<&str>, script: Option<&Script>, existing: Option<&Meta>) -> Value {
    let mut secret = json!({"metadata": {"name": config.name, "labels": {OUTPUT_LABEL: FORMAT}}});
    // A patch replaces the whole list, and others may have added to it.
    if !existing.is_some_and(|secret| is_owned(secret, config)) {
        let owner = json!({"apiVersion": CONFIG.api_version(), "kind": CONFIG.kind, "name": config.name, "uid": config.uid, "controller": true});
        secret["metadata"]["ownerReferences"] = json!([owner]);
    }
    if let Some(cluster) = cluster {
        secret["metadata"]["labels"][CLUSTER_LABEL] = cluster.into();
    }
    if let Some(script) = script {
        secret["data"] = json!({OUTPUT_KEY: script.bytes});
    }
    if existing.is_none() {
        secret["type"] = "cluster.x-k8s.io/secret".into();
    }
    secret
}

#[cfg(test)]
mod tests;

//! Mappings, aws-auth, AccessEntries and ACK, as JSON that goes through the controller's own decoding.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use json_patch::merge;
use serde_json::{Value, json};

use super::ack::Ack;
use crate::access::decide::guard::Hold;
use crate::access::entries::AccessEntry;
use crate::access::entries::marks::object_name;
use crate::access::entries::{Action, EntryWrite, Freshness};
use crate::access::mapping::stored;
use crate::access::views::audit::Kind;
use crate::access::{Engine, Mode, Notice, Now, Settings, Snapshot, WriteResult};
use crate::cli::{Cli, with_variables};
use crate::model::{FIELD_MANAGER, Note, Object, Reason};
use crate::offline::{self, Cluster, Pass};
use crate::rbac::AdminNames;

pub const ADMIN: &str = "system:masters";

pub fn role(name: &str) -> String {
    format!("arn:aws:iam::111122223333:role/{name}")
}

/// A line for the role, as someone else would write it.
pub fn line(name: &str, group: &str) -> String {
    format!("- rolearn: {}\n  username: u\n  groups: [\"{group}\"]\n", role(name))
}

pub struct World {
    pub mappings: BTreeMap<String, Value>,
    pub aws_auth: Value,
    /// Null while it does not exist.
    pub ledger: Value,
    pub ledger_freshness: Freshness,
    pub refuses_ledger: bool,
    /// By name.
    pub objects: BTreeMap<String, Value>,
    pub ack: Ack,
    /// Beside the backend and the cluster's name.
    pub flags: Vec<String>,
    pub backend: &'static str,
    pub freshness: Freshness,
    pub crd: &'static str,
    /// The subjects of a binding to `cluster-admin`. None while bindings cannot be read.
    pub bound_admins: Option<Value>,
    pub refuses_aws_auth: bool,
    /// The audit trail in short, such as `Revoke a aws-auth`.
    pub trail: Vec<String>,
    /// The roles that the audit trail says we have revoked.
    pub revoked: Vec<String>,
    pub holds: Vec<Hold>,
    pub warnings: Vec<Note>,
    pub stuck: usize,
    /// Of the operator: of aws-auth, objects and statuses.
    pub writes: usize,
    /// None until the first pass after a restart.
    operator: Option<(Rc<Settings>, Engine)>,
    started: Instant,
    elapsed: Duration,
    uids: u32,
}

impl World {
    /// With the guard off.
    pub fn new(backend: &'static str, roles: &str) -> Self {
        Self {
            mappings: BTreeMap::new(),
            aws_auth: json!({"metadata": {"name": "aws-auth"}, "data": {"mapRoles": roles}}),
            ledger: Value::Null,
            ledger_freshness: Freshness::Current,
            refuses_ledger: false,
            objects: BTreeMap::new(),
            ack: Ack::with_delay(SignedDuration::from_secs(3)),
            flags: vec!["--identity-revocation-guard=false".into()],
            backend,
            freshness: Freshness::Current,
            crd: "crd",
            bound_admins: Some(json!([])),
            refuses_aws_auth: false,
            trail: Vec::new(),
            revoked: Vec::new(),
            holds: Vec::new(),
            warnings: Vec::new(),
            stuck: 0,
            writes: 0,
            operator: None,
            started: Instant::now(),
            elapsed: Duration::ZERO,
            uids: 0,
        }
    }

    /// With a mapping for each role, in the group given, and settled.
    pub fn with(backend: &'static str, mappings: &[(&str, &str)]) -> Self {
        let mut world = Self::new(backend, "");
        mappings.iter().for_each(|(name, group)| world.map(name, group));
        world.settle();
        world
    }

    /// The same, and from then on with the guard's default settings.
    pub fn guarded(backend: &'static str, mappings: &[(&str, &str)]) -> Self {
        let mut world = Self::with(backend, mappings);
        world.flags.clear();
        world.restart();
        world.settle();
        world
    }

    /// Like [`Self::settle`], for longer than the guard's default `settle`.
    pub fn wait_for_guard(&mut self) {
        self.forget();
        self.run(11);
        self.run_until_quiet();
    }

    pub fn digests(&self) -> Vec<String> {
        self.holds.iter().map(|hold| hold.digest.clone()).collect()
    }

    /// Confirms all that is held.
    pub fn confirm(&mut self) {
        self.restart_with(&format!("--identity-revocation-guard-confirm={}", self.digests().join("+")));
        self.wait_for_guard();
    }

    /// To the values from before the move.
    pub fn roll_back(&mut self) {
        self.backend = "aws-auth";
        self.restart_with("--identity-access-entries-cluster-name=");
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + self.elapsed
    }

    /// Makes or edits the mapping for the role of the same name.
    pub fn map(&mut self, name: &str, group: &str) {
        self.edit(name, json!({"spec": {"arn": role(name), "username": "u", "groups": [group]}}));
    }

    pub fn edit(&mut self, name: &str, patch: Value) {
        let metadata = json!({"name": name, "generation": 1, "creationTimestamp": self.now().to_string()});
        merge(self.mappings.entry(name.into()).or_insert(json!({"metadata": metadata})), &patch);
    }

    pub fn unmap(&mut self, name: &str) {
        if let (Some(last), Some((_, engine))) = (self.mappings.remove(name), &mut self.operator) {
            engine.note_deleted(&stored::decode(&last.to_string()).unwrap());
        }
    }

    pub fn chart_maps(&mut self, name: &str, group: &str) {
        let mappings = json!([{"name": name, "arn": role(name), "username": "u", "groups": [group]}]);
        self.restart_with(&format!("--identity-mappings={mappings}"));
    }

    pub fn restart(&mut self) {
        self.operator = None;
    }

    pub fn restart_with(&mut self, flag: &str) {
        self.flags.push(flag.into());
        self.restart();
    }

    pub fn switch(&mut self, backend: &'static str) {
        self.backend = backend;
        self.restart();
    }

    /// Forgets what was said before, and runs until nothing is written any more.
    pub fn settle(&mut self) {
        self.forget();
        self.run_until_quiet();
    }

    fn forget(&mut self) {
        self.trail.clear();
        self.warnings.clear();
    }

    fn run_until_quiet(&mut self) {
        let mut quiet_seconds = 0;
        for _ in 0..100 {
            let before = (self.writes, self.ack.aws.clone());
            self.run(1);
            quiet_seconds = if (self.writes, &self.ack.aws) == (before.0, &before.1) { quiet_seconds + 1 } else { 0 };
            // Longer than ACK's delay, and than we wait for a second pass of ACK's.
            if quiet_seconds > 6 {
                return;
            }
        }
        panic!("it never settles: {:?}", self.trail);
    }

    pub fn run(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.pass(&mut |_| true);
            self.ack_runs();
            self.wait(1);
        }
    }

    pub fn wait(&mut self, seconds: u64) {
        self.elapsed += Duration::from_secs(seconds);
    }

    pub fn ack_runs(&mut self) {
        for (name, object) in self.objects.clone() {
            if self.ack.is_due(&object, self.now()) {
                let next = self.ack.reconcile(&object, self.now());
                self.store(&name, next);
            }
        }
    }

    /// Does what the API server does to generations, and to an object whose last finalizer goes.
    pub fn store(&mut self, name: &str, mut object: Value) {
        let old = self.objects.remove(name).unwrap_or_default();
        if old.is_null() {
            self.uids += 1;
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or("kube-system").to_owned();
            merge(
                &mut object["metadata"],
                &json!({"name": name, "namespace": namespace, "uid": self.uids.to_string()}),
            );
        }
        let deletion = |object: &Value| object["metadata"]["deletionTimestamp"].clone();
        let is_edit = old["spec"] != object["spec"] || deletion(&old) != deletion(&object);
        object["metadata"]["generation"] =
            (old["metadata"]["generation"].as_u64().unwrap_or(0) + u64::from(is_edit)).into();
        if deletion(&object).is_null() || object["metadata"]["finalizers"].get(0).is_some() {
            self.objects.insert(name.into(), object);
        }
    }

    fn patch(&mut self, name: &str, patch: &Value) {
        let mut object = self.objects.get(name).cloned().unwrap_or_default();
        merge(&mut object, patch);
        self.store(name, object);
    }

    /// Somebody else changes our object for the role.
    pub fn tamper(&mut self, name: &str, patch: Value) {
        self.patch(&object_name(&role(name)), &patch);
    }

    pub fn object(&self, name: &str) -> &Value {
        self.objects.get(&object_name(&role(name))).unwrap_or(&Value::Null)
    }

    fn start(&self) -> (Rc<Settings>, Engine) {
        let backend = format!("--identity-backend={}", self.backend);
        let arguments = [vec![backend, "--identity-access-entries-cluster-name=prod".into()], self.flags.clone()];
        let settings = Rc::new(
            Cli::from_arguments(&with_variables(arguments.concat(), |_| None)).unwrap().controllers.identity.settings(),
        );
        (settings.clone(), Engine::new(settings))
    }

    /// One pass of the controller. Only the writes of objects that `gets_through` are made.
    pub fn pass(&mut self, gets_through: &mut dyn FnMut(&EntryWrite) -> bool) {
        let (settings, mut engine) = self.operator.take().unwrap_or_else(|| self.start());
        let mode = if settings.dry_run { Mode::DryRun } else { Mode::Write };
        let now = Now { time: self.now(), instant: self.started + self.elapsed };
        let mut server = Server { world: self, settings: &settings, gets_through };
        let Pass { notices, result, .. } = offline::pass(&mut engine, &mut server, mode, now);
        self.operator = Some((settings, engine));
        notices.into_iter().for_each(|notice| self.hear(notice));
        let result = result.unwrap();
        self.stuck = result.stuck;
        self.holds = result.guard.holds;
        for (object, report) in result.statuses.into_iter().flatten() {
            if !object.body.status.shows(&report, 1) {
                self.writes += 1;
                let status = json!(object.body.status.after(&report, 1, self.now()));
                self.mappings.get_mut(&object.meta.name).unwrap()["status"] = status;
            }
        }
    }

    fn send(&mut self, write: &EntryWrite) {
        self.writes += 1;
        assert_eq!(self.objects.contains_key(&write.name), !matches!(write.action, Action::Create(_)), "{write:?}");
        let before = self.objects.get(&write.name).cloned();
        match &write.action {
            Action::Create(patch) | Action::Apply(patch) | Action::Patch(patch) => self.patch(&write.name, patch),
            Action::Delete => {
                self.patch(&write.name, &json!({"metadata": {"deletionTimestamp": self.now().to_string()}}))
            }
        }
        if let Some((before, after)) = before.zip(self.objects.get(&write.name)) {
            for field in ["principalARN", "clusterName", "type"] {
                assert_eq!(before["spec"][field], after["spec"][field], "{field} was edited");
            }
        }
    }

    fn hear(&mut self, notice: Notice) {
        match notice {
            Notice::Audit { line, manager, .. } => {
                let name = line.arn.rsplit('/').next().unwrap();
                self.revoked.extend((line.change == Kind::Revoke && manager == FIELD_MANAGER).then(|| name.into()));
                self.trail.push(format!("{} {name} {}", line.change, line.store));
            }
            Notice::Warning(note) | Notice::Standing(note) => self.warnings.push(note),
            Notice::RevocationsHeld(message) => self.warnings.push(Note::new(Reason::RevocationsHeld, message)),
            Notice::Done(_) | Notice::Remark(_) | Notice::GuardBeginsToWait => {}
        }
    }

    pub fn roles(&self) -> &str {
        self.aws_auth["data"]["mapRoles"].as_str().unwrap()
    }

    /// The groups of the role's line, through a second reading of the text.
    pub fn line_rights(&self, name: &str) -> Option<String> {
        let lines: Vec<Value> = serde_saphyr::from_str::<Option<_>>(self.roles()).unwrap().unwrap_or_default();
        let line = lines.iter().rfind(|line| line["rolearn"] == role(name))?;
        Some(serde_json::from_value::<Vec<String>>(line["groups"].clone()).unwrap().join(","))
    }

    pub fn entry_rights(&self, name: &str) -> Option<String> {
        let entry = self.ack.aws.iter().find(|(key, _)| key.starts_with("arn:") && key.ends_with(&format!("/{name}")));
        entry.map(|(_, entry)| entry.rights().join(","))
    }

    /// The groups with which the role logs in, if it can.
    pub fn rights(&self, name: &str) -> Option<String> {
        self.entry_rights(name).or_else(|| self.line_rights(name))
    }

    /// Where the role has access: `line`, `entry`, both or neither.
    pub fn places(&self, name: &str) -> String {
        let places = [self.line_rights(name).map(|_| "line"), self.entry_rights(name).map(|_| "entry")];
        places.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// Such as `True Mapped: written to aws-auth`. Empty if there is no such condition.
    pub fn condition(&self, name: &str, kind: &str) -> String {
        let mut conditions = self.mappings[name]["status"]["conditions"].as_array().into_iter().flatten();
        let shown = |it: &Value| format!("{} {}: {}", it["status"], it["reason"], it["message"]).replace('"', "");
        conditions.find(|condition| condition["type"] == kind).map(shown).unwrap_or_default()
    }

    #[track_caller]
    pub fn assert_shows(&self, name: &str, kind: &str, start: &str, part: &str) {
        let condition = self.condition(name, kind);
        assert!(condition.starts_with(start) && condition.contains(part), "{kind} is {condition:?}");
    }

    #[track_caller]
    pub fn assert_warns(&self, reason: Reason, part: &str) {
        let is_it = |note: &Note| note.reason == reason && note.message.contains(part);
        assert!(self.warnings.iter().any(is_it), "{:#?}", self.warnings.last());
    }

    /// Its first pass is made before the objects have loaded.
    #[track_caller]
    pub fn assert_quiet_restart(&mut self) {
        let writes = self.writes;
        self.restart();
        let freshness = std::mem::replace(&mut self.freshness, Freshness::Loading);
        self.run(1);
        self.freshness = freshness;
        self.run(3);
        assert_eq!(self.writes, writes, "{:?}", self.trail);
    }
}

/// The world as the operator's driver meets it.
struct Server<'a> {
    world: &'a mut World,
    settings: &'a Settings,
    gets_through: &'a mut dyn FnMut(&EntryWrite) -> bool,
}

impl Cluster for Server<'_> {
    fn snapshot(&self) -> Snapshot {
        let World { mappings, crd, aws_auth, ledger, ledger_freshness, objects, freshness, .. } = &*self.world;
        let entry = |object: &Value| AccessEntry::decode(&self.settings.entries, &object.to_string()).unwrap().into();
        let are_visible = matches!(freshness, Freshness::Current | Freshness::Stale);
        let has_ledger = !ledger.is_null() && *ledger_freshness == Freshness::Current;
        Snapshot {
            mappings: mappings.values().map(|it| stored::decode(&it.to_string()).unwrap().into()).collect(),
            crd: (*crd).into(),
            aws_auth: Object::from_json(aws_auth.clone()).into(),
            ledger: if has_ledger { Object::from_json(ledger.clone()).into() } else { Rc::default() },
            ledger_freshness: *ledger_freshness,
            entries: if are_visible { objects.values().map(entry).collect() } else { Vec::new() },
            freshness: *freshness,
            admins: self.world.bound_admins.as_ref().map(|subjects| {
                let role = json!({"kind": "ClusterRole", "name": "cluster-admin"});
                let binding = json!({"metadata": {}, "roleRef": role, "subjects": subjects});
                AdminNames::decode(&binding.to_string()).unwrap().body.into()
            }),
        }
    }

    fn write_aws_auth(&mut self, object: &Value) -> WriteResult {
        if self.world.refuses_aws_auth {
            return WriteResult::Failed(Note::new(Reason::RequestFailed, "refused"));
        }
        self.world.writes += 1;
        self.world.aws_auth = object.clone();
        WriteResult::Stored
    }

    fn write_ledger(&mut self, fields: &Value) -> WriteResult {
        if self.world.refuses_ledger {
            return WriteResult::Refused(Note::new(Reason::RequestRefused, "refused"));
        }
        self.world.writes += 1;
        self.world.ledger = fields.clone();
        WriteResult::Stored
    }

    fn write_entry(&mut self, write: &EntryWrite) -> WriteResult {
        if !(self.gets_through)(write) {
            return WriteResult::NoAnswer(Note::new(Reason::RequestFailed, "lost"));
        }
        self.world.send(write);
        WriteResult::Stored
    }
}

//! For unit tests: a source named `team`, and its objects as a cluster would hold them.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{
    Kept, LOCAL_SERVER, Observed, Projects, Put, Settings, SourceFields, Step, StoredSource, Task, Trial, decode,
    field_paths,
};
use crate::model::{Crd, Document, Note, Report};

pub fn settings() -> Settings {
    Settings {
        argocd_namespace: "argocd".into(),
        protected: ["argocd", "operator", "kube-system"].map(String::from).into(),
        local: vec![LOCAL_SERVER.into()],
        application_sets: false,
    }
}

/// With `fields` set in its spec.
pub fn source_json(fields: Value) -> Value {
    let mut spec = json!({
        "sourceNamespace": "cf-team",
        "source": {"repoURL": "https://git.example/team.git"},
        "destinations": [{"server": LOCAL_SERVER, "namespace": "team-*"}],
    });
    spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({"metadata": {"namespace": "argocd", "name": "team"}, "spec": spec})
}

pub fn source(fields: Value) -> StoredSource {
    StoredSource::from_json(source_json(fields))
}

pub fn role(name: &str) -> Value {
    let policy = format!("p, proj:team:{name}, applications, sync, team/*, allow");
    json!({"name": name, "groups": ["developers"], "policies": [policy]})
}

pub fn window(kind: &str) -> Value {
    json!({"kind": kind, "schedule": "0 22 * * *", "duration": "8h", "applications": ["*"]})
}

pub fn integrity(url: &str) -> Value {
    json!({"git": {"policies": [{"repos": [{"url": url}], "gpg": {"mode": "head", "keys": ["4AEE18F83AFDEB23"]}}]}})
}

/// The stored JSON, which is null for an object that does not exist.
pub struct Objects {
    pub settings: Settings,
    pub projects: Projects<Value>,
    pub application: Value,
    pub others: Vec<Value>,
    pub status: SourceFields,
    /// The fields that Argo CD's CRDs lack, such as `clusterResourceWhitelist.name`.
    pub lacking: Vec<&'static str>,
    pub writes: usize,
    pub dry_runs: usize,
}

impl Objects {
    pub fn none() -> Self {
        Self {
            settings: settings(),
            projects: Default::default(),
            application: Value::Null,
            others: Vec::new(),
            status: SourceFields::default(),
            lacking: Vec::new(),
            writes: 0,
            dry_runs: 0,
        }
    }

    /// Once a source with `fields` is Ready.
    pub fn of(fields: Value) -> Self {
        let mut objects = Self::none();
        objects.reconcile(fields).unwrap();
        Self { writes: 0, dry_runs: 0, ..objects }
    }

    pub fn team(&self) -> &Value {
        &self.projects.team["spec"]
    }

    pub fn denied_kinds(&self) -> Vec<String> {
        let entries = self.team()["namespaceResourceBlacklist"].as_array().unwrap();
        entries.iter().map(|entry| entry["kind"].as_str().unwrap().into()).collect()
    }

    pub fn add_application(&mut self, namespace: &str, name: &str, project: &str, status: Value) {
        let metadata = json!({"namespace": namespace, "name": name});
        self.others.push(json!({"metadata": metadata, "spec": {"project": project}, "status": status}));
    }

    pub fn observed(&self) -> Observed<'_> {
        let text = |object: &Value| object.is_object().then(|| object.to_string());
        let application = |object: &Value| Some(Rc::new(decode::application("argocd", &text(object)?).unwrap()));
        Observed {
            settings: &self.settings,
            crd: Crd { uid: "uid".into(), ..Crd::default() },
            name: "team",
            projects: self.projects.map(|it| Some(Rc::new(decode::project(&text(it)?).unwrap()))),
            application: application(&self.application),
            users: self.others.iter().filter_map(application).collect(),
        }
    }

    /// What `object` is after `put`.
    pub fn written(&self, object: &Value, put: &Put) -> Value {
        let mut document: Document = serde_json::from_str(&object.to_string()).unwrap_or_default();
        put.apply_to(&mut document).unwrap();
        let mut stored = json!(document);
        stored["metadata"]["namespace"] = "argocd".into();
        field_paths::take(&mut stored["spec"], &mut |shape, _| self.lacking.contains(&shape.join(".").as_str()));
        stored
    }

    pub fn write_projects(&mut self, puts: Projects<Option<Put>>) {
        let written =
            |object: &Value, put: &Option<Put>| put.as_ref().map_or(object.clone(), |put| self.written(object, put));
        self.projects = Projects {
            team: written(&self.projects.team, &puts.team),
            restricted: written(&self.projects.restricted, &puts.restricted),
        };
        self.writes += puts.iter().flatten().count();
    }

    /// Takes the steps for an accepted source with `fields`. Fails if its objects are left as they are.
    pub fn reconcile(&mut self, fields: Value) -> Result<Report<SourceFields>, Note> {
        let mut source = source(fields);
        source.body.status.fields = self.status.clone();
        let mut task = Task::new(&source, source.spec(), source.spec()?.suspends(), true);
        loop {
            match task.next_step(&self.observed()) {
                Step::SetWindows(windows) => self.write_projects(windows),
                Step::TryProject(put) => {
                    self.dry_runs += 1;
                    task.trial = Trial::Kept(Kept::of(self.written(&self.projects.team, &put)["spec"].take()).into());
                }
                Step::PrepareNamespace(_) => task.namespace = Some(Ok(())),
                Step::Write { plan, .. } => {
                    self.write_projects(plan.projects);
                    if let Some(put) = plan.application {
                        self.application = self.written(&self.application, &put);
                        self.writes += 1;
                    }
                    task.is_written = true;
                }
                Step::Report(report) if !task.is_written => return Err(report.outcome.note().clone()),
                Step::Report(report) => {
                    self.status = report.fields.clone();
                    return Ok(*report);
                }
            }
        }
    }
}

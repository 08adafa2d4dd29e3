//! Where each team can deploy, and what: its Argo CD objects before and after, side by side.

mod argo_cd;
mod settle;
mod stopped;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use serde_json::json;

use super::fields::{Fields, ObjectChange, differences, fields_of};
use super::rights::Team;
use super::{Comparison, Finding, Report};
use crate::model::{Crd, Document, Meta, Object, Reason, UID_LABEL};
use crate::plugin::identity::{UNKNOWN_CRD, most_common};
use crate::plugin::settings::GIT_SOURCES as GATE;
use crate::plugin::{Id, Kind, Manifest};
use crate::sources::{
    Application, Block, LIMITS, Presence, Project, Settings, StoredSource, decode, marks, namespaces_with_pods,
    warnings,
};
use argo_cd::ArgoCd;
use settle::{Controller, Source, Sources};

const ARGO_CD_KINDS: [Kind; 2] = [Kind::Project, Kind::Application];

/// Gives the teams before and after.
pub fn compare(comparison: &Comparison, report: &mut Report) -> Result<[Vec<Team>; 2], String> {
    let Comparison { before, after, crds, .. } = comparison;
    if !report.is_on(comparison, GATE, Kind::Source) {
        return Ok(Default::default());
    }
    let settings = [before, after].map(|side| side.settings.git_sources());
    let mut given = ArgoCd::new(&settings[0].argocd_namespace);
    let mut objects = ARGO_CD_KINDS.into_iter().flat_map(|kind| before.objects.of(kind));
    objects.try_for_each(|(id, manifest)| given.insert(id, manifest.clone()))?;
    if comparison.untouched.contains(&GATE) {
        return Ok(settings.map(|settings| teams(&given, &settings, &[])));
    }
    let likely_uid = most_common(given.outputs().filter_map(|output| output.label(UID_LABEL))).unwrap_or(UNKNOWN_CRD);
    let crd = crds.read.get(&Kind::Source).cloned().unwrap_or(Crd { uid: likely_uid.into(), ..Crd::default() });
    let has_argo_cd = !ARGO_CD_KINDS.iter().any(|kind| crds.missing.contains(kind));

    let old =
        before.objects.of(Kind::Source).map(|(id, manifest)| Ok((id.clone(), read(id, manifest, |_| {})?.into())));
    let old: Sources = old.collect::<Result<_, String>>()?;
    let mut baseline = given.clone();
    let controller =
        Controller { settings: &settings[0], crd: &crd, has_argo_cd, sources: &within_limits(&old, &settings[0]) };
    let mut known = if before.settings.is_on(GATE) { controller.settle(&mut baseline)? } else { Vec::new() };
    let present = if comparison.is_live() { given } else { baseline };

    let new = within_limits(&edited(comparison, &old)?, &settings[1]);
    let mut next = present.seen_from(&settings[1].argocd_namespace)?;
    apply_others(comparison, &mut next)?;
    let mut findings = Controller { settings: &settings[1], sources: &new, ..controller }.settle(&mut next)?;

    // The operator in a cluster may be older than this plugin, so there Argo CD's word counts for what is known.
    let is_stopped_now = |app: &Application| !comparison.is_live() || app.summary.failure.is_some();
    known.extend(stopped::findings(&settings[0], &present, is_stopped_now)?);
    findings.extend(stopped::findings(&settings[1], &next, |_| true)?);

    report.sources = changes(&present.seen_from(&next.home)?, &next, &new);
    let teams = [teams(&present, &settings[0], &known), teams(&next, &settings[1], &findings)];
    report.add_findings(comparison, &known, findings);
    if after.settings.origin.is_none() && !new.is_empty() {
        report.notices.push(format!("with no Deployment to say so, Argo CD's namespace is taken to be {}", next.home));
    }
    Ok(teams)
}

fn teams(argo_cd: &ArgoCd, settings: &Settings, findings: &[Finding]) -> Vec<Team> {
    let escapes = findings.iter().rev().filter(|finding| finding.reason == Reason::EscapeAllowed.as_str());
    let escapes: HashMap<_, _> = escapes.map(|finding| (&finding.name, &finding.message)).collect();
    let of_teams = argo_cd.projects.iter().filter(|(name, project)| marks::owner(&project.meta) == Some(name));
    let team = |(name, project): (&String, &Rc<Object<Project>>)| Team {
        name: name.clone(),
        namespaces: namespaces_with_pods(settings, &project.body.spec),
        escape: escapes.get(name).copied().cloned(),
    };
    of_teams.map(team).collect()
}

/// As the controller's cache would hold them. Those in another namespace than Argo CD's take no room there.
fn within_limits(sources: &Sources, settings: &Settings) -> Sources {
    let at_home = sources.iter().filter(|(id, _)| id.namespace == settings.argocd_namespace);
    let mut limited = sources.clone();
    for stored in LIMITS.apply(at_home.map(|(_, source)| source.stored.clone())) {
        let id = Id::new(Kind::Source, &stored.meta.namespace, &stored.meta.name);
        limited.entry(id).and_modify(|source| Rc::make_mut(source).stored = stored);
    }
    limited
}

fn read(id: &Id, manifest: &Manifest, stamp: impl FnOnce(&mut Meta)) -> Result<Source, String> {
    let mut stored = manifest.decode(id, StoredSource::decode)?;
    stamp(&mut stored.meta);
    let object: Document = manifest.decode(id, |json| serde_json::from_str(json))?;
    Ok(Source {
        stored: stored.into(),
        suspends: decode::suspends(&manifest.json),
        unknown_fields: warnings::unknown_fields(object.get(&["spec"]).unwrap_or_default()),
        previous: None,
    })
}

fn edited(comparison: &Comparison, old: &Sources) -> Result<Sources, String> {
    let mut sources = old.clone();
    for edit in comparison.edits(Kind::Source) {
        let previous = sources.remove(edit.id).filter(|_| comparison.after.settings.has_webhook());
        if let Some(manifest) = edit.after {
            let source = Source { previous, ..read(edit.id, manifest, |meta| edit.stamp(meta))? };
            sources.insert(edit.id.clone(), source.into());
        }
    }
    Ok(sources)
}

/// Projects and Applications among the files. The controller would undo an edit of its own.
fn apply_others(comparison: &Comparison, argo_cd: &mut ArgoCd) -> Result<(), String> {
    for edit in ARGO_CD_KINDS.into_iter().flat_map(|kind| comparison.edits(kind)) {
        match edit.after {
            _ if argo_cd.is_ours(edit.id) => {}
            Some(manifest) => argo_cd.insert(edit.id, Arc::new(manifest.clone()))?,
            None => argo_cd.remove(edit.id),
        }
    }
    Ok(())
}

fn changes(before: &ArgoCd, after: &ArgoCd, sources: &Sources) -> Vec<ObjectChange> {
    let names: BTreeSet<_> = before.outputs().chain(after.outputs()).filter_map(marks::owner).collect();
    let change = |name: &str| {
        let outputs = [(Kind::Project, name), (Kind::Project, &marks::restricted(name)), (Kind::Application, name)];
        let ids = outputs.map(|(kind, name)| after.id(kind, name));
        let is_untouched = |id| before.texts.get(id).map(|it| &it.json) == after.texts.get(id).map(|it| &it.json);
        if ids.iter().all(is_untouched) {
            return None;
        }
        let is_adopted = ids.iter().any(|id| before.texts.contains_key(id) && !before.is_ours(id) && after.is_ours(id));
        let [old, new] = [before, after].map(|argo_cd| team(argo_cd, name));
        let action = match sources.get(&after.id(Kind::Source, name)) {
            None => "remove",
            Some(_) if is_adopted => "adopt",
            Some(_) if old.is_empty() => "add",
            Some(_) => "update",
        };
        let fields = differences(Some(&old), Some(&new));
        (is_adopted || !fields.is_empty()).then(|| ObjectChange { action, name: name.into(), fields })
    };
    names.into_iter().filter_map(change).collect()
}

/// What the team's project allows, and what its Application syncs, under the names that a source gives them.
fn team(argo_cd: &ArgoCd, name: &str) -> Fields {
    let mut fields = Fields::new();
    let text = argo_cd.texts.get(&argo_cd.id(Kind::Project, name));
    // The cache keeps little of a project that is not ours.
    if let Some(whole) = text.and_then(|manifest| Object::<Project>::decode(&manifest.json).ok()) {
        fields = fields_of(json!(whole.body.spec));
        fields.retain(|name, list| name == "namespaceResourceWhitelist" || *list != json!([]));
    }
    if let Some(project) = argo_cd.projects.get(name) {
        let set = fields_of(project.body.fields.to_map().into());
        fields.extend(set.into_iter().map(|(name, value)| (format!("project.{name}"), value)));
        if marks::allows_delete_hooks(&project.meta) {
            fields.insert("allowDeleteHooks".into(), true.into());
        }
        if project.body.presence(Block::Suspended) == Presence::InForce {
            fields.insert("suspend".into(), true.into());
        } else if let Some(block) = project.body.blocked_by() {
            fields.insert("stoppedFor".into(), json!(block));
        }
    }
    if let Some(restricted) = argo_cd.projects.get(&marks::restricted(name)) {
        let kinds = restricted.body.spec.namespace_resource_whitelist.iter().flatten();
        fields.insert("repositoryMayHold".into(), kinds.map(|entry| entry.kind.as_str()).collect());
    }
    let application = argo_cd.applications.get(&argo_cd.id(Kind::Application, name));
    if let Some(spec) = application.and_then(|it| it.body.details.as_ref()).map(|details| &details.spec) {
        for (name, passed) in [("source", &spec.source), ("syncPolicy", &spec.sync_policy)] {
            let set = fields_of(passed.meaning.to_value());
            fields.extend(set.into_iter().map(|(field, value)| (format!("{name}.{field}"), value)));
        }
    }
    fields
}

//! How much of each object the caches keep. Of other people's, that is next to nothing.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::application_status::ApplicationStatus;
use super::argo::{ProjectSpec, runs_delete_hooks};
use super::project_fields::{Meanings, WINDOWS};
use super::{Application, Block, Project, StoredSource, marks, repositories};
use crate::model::{Custom, DecodeError, Document, Meta, Note, Object, RawMeta, clip, skimmed};

/// Longer than any name, so that a clipped one names no project.
const LONGEST_PROJECT: usize = 260;

/// A source in any other namespace is refused unread.
pub fn source(argocd_namespace: &str, json: &str) -> Result<StoredSource, DecodeError> {
    let mut source = StoredSource::decode(json)?;
    if source.meta.namespace != argocd_namespace {
        source.body = Custom::refused(Note::undecodable("it is not read"), source.body.status);
    }
    Ok(source)
}

/// Reads only `spec.suspend`, which counts even when the rest of the spec cannot be read.
pub fn suspends(json: &str) -> bool {
    #[derive(Deserialize)]
    struct Source {
        spec: Spec,
    }
    #[derive(Deserialize)]
    struct Spec {
        suspend: bool,
    }
    serde_json::from_str::<Source>(json).is_ok_and(|source| source.spec.suspend)
}

/// Of a project that is not ours, only where its team lives and deploys.
pub fn project(json: &str) -> Result<Object<Project>, DecodeError> {
    let mut project = Object::<Project>::decode(json)?;
    if marks::owner(&project.meta).is_none() {
        let ProjectSpec { source_namespaces, destinations, .. } = project.body.spec;
        project.body.spec = ProjectSpec { source_namespaces, destinations, ..ProjectSpec::default() };
        return Ok(project);
    }
    let spec: Document = serde_json::from_str::<Document>(json)?.get(&["spec"]).unwrap_or_default();
    let ours = marks::project_fields(&project.meta).unwrap_or_default();
    let read = |name: &str| ours.iter().any(|field| field == name).then(|| spec.get(&[name]).unwrap_or_default());
    project.body.fields = Meanings::of(read);
    let windows: Vec<Value> = spec.get(&[WINDOWS]).unwrap_or_default();
    project.body.blocks = Block::ALL.map(|block| block.presence(&windows));
    Ok(project)
}

pub fn application(argocd_namespace: &str, json: &str) -> Result<Object<Application>, DecodeError> {
    let Outline { metadata, spec, operation, status } = Outline::of(json)?;
    let has_delete_hooks = metadata.all_finalizers()?.iter().any(|finalizer| runs_delete_hooks(finalizer));
    // Labels say whose it is, or whether it could be adopted.
    let mut meta = metadata.into_labelled()?;
    let mut body = Application {
        project: clip(&spec.project, LONGEST_PROJECT).into(),
        has_delete_hooks,
        ..Application::default()
    };
    let is_beside_ours = meta.namespace == argocd_namespace;
    let is_left_behind = marks::owner(&meta).is_some_and(|source| marks::restricted(source) == spec.project);
    body.is_grouped_by_project = is_beside_ours || is_left_behind;
    if is_beside_ours && marks::owner(&meta).is_some() {
        meta = Meta::of(json)?;
        body.details = Some(serde_json::from_str(json)?);
    } else if !body.is_grouped_by_project {
        body.summary = status.summary();
        body.syncing_from = operation.map(|_| repositories::of(json)).unwrap_or_default();
        meta = meta.into_bare();
    }
    Ok(Object { meta, body })
}

/// A source reads the groups of its own namespaces, so a stranger's Application is no change to it.
pub fn group(app: &Object<Application>) -> &str {
    if app.body.is_grouped_by_project { &app.body.project } else { &app.meta.namespace }
}

/// Skipping a stranger's Helm values and annotations is most of what it costs us, so that is done only once.
#[derive(Default, Deserialize)]
struct Outline<'a> {
    #[serde(borrow)]
    metadata: RawMeta<'a>,
    #[serde(default)]
    spec: SpecOutline,
    operation: Option<IgnoredAny>,
    #[serde(default, deserialize_with = "skimmed")]
    status: ApplicationStatus,
}

impl<'a> Outline<'a> {
    /// A spec that is no object must not fail the whole list.
    fn of(json: &'a str) -> Result<Self, DecodeError> {
        serde_json::from_str(json).or_else(|_| Ok(Self { metadata: RawMeta::of(json)?, ..Self::default() }))
    }
}

#[derive(Default, Deserialize)]
struct SpecOutline {
    #[serde(default, deserialize_with = "skimmed")]
    project: String,
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;
    use serde_json::json;

    fn with_health(namespace: &str, name: &str, health: &str) -> Application {
        let metadata =
            json!({"namespace": namespace, "name": name, "labels": marks::labels("team", &Default::default())});
        let object = json!({"metadata": metadata, "spec": {"project": "p"}, "status": {"health": {"status": health}}});
        application("argocd", &object.to_string()).unwrap().body
    }

    #[rstest]
    #[case::ours("argocd", "team", true)]
    #[case::a_copy_under_another_name("argocd", "copy", false)]
    fn in_argo_cds_namespace_only_the_health_of_our_own_application_is_a_change(
        #[case] namespace: &str,
        #[case] name: &str,
        #[case] is_change: bool,
    ) {
        let healthy = with_health(namespace, name, "Healthy");
        assert_eq!(&*healthy.project, "p");
        assert_eq!(healthy != with_health(namespace, name, "Degraded"), is_change);
    }

    #[test]
    fn a_stranger_who_names_a_teams_project_is_not_in_its_group() {
        let object = json!({"metadata": {"namespace": "other", "name": "a"}, "spec": {"project": "team"}});
        assert_eq!(group(&application("argocd", &object.to_string()).unwrap()), "other");
    }

    #[test]
    fn times_and_revisions_in_a_teams_application_are_no_change() {
        let at = |time: &str| {
            let conditions = [json!({"type": "SyncError", "message": "m", "lastTransitionTime": time})];
            let status = json!({"reconciledAt": time, "sync": {"revision": time}, "conditions": conditions});
            let object = json!({"metadata": {"namespace": "cf-team", "name": "a"}, "status": status});
            application("argocd", &object.to_string()).unwrap().body
        };
        assert_eq!(at("1").summary.failure.as_deref(), Some("m"));
        assert_eq!(at("1"), at("2"));
    }

    #[test]
    fn suspend_is_read_from_a_spec_that_cannot_be() {
        let json = json!({"metadata": {"namespace": "argocd"}, "spec": {"suspend": true, "destinations": 1}});
        assert!(source("argocd", &json.to_string()).unwrap().spec().is_err());
        assert!(suspends(&json.to_string()));
        assert!(!suspends(r#"{"spec": {"destinations": 1}}"#));
    }

    #[rstest]
    fn an_application_of_any_shape_is_read(#[values(json!({"project": 5}), json!("odd"), json!(null))] spec: Value) {
        let object = json!({"metadata": {"name": "a"}, "spec": spec, "status": "odd"});
        let read = application("argocd", &object.to_string()).unwrap();
        assert_eq!((read.meta.name.as_str(), read.body), ("a", Application::default()));
    }
}

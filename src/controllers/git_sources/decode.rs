//! How much of each object the caches keep. Of other people's, that is next to nothing.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::api::StoredSource;
use super::argo::{Application, Project, ProjectSpec};
use super::marks;
use crate::runtime::cache::{Meta, Object};
use crate::runtime::client::Error;
use crate::runtime::json::{Lenient, skimmed};
use crate::runtime::names::clip;

/// Longer than any name, so that a clipped one names no project.
const LONGEST_PROJECT: usize = 260;

/// A source in any other namespace is refused unread.
pub fn source(argocd_namespace: &str, json: &str) -> Result<StoredSource, Error> {
    let mut source = StoredSource::decode(json)?;
    if source.meta.namespace != argocd_namespace {
        source.body.spec = Lenient::default();
    }
    Ok(source)
}

/// Of a project that is not ours, only where its team lives and deploys.
pub fn project(json: &str) -> Result<Object<Project>, Error> {
    let mut project = Object::<Project>::decode(json)?;
    if marks::owner(&project.meta).is_none() {
        let ProjectSpec { source_namespaces, destinations, .. } = project.body.spec;
        project.body.spec = ProjectSpec { source_namespaces, destinations, ..ProjectSpec::default() };
    }
    Ok(project)
}

pub fn application(argocd_namespace: &str, json: &str) -> Result<Object<Application>, Error> {
    let mut meta = Meta::of(json)?;
    let is_beside_ours = meta.namespace == argocd_namespace;
    let mut details = None;
    if is_beside_ours && marks::owner(&meta).is_some() {
        details = Some(serde_json::from_str(json)?);
    } else {
        // Labels say whether it could be adopted.
        let labels = if is_beside_ours { std::mem::take(&mut meta.labels) } else { Box::default() };
        meta = Meta { labels, ..meta.into_bare() };
    }
    let Outline { spec, status } = serde_json::from_str(json)?;
    let project = clip(&spec.project, LONGEST_PROJECT).into();
    Ok(Object { meta, body: Application { project, picked_up: status.says_anything(), details } })
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline<'a> {
    #[serde(borrow, deserialize_with = "skimmed")]
    spec: SpecOutline<'a>,
    #[serde(deserialize_with = "skimmed")]
    status: StatusOutline,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SpecOutline<'a> {
    #[serde(borrow)]
    project: Cow<'a, str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StatusOutline {
    sync: StateOutline,
    health: StateOutline,
    conditions: Vec<IgnoredAny>,
    operation_state: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct StateOutline {
    status: Option<IgnoredAny>,
}

impl StatusOutline {
    fn says_anything(&self) -> bool {
        self.sync.status.is_some()
            || self.health.status.is_some()
            || !self.conditions.is_empty()
            || self.operation_state.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;
    use serde_json::json;

    fn with_health(namespace: &str, name: &str, health: &str) -> Application {
        let metadata = json!({"namespace": namespace, "name": name, "labels": marks::labels("team", "uid")});
        let object = json!({"metadata": metadata, "spec": {"project": "p"}, "status": {"health": {"status": health}}});
        application("argocd", &object.to_string()).unwrap().body
    }

    #[rstest]
    #[case::ours("argocd", "team", true)]
    #[case::a_copy_under_another_name("argocd", "copy", false)]
    #[case::a_copy_in_another_namespace("elsewhere", "team", false)]
    fn only_the_health_of_our_own_application_is_a_change(
        #[case] namespace: &str,
        #[case] name: &str,
        #[case] is_change: bool,
    ) {
        let healthy = with_health(namespace, name, "Healthy");
        assert_eq!((&*healthy.project, healthy.picked_up), ("p", true));
        assert_eq!(healthy != with_health(namespace, name, "Degraded"), is_change);
    }

    #[test]
    fn an_application_of_any_shape_is_read() {
        let object = json!({"metadata": {"name": "a"}, "spec": {"project": 5}, "status": "odd"});
        assert_eq!(application("argocd", &object.to_string()).unwrap().body, Application::default());
    }
}

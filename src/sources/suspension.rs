//! The deny windows that are acted on apart from the rest of a source, so that nothing else can hold them up.

use super::{Block, Observed, Presence, Projects, Put, SourceSpec, StoredSource, marks, rules};
use crate::model::{Note, Reason};

impl Observed<'_> {
    /// For each of [`Observed::projects`], the write that changes only our windows, if one is needed. The projects of a
    /// refused source stay as they are, which must not keep a protected namespace open to the team.
    pub fn windows(&self, suspends: bool, is_refused: bool) -> Projects<Option<Put>> {
        let mut blocks = vec![(Block::Suspended, suspends)];
        if is_refused {
            blocks.push((Block::ProtectedNamespace, self.reached_protected().is_some()));
        }
        self.projects.map(|project| {
            let project = project.as_ref().filter(|project| marks::owner(&project.meta) == Some(self.name))?;
            let is_current =
                blocks.iter().all(|(block, is_on)| project.body.presence(*block) == Presence::wanted(*is_on));
            (!is_current).then(|| Put { name: project.meta.name.clone(), blocks: blocks.clone(), ..Put::default() })
        })
    }

    /// A protected namespace that our stored projects let the team deploy to.
    fn reached_protected(&self) -> Option<&String> {
        let destinations = self.own_projects().map(|project| &project.body.spec.destinations);
        let mut patterns = destinations.flat_map(|destinations| rules::local_patterns(self.settings, destinations));
        patterns.find_map(|pattern| rules::protected_match(self.settings, pattern))
    }

    /// For a refused source, whose team would otherwise sync as before.
    pub fn stopped_for_protection(&self) -> Option<Note> {
        let message = format!(
            "all syncs of the team are stopped until the source is accepted, since its projects still reach the \
             protected namespace {:?}",
            self.reached_protected()?
        );
        Some(Note::new(Reason::ProtectedNamespace, message))
    }

    pub fn is_suspended(&self) -> bool {
        let mut projects = self.own_projects().peekable();
        projects.peek().is_some() && projects.all(|it| it.body.presence(Block::Suspended) == Presence::InForce)
    }

    /// For a suspended source whose team may still sync through a project that we must not touch.
    pub fn unsuspendable(&self) -> Option<Note> {
        let foreign = self.projects.iter().flatten().find(|it| marks::owner(&it.meta) != Some(self.name))?;
        let message = format!(
            "spec.suspend does not stop the AppProject {:?}, which is not this source's: add a deny window by hand",
            foreign.meta.name
        );
        Some(Note::new(Reason::NotSuspended, message))
    }
}

/// Whether an edit suspends the source, or changes nothing but `suspend`. Admission lets those through even if
/// the source is refused. `stored` is from the cache, which may not have the source yet.
pub fn is_switch(edited: &StoredSource, suspends: bool, stored: Option<&StoredSource>) -> bool {
    let is_new = edited.meta.resource_version.is_empty();
    let was_suspended = stored.is_some_and(|stored| stored.spec().is_ok_and(SourceSpec::suspends));
    let rest = |source: &StoredSource| source.spec().map(|spec| SourceSpec { suspend: None, ..spec.clone() });
    !is_new && ((suspends && !was_suspended) || stored.is_some_and(|stored| rest(stored) == rest(edited)))
}

pub fn admitted_despite(refusal: &Note) -> Note {
    Note::new(refusal.reason, format!("only spec.suspend takes effect, since the rest is refused: {}", refusal.message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::fixtures::{Objects, source, window};
    use rstest::rstest;
    use serde_json::{Value, json};

    fn switch(objects: &mut Objects, is_on: bool) {
        objects.write_projects(objects.observed().windows(is_on, false));
    }

    #[test]
    fn suspending_adds_one_window_to_both_projects_and_resuming_removes_only_that() {
        let of_a_later_release = json!({"kind": "deny", "applications": ["gitops-runtime.io/v2/suspended"]});
        let mut objects = Objects::of(json!({}));
        objects.projects.team["spec"]["syncWindows"] = json!([window("allow"), of_a_later_release]);
        let before = objects.projects.clone();
        switch(&mut objects, true);
        switch(&mut objects, true);
        assert!(objects.observed().is_suspended() && objects.writes == 2);
        assert_eq!(objects.team()["syncWindows"][2], Block::Suspended.window());
        assert_eq!(objects.projects.restricted["spec"]["syncWindows"], json!([Block::Suspended.window()]));
        switch(&mut objects, false);
        assert_eq!(objects.projects, before);
    }

    #[test]
    fn the_window_is_there_from_the_first_write_and_stays_while_the_sources_windows_come_and_go() {
        let mut objects = Objects::of(json!({"suspend": true}));
        assert_eq!(objects.status.suspended, Some(true));
        objects.reconcile(json!({"suspend": true, "project": {"syncWindows": [window("allow")]}})).unwrap();
        assert_eq!(objects.team()["syncWindows"], json!([window("allow"), Block::Suspended.window()]));
        objects.reconcile(json!({"suspend": true})).unwrap();
        assert_eq!(objects.team()["syncWindows"], json!([Block::Suspended.window()]));
        objects.reconcile(json!({"suspend": false})).unwrap();
        assert_eq!((objects.team().get("syncWindows"), objects.status.suspended), (None, None));
    }

    #[rstest]
    #[case("manualSync", json!(true), false)]
    #[case("kind", json!("allow"), false)]
    #[case("schedule", json!("0 0 1 1 *"), false)]
    #[case("duration", json!("1s"), false)]
    #[case("applications", json!(["gitops-runtime.io/v1/suspended"]), false)]
    #[case("timeZone", json!("UTC"), true)]
    fn a_window_that_someone_weakened_is_put_back(#[case] field: &str, #[case] edit: Value, #[case] holds: bool) {
        let mut objects = Objects::of(json!({"suspend": true}));
        objects.projects.team["spec"]["syncWindows"][0][field] = edit;
        assert_eq!(objects.observed().is_suspended(), holds);
        switch(&mut objects, true);
        assert_eq!((objects.observed().is_suspended(), objects.writes), (true, usize::from(!holds)));
    }

    #[rstest]
    fn a_refused_source_that_reaches_a_newly_protected_namespace_is_stopped(
        #[values("team-web", "cf-team")] namespace: &str,
    ) {
        let mut objects = Objects::of(json!({}));
        assert!(objects.observed().windows(false, true).iter().all(Option::is_none));
        objects.settings.protected.push(namespace.into());
        objects.write_projects(objects.observed().windows(false, true));
        let stopped = json!([Block::ProtectedNamespace.window()]);
        assert_eq!(
            Vec::from_iter(objects.projects.iter().map(|project| &project["spec"]["syncWindows"])),
            [&stopped; 2]
        );
        assert!(objects.observed().stopped_for_protection().unwrap().message.contains(namespace));
        let elsewhere = json!({"sourceNamespace": "cf-moved", "destinations": [{"name": "remote", "namespace": "a"}]});
        objects.reconcile(elsewhere).unwrap();
        assert_eq!(objects.team().get("syncWindows"), None);
    }

    #[test]
    fn a_project_that_is_not_ours_gets_no_window_and_a_warning() {
        let mut objects = Objects::none();
        objects.projects.team = json!({"metadata": {"name": "team"}});
        switch(&mut objects, true);
        assert!(objects.writes == 0 && !objects.observed().is_suspended());
        assert_eq!(objects.observed().unsuspendable().unwrap().reason, Reason::NotSuspended);
    }

    #[rstest]
    #[case::suspending(Some(json!({})), json!({"suspend": true, "sourceRepos": []}), true)]
    #[case::suspending_before_the_cache_has_it(None, json!({"suspend": true}), true)]
    #[case::only_resuming(Some(json!({"suspend": true})), json!({}), true)]
    #[case::resuming_with_an_edit(Some(json!({"suspend": true})), json!({"sourceRepos": []}), false)]
    #[case::an_edit_meanwhile(Some(json!({"suspend": true})), json!({"suspend": true, "sourceRepos": []}), false)]
    fn admission_lets_a_switch_through(#[case] stored: Option<Value>, #[case] edit: Value, #[case] expected: bool) {
        let stored = stored.map(source);
        let mut edited = source(edit);
        let suspends = edited.spec().unwrap().suspends();
        assert!(!is_switch(&edited, suspends, stored.as_ref()), "a new source is no switch");
        edited.meta.resource_version = "1".into();
        assert_eq!(is_switch(&edited, suspends, stored.as_ref()), expected);
    }
}

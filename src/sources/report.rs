//! For one source: what its status says.

use super::alteration::Alteration;
use super::argo::ApplicationDetails;
use super::plan::Wanted;
use super::{Application, Observed, SourceFields, SourceSpec, marks, rules, tally, warnings};
use crate::model::{Note, Object, Outcome, Reason, Report, clip};

const IGNORED: &str = "Argo CD has not picked up any Application in";

pub fn waiting_for_argo_cd() -> Outcome {
    Outcome::Waiting(Note::new(Reason::WaitingForArgoCD, "Argo CD's Application and AppProject CRDs are not installed"))
}

/// `fields`, but saying what `stored` says of the team's Applications.
pub fn with_stored_team(fields: &SourceFields, stored: &SourceFields) -> SourceFields {
    let is_of_team = |error: &Option<String>| error.as_ref().is_none_or(|error| error.starts_with(IGNORED));
    let error = if is_of_team(&fields.argo_error) && is_of_team(&stored.argo_error) { stored } else { fields };
    SourceFields { applications: stored.applications.clone(), argo_error: error.argo_error.clone(), ..fields.clone() }
}

impl Observed<'_> {
    /// The status once `wanted` is written. Each object that was written must be the server's own reply,
    /// since only that shows what the server changed. Anything later may be someone's edit.
    pub fn report(&self, spec: &SourceSpec, wanted: &Wanted) -> Report<SourceFields> {
        let mut warnings = warnings::of(self.settings, spec);
        warnings.extend(wanted.warning.clone());
        warnings.extend(self.left_behind_warning());
        let (altered, digests): (Vec<_>, Vec<_>) = self.altered_projects(wanted).unzip();
        warnings.extend(altered);
        let (pruned, pruned_digest) = self.pruned_application(wanted);
        warnings.extend(pruned);
        let fields = SourceFields {
            source_namespace: Some(spec.source_namespace.clone()),
            pruned_digest,
            altered_digest: (!digests.is_empty()).then(|| digests.join(" ")),
            ..SourceFields::default()
        };
        let outcome = match &wanted.shortfall {
            Some(shortfall) => Outcome::Problem(shortfall.clone()),
            None => Outcome::Ready(Note::new(Reason::Reconciled, "both projects and the Application are written")),
        };
        Report { warnings, ..Report::new(outcome, self.with_argo_cds_state(fields)) }
    }

    /// The status of a source whose objects stay as they are, apart from `spec.suspend`.
    pub fn report_unwritten(&self, outcome: Outcome, before: &SourceFields, suspends: bool) -> Report<SourceFields> {
        let mut warnings = Vec::from_iter(self.unsuspendable().filter(|_| suspends));
        warnings.extend(self.stopped_for_protection());
        Report { warnings, ..Report::new(outcome, self.with_argo_cds_state(before.clone())) }
    }

    pub fn left_behind_warning(&self) -> Option<Note> {
        self.left_behind().map(|app| Note::new(Reason::LeftBehind, rules::left_in(&app.namespace, self.name)))
    }

    /// A warning and a digest for each.
    fn altered_projects(&self, wanted: &Wanted) -> impl Iterator<Item = (Note, String)> {
        wanted.projects.iter().zip(self.projects.iter()).filter_map(|(wanted, stored)| {
            let stored = stored.as_ref()?;
            let Alteration { fields, digest } = Alteration::of_project(wanted, stored)?;
            let message = format!(
                "a mutating policy or webhook changes {fields} of the AppProject {:?}, so the team may be allowed more or less than this source says",
                stored.meta.name
            );
            Some((Note::new(Reason::FieldsAltered, message), digest))
        })
    }

    /// A warning, and a digest if the difference would otherwise be written again.
    fn pruned_application(&self, wanted: &Wanted) -> (Option<Note>, Option<String>) {
        let Some(stored) = self.details() else { return (None, None) };
        let alteration = Alteration::of_application(&wanted.application, &stored.spec);
        let altered = alteration.as_ref().map(|Alteration { fields, .. }| {
            let message = format!("a mutating policy or webhook changes {fields} of the Application {:?}", self.name);
            Note::new(Reason::FieldsAltered, message)
        });
        let warning = warnings::dropped_fields(&wanted.application, &stored.spec).or(altered);
        (warning, alteration.map(|alteration| alteration.digest))
    }

    /// `before` with what Argo CD's objects say now.
    pub fn with_argo_cds_state(&self, before: SourceFields) -> SourceFields {
        let namespace = before.source_namespace.as_deref();
        let status = self.details().map(|ApplicationDetails { status, .. }| status);
        let error = status.and_then(|status| status.error()).map(|error| clip(error, 2000).into());
        SourceFields {
            sync: status.and_then(|status| status.sync.status.clone()),
            health: status.and_then(|status| status.health.status.clone()),
            argo_error: error.or_else(|| self.ignored(status.and(namespace)?)),
            suspended: self.is_suspended().then_some(true),
            applications: namespace.and_then(|namespace| tally::count(self.team_applications(namespace))),
            ..before
        }
    }

    /// Argo CD says nothing at all about Applications in a namespace that it does not serve.
    fn ignored(&self, namespace: &str) -> Option<String> {
        let mut apps = self.users_in(self.name, namespace).peekable();
        (apps.peek().is_some() && apps.all(|app| !app.body.summary.picked_up))
            .then(|| format!("{IGNORED} {namespace:?}: check that its --application-namespaces includes it"))
    }

    /// All in the source namespace, since naming the wrong project is a failure to show. In a former
    /// source namespace, only those that still use the project.
    fn team_applications(&self, namespace: &str) -> impl Iterator<Item = &Object<Application>> {
        let held: Vec<_> = self.own_projects().flat_map(|project| marks::namespaces(&project.meta)).collect();
        self.users.iter().map(AsRef::as_ref).filter(move |app: &&Object<Application>| {
            let place = app.meta.namespace.as_str();
            place == namespace || (*app.body.project == *self.name && held.contains(&place))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::fixtures::Objects;
    use rstest::rstest;
    use serde_json::{Value, json};

    fn state(sync: &str, health: &str) -> Value {
        json!({"sync": {"status": sync}, "health": {"status": health}})
    }

    fn tally(objects: &mut Objects, fields: Value) -> Value {
        json!(objects.reconcile(fields).unwrap().fields.applications)
    }

    #[test]
    fn the_teams_applications_are_counted_and_no_others() {
        let mut objects = Objects::of(json!({}));
        assert_eq!(tally(&mut objects, json!({})), Value::Null);
        objects.add_application("cf-team", "former", "team", state("Synced", "Healthy"));
        objects.add_application("cf-team", "not-ours-now", "other", state("Synced", "Degraded"));
        objects.add_application("cf-moved", "wrong-project", "default", state("OutOfSync", "Missing"));
        objects.add_application("cf-moved", "new", "team", json!({}));
        objects.add_application("argocd", "the-admins", "team", state("Synced", "Degraded"));
        let expected = json!({
            "total": 3, "failing": 0,
            "sync": {"OutOfSync": 1, "Synced": 1, "Unknown": 1},
            "health": {"Healthy": 1, "Missing": 1, "Unknown": 1},
        });
        assert_eq!(tally(&mut objects, json!({"sourceNamespace": "cf-moved"})), expected);
    }

    #[rstest]
    #[case(json!({"conditions": [{"type": "SharedResourceWarning", "message": "w"}, {"type": "InvalidSpecError", "message": "e"}]}), json!("e"))]
    #[case(json!({"operationState": {"phase": "Failed", "message": "one failed", "syncResult": {"resources": [{}, {"status": "SyncFailed", "message": "why"}]}}}), json!("why"))]
    #[case(json!({"operationState": {"phase": "Running", "retryCount": 1, "message": "retrying"}}), json!("retrying"))]
    #[case(state("Synced", "Degraded"), json!("its health is Degraded"))]
    #[case(json!({"operationState": {"phase": "Failed"}, "sync": {"status": "Synced"}}), Value::Null)]
    #[case(state("OutOfSync", "Progressing"), Value::Null)]
    fn a_failing_application_says_why(#[case] status: Value, #[case] message: Value) {
        let mut objects = Objects::of(json!({}));
        objects.add_application("cf-team", "web", "team", status);
        assert_eq!(tally(&mut objects, json!({}))["failures"][0]["message"], message);
    }

    #[test]
    fn however_many_fail_and_however_long_their_messages_status_stays_small() {
        let mut objects = Objects::of(json!({}));
        let conditions = [json!({"type": "SyncError", "message": "é".repeat(5000)})];
        for n in 0..50 {
            objects.add_application("cf-team", &format!("app-{n:02}"), "team", json!({"conditions": conditions}));
        }
        let tally = tally(&mut objects, json!({}));
        assert_eq!((&tally["failing"], &tally["failures"][4]["name"]), (&json!(50), &json!("app-04")));
        assert!(tally.to_string().len() < 3000);
    }

    #[test]
    fn applications_that_argo_cd_ignores_are_pointed_out() {
        let mut objects = Objects::of(json!({}));
        objects.add_application("cf-team", "a", "team", json!({}));
        assert!(objects.reconcile(json!({})).unwrap().fields.argo_error.unwrap().contains("--application-namespaces"));
        objects.add_application("cf-team", "b", "team", state("Synced", "Healthy"));
        assert_eq!(objects.reconcile(json!({})).unwrap().fields.argo_error, None);
    }

    #[test]
    fn only_what_the_team_causes_can_be_held_back() {
        let mut objects = Objects::of(json!({}));
        let stored = objects.status.clone();
        objects.add_application("cf-team", "a", "team", json!({}));
        let fields = objects.reconcile(json!({})).unwrap().fields;
        assert!(fields != stored && with_stored_team(&fields, &stored) == stored);
        objects.application["status"] = json!({"conditions": [{"type": "ComparisonError", "message": "no such path"}]});
        let held = with_stored_team(&objects.reconcile(json!({"suspend": true})).unwrap().fields, &stored);
        assert_eq!((held.argo_error.as_deref(), held.suspended), (Some("no such path"), Some(true)));
    }

    #[test]
    fn a_moved_source_warns_of_what_it_left() {
        let mut objects = Objects::of(json!({}));
        objects.others.push(objects.application.clone());
        assert_eq!(objects.reconcile(json!({})).unwrap().warnings, []);
        objects.others[0]["metadata"]["namespace"] = "old".into();
        assert_eq!(objects.reconcile(json!({})).unwrap().warnings[0].reason, Reason::LeftBehind);
    }
}

//! The order of steps for a source that exists. The controller, the plugin and the tests each do the step that is
//! named, note what came of it, and ask again. For a source that is gone, [`Observed::removal`] does the same.

use std::rc::Rc;

use super::plan::{Plan, Wanted};
use super::policy_rules::PolicyRules;
use super::{Kept, Observed, Projects, Put, SourceFields, SourceSpec, StoredSource, WantedProject, report};
use crate::model::{Note, Outcome, Report};

/// One job's work on a source.
pub struct Task<'a> {
    pub source: &'a StoredSource,
    /// Its spec, or why nothing may be written for it.
    verdict: Result<&'a SourceSpec, Outcome>,
    /// `spec.suspend`, which counts even when the rest cannot be read.
    suspends: bool,
    pub trial: Trial,
    /// What [`Step::PrepareNamespace`] found: why the admission policy is not in force there, if it is not.
    pub namespace: Option<Result<(), Note>>,
    /// [`Step::Write`] is done.
    pub is_written: bool,
}

/// What came of [`Step::TryProject`].
pub enum Trial {
    NotMade,
    Kept(Rc<Kept>),
    /// There is no server to ask.
    AssumedWhole,
}

pub enum Step {
    /// Writes only deny windows, and tries both even if one fails.
    SetWindows(Projects<Option<Put>>),
    /// A dry run, to see which fields of the team's project Argo CD's CRD keeps.
    TryProject(Put),
    PrepareNamespace(SourceNamespace),
    /// `vacated` are namespaces that the project gives up, so no Application there may still use it.
    Write {
        plan: Box<Plan>,
        vacated: Vec<String>,
    },
    /// The last step.
    Report(Box<Report<SourceFields>>),
}

/// It is created if it is missing.
pub struct SourceNamespace {
    pub name: String,
    pub rules: PolicyRules,
    /// The team's project is about to be written.
    pub widens: bool,
    /// That is about to admit this namespace, so the admission policy must be seen to act there.
    pub needs_policy: bool,
}

impl<'a> Task<'a> {
    pub fn new(
        source: &'a StoredSource,
        verdict: Result<&'a SourceSpec, Note>,
        suspends: bool,
        has_argo_cd: bool,
    ) -> Self {
        let verdict = match verdict {
            Ok(_) if !has_argo_cd => Err(report::waiting_for_argo_cd()),
            verdict => verdict.map_err(Outcome::Problem),
        };
        Self { source, verdict, suspends, trial: Trial::NotMade, namespace: None, is_written: false }
    }

    /// `observed` must hold the server's replies to the writes so far.
    pub fn next_step(&self, observed: &Observed) -> Step {
        let accepted =
            self.verdict.clone().and_then(|spec| Ok((spec, observed.wanted(spec).map_err(Outcome::Problem)?)));
        // An accepted source resumes in the write that also brings any new restriction.
        if (self.suspends || accepted.is_err()) && !self.is_written {
            let windows = observed.windows(self.suspends, accepted.is_err());
            if windows.iter().any(Option::is_some) {
                return Step::SetWindows(windows);
            }
        }
        let step = accepted.and_then(|(spec, wanted)| self.provide(observed, spec, wanted).map_err(Outcome::Problem));
        step.unwrap_or_else(|outcome| {
            Step::Report(observed.report_unwritten(outcome, self.source.fields(), self.suspends).into())
        })
    }

    /// Or why the objects stay as they are.
    fn provide(&self, observed: &Observed, spec: &SourceSpec, wanted: Wanted) -> Result<Step, Note> {
        if let (Trial::NotMade, None) = (&self.trial, &self.namespace)
            && let Some(put) = observed.dry_run(&wanted)
        {
            return Ok(Step::TryProject(put));
        }
        let wanted = match &self.trial {
            Trial::Kept(kept) => observed.narrowed(wanted, kept)?,
            Trial::NotMade | Trial::AssumedWhole => wanted,
        };
        if self.is_written {
            return Ok(Step::Report(observed.report(spec, &wanted).into()));
        }
        let plan = observed.plan(&wanted, self.source.fields());
        match &self.namespace {
            None => {
                let name = spec.source_namespace.clone();
                let widens = plan.projects.team.is_some();
                let needs_policy = widens && !observed.admits(&name);
                let WantedProject { spec, blocks, allows_delete_hooks, .. } = &wanted.projects.team;
                let rules = PolicyRules::new(observed.settings, spec, *allows_delete_hooks && blocks.is_empty());
                Ok(Step::PrepareNamespace(SourceNamespace { name, rules, widens, needs_policy }))
            }
            Some(Err(gap)) => Err(gap.clone()),
            Some(Ok(())) => Ok(Step::Write { plan: plan.into(), vacated: wanted.vacated }),
        }
    }
}

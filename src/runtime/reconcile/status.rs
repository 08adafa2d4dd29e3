//! The status that all our kinds share, and the rule for when it changes.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::reason::Note;
use crate::runtime::cache::object::{Lenient, Object, or_default};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Ready(Note),
    /// Not Ready, and nothing is wrong.
    Waiting(Note),
    /// Not Ready, with a Warning Event.
    Problem(Note),
}

impl Outcome {
    pub fn note(&self) -> &Note {
        let (Self::Ready(note) | Self::Waiting(note) | Self::Problem(note)) = self;
        note
    }
}

/// What a planner says about one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Report<F> {
    pub outcome: Outcome,
    pub warnings: Vec<Note>,
    /// Conditions beside Ready.
    pub conditions: Vec<(&'static str, bool, Note)>,
    pub fields: F,
}

impl<F> Report<F> {
    pub fn new(outcome: Outcome, fields: F) -> Self {
        Self { outcome, warnings: Vec::new(), conditions: Vec::new(), fields }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status<F> {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// What is permitted, but may not do what was meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub fields: F,
}

/// What one kind adds to the shared status.
pub trait Fields: Clone + Default + PartialEq + Serialize + DeserializeOwned + 'static {}
impl<T: Clone + Default + PartialEq + Serialize + DeserializeOwned + 'static> Fields for T {}

/// The body of one of our own kinds.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(bound = "S: DeserializeOwned, F: Fields")]
pub struct Custom<S, F> {
    #[serde(default)]
    pub spec: Lenient<S>,
    #[serde(default, deserialize_with = "or_default")]
    pub status: Status<F>,
}

impl<S, F> Object<Custom<S, F>> {
    pub fn spec(&self) -> Result<&S, Note> {
        self.body.spec.0.as_ref().map_err(|cause| Note::undecodable(cause))
    }

    pub fn fields(&self) -> &F {
        &self.body.status.fields
    }
}

impl<F: Fields> Status<F> {
    pub fn is_ready(&self) -> bool {
        self.conditions.iter().any(|c| c.r#type == "Ready" && c.status == "True")
    }

    /// The status after `report`, unless that is this one. Conditions of other types stay.
    pub fn after(&self, report: &Report<F>, generation: i64, now: impl Fn() -> String) -> Option<Self> {
        let ready = ("Ready", matches!(report.outcome, Outcome::Ready(_)), report.outcome.note());
        let wanted =
            || std::iter::once(ready).chain(report.conditions.iter().map(|(kind, on, note)| (*kind, *on, note)));
        let word = |on| if on { "True" } else { "False" };
        let warnings = || report.warnings.iter().map(|note| &note.message);
        let holds = |(kind, on, note): (&str, bool, &Note)| {
            self.says(kind, note).is_some_and(|c| c.status == word(on) && c.observed_generation == Some(generation))
        };
        if self.observed_generation == Some(generation)
            && self.fields == report.fields
            && warnings().eq(&self.warnings)
            && wanted().all(holds)
        {
            return None;
        }
        let condition = |(kind, on, note): (&str, bool, &Note)| {
            let unflipped = self.conditions.iter().find(|c| c.r#type == kind && c.status == word(on));
            Condition {
                r#type: kind.into(),
                status: word(on).into(),
                reason: note.reason.as_str().into(),
                message: note.message.clone(),
                last_transition_time: unflipped.map_or_else(&now, |c| c.last_transition_time.clone()),
                observed_generation: Some(generation),
            }
        };
        let others = self.conditions.iter().filter(|c| wanted().all(|(kind, ..)| kind != c.r#type));
        Some(Self {
            observed_generation: Some(generation),
            conditions: wanted().map(condition).chain(others.cloned()).collect(),
            warnings: warnings().cloned().collect(),
            fields: report.fields.clone(),
        })
    }

    /// The problems and warnings in `report` that this status does not already show.
    pub fn news<'a>(&self, report: &'a Report<F>) -> Vec<&'a Note> {
        let problem = match &report.outcome {
            Outcome::Problem(note) if self.says("Ready", note).is_none() => Some(note),
            _ => None,
        };
        let warnings = report.warnings.iter().filter(|note| !self.warnings.contains(&note.message));
        problem.into_iter().chain(warnings).collect()
    }

    fn says(&self, kind: &str, note: &Note) -> Option<&Condition> {
        let same = |c: &&Condition| c.r#type == kind && c.reason == note.reason.as_str() && c.message == note.message;
        self.conditions.iter().find(same)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reason::Reason;

    fn report(outcome: fn(Note) -> Outcome, message: &str) -> Report<()> {
        Report::new(outcome(Note::new(Reason::Reconciled, message)), ())
    }

    #[test]
    fn the_transition_time_moves_only_when_the_status_flips() {
        let step = |status: &Status<()>, report, now: &str| status.after(&report, 1, || now.into());
        let first = step(&Status::default(), report(Outcome::Ready, "a"), "1").unwrap();
        assert_eq!(step(&first, report(Outcome::Ready, "a"), "2"), None);
        let reworded = step(&first, report(Outcome::Ready, "b"), "3").unwrap();
        assert_eq!(reworded.conditions[0].last_transition_time, "1");
        let flipped = step(&reworded, report(Outcome::Waiting, "b"), "4").unwrap();
        assert_eq!(flipped.conditions[0].last_transition_time, "4");
    }

    #[test]
    fn conditions_of_others_stay_and_a_problem_is_news_once() {
        let theirs = Condition { r#type: "Available".into(), ..Condition::default() };
        let before = Status { conditions: vec![theirs.clone()], ..Status::default() };
        let problem = report(Outcome::Problem, "a");
        assert_eq!(before.news(&problem).len(), 1);
        let after = before.after(&problem, 2, String::new).unwrap();
        assert_eq!(after.conditions[1], theirs);
        assert!(after.news(&problem).is_empty());
    }
}

//! The status that all our kinds share, and the rule for when it changes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Note, Reason};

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
    /// A condition that we once wrote, and that no longer applies.
    pub dropped_condition: Option<&'static str>,
    pub fields: F,
}

impl<F> Report<F> {
    pub fn new(outcome: Outcome, fields: F) -> Self {
        Self { outcome, warnings: Vec::new(), conditions: Vec::new(), dropped_condition: None, fields }
    }

    fn all_conditions(&self) -> impl Iterator<Item = (&str, bool, &Note)> {
        let ready = ("Ready", matches!(self.outcome, Outcome::Ready(_)), self.outcome.note());
        std::iter::once(ready).chain(self.conditions.iter().map(|(kind, on, note)| (*kind, *on, note)))
    }
}

fn word(on: bool) -> &'static str {
    if on { "True" } else { "False" }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status<F> {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "conditions_schema")]
    pub conditions: Vec<Condition>,
    /// What is permitted, but may not do what was meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub fields: F,
}

fn conditions_schema(_: &mut SchemaGenerator) -> Schema {
    let text = json_schema!({"type": "string"});
    json_schema!({"type": "array", "items": {
        "type": "object",
        "required": ["lastTransitionTime", "message", "reason", "status", "type"],
        "properties": {
            "type": text,
            "status": text,
            "reason": text,
            "message": text,
            "lastTransitionTime": text,
            "observedGeneration": {"type": "integer", "format": "int64"},
        },
    }})
}

/// What one kind adds to the shared status.
pub trait Fields: Clone + Default + PartialEq + Serialize + DeserializeOwned + 'static {}
impl<T: Clone + Default + PartialEq + Serialize + DeserializeOwned + 'static> Fields for T {}

impl<F: Fields> Status<F> {
    pub fn is_ready(&self) -> bool {
        self.holds("Ready")
    }

    pub fn holds(&self, condition: &str) -> bool {
        self.conditions.iter().any(|c| c.type_ == condition && c.status == "True")
    }

    /// Whether Ready gives one of `reasons` for this generation.
    pub fn gives(&self, reasons: &[Reason], generation: i64) -> bool {
        let ready = self.conditions.iter().find(|c| c.type_ == "Ready" && c.observed_generation == Some(generation));
        ready.is_some_and(|ready| reasons.iter().any(|reason| reason.as_str() == ready.reason))
    }

    /// Whether writing `report` would change nothing.
    pub fn shows(&self, report: &Report<F>, generation: i64) -> bool {
        let holds = |(kind, on, note): (&str, bool, &Note)| {
            self.says(kind, note).is_some_and(|c| c.status == word(on) && c.observed_generation == Some(generation))
        };
        self.observed_generation == Some(generation)
            && self.fields == report.fields
            && report.warnings.iter().map(|note| &note.message).eq(&self.warnings)
            && report.all_conditions().all(holds)
            && self.conditions.iter().all(|c| report.dropped_condition != Some(&c.type_))
    }

    /// The status after `report`. Conditions of other types stay.
    pub fn after(&self, report: &Report<F>, generation: i64, now: Timestamp) -> Self {
        let condition = |(kind, on, note): (&str, bool, &Note)| {
            let unflipped = self.conditions.iter().find(|c| c.type_ == kind && c.status == word(on));
            Condition {
                type_: kind.into(),
                status: word(on).into(),
                reason: note.reason.as_str().into(),
                message: note.message.clone(),
                last_transition_time: unflipped.map_or(Time(now), |c| c.last_transition_time.clone()),
                observed_generation: Some(generation),
            }
        };
        let others = self.conditions.iter().filter(|c| report.all_conditions().all(|(kind, ..)| kind != c.type_));
        let others = others.filter(|c| report.dropped_condition != Some(&c.type_));
        Self {
            observed_generation: Some(generation),
            conditions: report.all_conditions().map(condition).chain(others.cloned()).collect(),
            warnings: report.warnings.iter().map(|note| note.message.clone()).collect(),
            fields: report.fields.clone(),
        }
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
        let same = |c: &&Condition| c.type_ == kind && c.reason == note.reason.as_str() && c.message == note.message;
        self.conditions.iter().find(same)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(outcome: fn(Note) -> Outcome, message: &str) -> Report<()> {
        Report::new(outcome(Note::new(Reason::Reconciled, message)), ())
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn the_transition_time_moves_only_when_the_status_flips() {
        let first = Status::default().after(&report(Outcome::Ready, "a"), 1, at(1));
        assert!(first.shows(&report(Outcome::Ready, "a"), 1));
        assert!(!first.shows(&report(Outcome::Ready, "b"), 1));
        let reworded = first.after(&report(Outcome::Ready, "b"), 1, at(3));
        assert_eq!(reworded.conditions[0].last_transition_time.0, at(1));
        let flipped = reworded.after(&report(Outcome::Waiting, "b"), 1, at(4));
        assert_eq!(flipped.conditions[0].last_transition_time.0, at(4));
    }

    #[test]
    fn conditions_of_others_stay_and_a_problem_is_news_once() {
        let mut before = Status::default().after(&report(Outcome::Ready, "theirs"), 1, at(1));
        before.conditions[0].type_ = "Available".into();
        let problem = report(Outcome::Problem, "a");
        assert_eq!(before.news(&problem).len(), 1);
        let after = before.after(&problem, 2, at(2));
        assert_eq!(after.conditions[1], before.conditions[0]);
        assert!(after.news(&problem).is_empty());
    }
}

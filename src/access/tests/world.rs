//! An aws-auth in memory, which takes each plan as it is made.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;

use crate::access::Settings;
use crate::access::aws_auth::{Key, Map};
use crate::access::decide::plan::plan;
use crate::access::decide::{Cleared, CrdState, Input, MappingOutcome, Ownership, Plan};
use crate::access::mapping::{AllowLists, Checked, Mapping, Spec};
use crate::access::ownership::{OnDelete, Record};
use crate::access::views::audit::our_changes;
use crate::access::views::others::{ForeignChange, uncovered};
use crate::access::views::{AuditLine, warnings};
use crate::model::{Note, Reason};

pub fn full(text: &str) -> String {
    text.replace("R/", "arn:aws:iam::111122223333:role/").replace("U/", "arn:aws:iam::111122223333:user/")
}

/// The username of each mapping that has `system:nodes`. The others have `u`.
pub const NODE: &str = "system:node:{{SessionName}}";

pub type Named = (String, Checked);

/// A name that starts with `chart/` is one of the chart's mappings.
pub fn mapping(name: &str, arn: &str, groups: &[&str]) -> Named {
    (name.into(), spec(arn, groups).into())
}

/// One that expires `second` seconds after 1970.
pub fn expiring(name: &str, arn: &str, groups: &[&str], second: i64) -> Named {
    (name.into(), Spec { expires_at: Some(at(second).to_string()), ..spec(arn, groups) }.into())
}

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

pub fn spec(arn: &str, groups: &[&str]) -> Spec {
    let username = if groups.contains(&"system:nodes") { NODE } else { "u" };
    let groups = Some(groups.iter().map(|group| group.to_string()).collect());
    Spec { arn: full(arn), username: username.into(), groups, expires_at: None }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct World {
    pub texts: [String; 2],
    pub record: Record,
    pub adopt: bool,
    pub keep: bool,
    pub crd_is_recreated: bool,
    pub crd_gone: bool,
    /// By the mapping's name. It overrides `keep`.
    pub on_delete: BTreeMap<&'static str, OnDelete>,
    pub chart_is_unknown: bool,
    pub allow: AllowLists,
    pub now: Timestamp,
}

/// The views of one plan.
pub struct Applied {
    /// For each mapping: `Owns`, `Shares`, `Present`, or the reason of its problem.
    pub reasons: Vec<&'static str>,
    pub problems: Vec<Note>,
    pub lines: Vec<AuditLine>,
    pub uncovered: Vec<ForeignChange>,
    pub warnings: Vec<Note>,
}

impl Applied {
    /// The audit trail in short, such as `Revoke m`.
    pub fn trail(&self) -> Vec<String> {
        let short = |line: &AuditLine| format!("{} {}", line.change, line.arn.rsplit('/').next().unwrap());
        self.lines.iter().map(short).collect()
    }

    pub fn warns(&self, reason: Reason, part: &str) -> bool {
        self.warnings.iter().any(|note| note.reason == reason && note.message.contains(&full(part)))
    }
}

impl World {
    pub fn new(roles: &str, users: &str) -> Self {
        Self { texts: [full(roles), full(users)], ..Self::default() }
    }

    pub fn map(&self) -> Map {
        let data = Key::BOTH.map(|key| (key.name().into(), self.texts[key as usize].clone()));
        Map::read(&data.into(), 0)
    }

    pub fn input(&self, named: &[Named]) -> Input {
        let usual = if self.keep { OnDelete::Keep } else { OnDelete::Default };
        let mapping = |(name, checked): &Named| {
            let on_delete = self.on_delete.get(name.as_str()).copied().unwrap_or(usual);
            Mapping::new(name.starts_with("chart/"), name, Some(checked), on_delete).into()
        };
        let chart = (!self.chart_is_unknown).then(Vec::new);
        let settings = Settings { chart, adopt: self.adopt, allow: self.allow.clone(), ..Settings::default() };
        Input {
            settings: settings.into(),
            mappings: Rc::new(named.iter().map(mapping).collect()),
            ownership: Ownership { record: self.record.clone().into(), ..Ownership::default() },
            crd: if self.crd_is_recreated { "recreated" } else { "first" }.into(),
            crd_state: if self.crd_gone { CrdState::NotLive } else { CrdState::Live },
            now: self.now,
            ..Input::default()
        }
    }

    pub fn plan(&self, input: Input) -> Plan {
        plan(input, &self.map(), Cleared::All)
    }

    pub fn write(&mut self, plan: &Plan) {
        plan.lists.iter().for_each(|list| self.texts[list.key as usize] = list.text.clone());
        self.record = serde_json::from_value(serde_json::json!(*plan.record)).unwrap();
        assert_eq!(self.record, *plan.record);
    }

    pub fn apply(&mut self, named: &[Named]) -> Applied {
        let map = self.map();
        let plan = self.plan(self.input(named));
        self.write(&plan);
        let problem = |outcome: &MappingOutcome| match outcome {
            MappingOutcome::Expired(note) => Some(note.clone()),
            _ => outcome.problem().cloned(),
        };
        let reason = |outcome: &MappingOutcome| match outcome {
            MappingOutcome::Shares(_) => "Shares",
            MappingOutcome::AlreadyPresent(_) => "Present",
            _ => problem(outcome).map_or("Owns", |note| note.reason.as_str()),
        };
        let map = map.with(&plan.lists);
        let (lines, still_mapped) = our_changes(&plan, &map);
        Applied {
            reasons: plan.outcomes().map(|(_, outcome)| reason(outcome)).collect(),
            problems: plan.outcomes().filter_map(|(_, outcome)| problem(outcome)).collect(),
            lines,
            uncovered: uncovered(&plan),
            warnings: [warnings::standing(&plan, &map, false), warnings::after_writing(&plan), still_mapped].concat(),
        }
    }

    pub fn reasons(&mut self, named: &[Named]) -> Vec<&'static str> {
        self.apply(named).reasons
    }

    /// The groups with which the principal logs in, if it can.
    pub fn groups(&self, arn: &str) -> Option<Vec<String>> {
        self.resolve(&full(arn)).map(|(_, groups)| groups)
    }

    /// The authenticator's lookup, over a second reading of the text through serde.
    pub fn resolve(&self, arn: &str) -> Option<(String, Vec<String>)> {
        ["rolearn", "userarn"].iter().zip(&self.texts).find_map(|(field, text)| {
            let entries: Option<Vec<serde_json::Value>> = serde_saphyr::from_str(text).unwrap();
            let get = |entry: &serde_json::Value, name: &str| {
                entry
                    .as_object()?
                    .iter()
                    .find(|(key, _)| key.eq_ignore_ascii_case(name))
                    .map(|(_, value)| value.clone())
            };
            let entry = entries?
                .into_iter()
                .rfind(|entry| get(entry, field).is_some_and(|a| a.as_str().unwrap().eq_ignore_ascii_case(arn)))?;
            let mut groups: Vec<String> =
                get(&entry, "groups").map_or(Vec::new(), |g| serde_json::from_value(g).unwrap());
            groups.sort();
            Some((get(&entry, "username").map_or(String::new(), |u| u.as_str().unwrap().into()), groups))
        })
    }
}

//! The entries that other tools have printed into one side's files. Those files may hold credentials, so nothing is
//! kept of them but the fields of entries and policies, and no error quotes them.

use std::collections::BTreeSet;

use super::{Part, aws_cli, terraform};
use crate::access::inventory::Store;
use crate::go_yaml::Value;

#[derive(Default)]
pub struct Printed(Vec<(String, Store, Output)>);

/// One document.
#[derive(Default)]
pub(super) struct Output {
    /// None unless it is a plan.
    pub before: Option<Vec<Part>>,
    pub after: Vec<Part>,
    /// What it has that bears on access, and that we do not read: a few words, and a fingerprint.
    pub left_out: BTreeSet<(String, u64)>,
}

impl Printed {
    /// Takes the document in, if one of the tools has printed it.
    pub fn add(&mut self, file: &str, document: &Value) -> Result<bool, String> {
        let (store, output) = match (terraform::read(document)?, aws_cli::read(file, document)) {
            (Some(output), _) => (Store::Terraform, output),
            (None, Some(part)) => (Store::AwsCli, Output { after: vec![part], ..Output::default() }),
            (None, None) => return Ok(false),
        };
        self.0.push((file.into(), store, output));
        Ok(true)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the last document was from this file.
    pub fn has(&self, file: &str) -> bool {
        self.0.last().is_some_and(|(own, ..)| own == file)
    }

    pub fn has_a_plan(&self) -> bool {
        self.0.iter().any(|(.., output)| output.before.is_some())
    }

    /// Once any plan has been applied.
    pub fn parts(&self) -> Vec<Part> {
        self.0.iter().flat_map(|(.., output)| output.after.clone()).collect()
    }

    pub fn left_out(&self) -> Vec<String> {
        self.left_out_if(|_, _| true)
    }

    /// A plan has only what it changes, and a state has changed if the base has another.
    pub fn changes_left_out(&self, base: Option<&Self>) -> Vec<String> {
        let is_new = |base: &Self, part: &(String, u64)| !base.0.iter().any(|(.., it)| it.left_out.contains(part));
        self.left_out_if(|output, part| output.before.is_some() || base.is_some_and(|base| is_new(base, part)))
    }

    fn left_out_if(&self, counts: impl Fn(&Output, &(String, u64)) -> bool) -> Vec<String> {
        let mut all = BTreeSet::new();
        for (file, _, output) in &self.0 {
            let parts = output.left_out.iter().filter(|part| counts(output, part));
            all.extend(parts.map(|(what, _)| format!("{file} has {what}, which is not read")));
        }
        all.into_iter().collect()
    }

    fn of(&self, store: Store) -> impl Iterator<Item = &Output> + Clone {
        self.0.iter().filter(move |(_, own, _)| *own == store).map(|(.., output)| output)
    }

    /// The entries before and after. A plan brings its own before. With no base, a state describes both sides, and
    /// so does one that only the base has.
    pub fn sides(&self, base: Option<&Self>) -> [Vec<Part>; 2] {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for store in [Store::Terraform, Store::AwsCli] {
            let mut own = self.of(store);
            let of_base = base.into_iter().flat_map(|base| base.of(store)).flat_map(|output| output.after.clone());
            if own.clone().next().is_none() {
                before.extend(of_base.clone());
                after.extend(of_base);
                continue;
            }
            after.extend(own.clone().flat_map(|output| output.after.clone()));
            let own_before =
                |output: &Output| output.before.clone().or_else(|| base.is_none().then(|| output.after.clone()));
            before.extend(own.clone().filter_map(own_before).flatten());
            if own.any(|output| output.before.is_none()) {
                before.extend(of_base);
            }
        }
        [before, after]
    }
}

/// Null if there is none.
pub(super) fn at<'v, 'a>(value: &'v Value<'a>, name: &str) -> &'v Value<'a> {
    value.field(name).map_or(&Value::Null, |field| &field.value)
}

pub(super) fn items<'v, 'a>(value: &'v Value<'a>) -> &'v [Value<'a>] {
    if let Value::List(items) = value { items } else { &[] }
}

pub(super) fn text(value: &Value, name: &str) -> Option<String> {
    at(value, name).text().map(String::from)
}

pub(super) fn texts(value: &Value, name: &str) -> Vec<String> {
    items(at(value, name)).iter().filter_map(Value::text).map(String::from).collect()
}

//! `kubectl gitops plan`: who gains and loses what once the files are applied.
//!
//! [`comparison`] has the objects and settings before and after. Each controller's module lets the
//! operator's planner run over the first until nothing changes, and then over the second. The difference
//! between what they wrote is the [`report`]. [`rights`] adds what that and RBAC mean for each subject, and [`layout`] prints it.

mod apply;
mod checks;
mod clusters;
mod comparison;
mod fields;
mod findings;
mod gaps;
mod inputs;
mod layout;
mod mappings;
mod report;
mod rights;
mod sources;
mod threads;
mod vendors;

pub use comparison::NEWEST;
use comparison::{Comparison, Edit, Side};
use findings::{Finding, Level};
use inputs::Trees;
use report::Report;

use super::cli::{ClusterFlags, PlanFlags, PlanFormat};
use super::output::page::LONGEST_COMMENT;
use super::output::{self, Answer};
use super::without_repeats;
use threads::side_by_side;

pub fn run(flags: &PlanFlags, cluster: &ClusterFlags, warnings: &mut Vec<String>) -> Result<Answer, String> {
    let mut outcomes = Vec::new();
    for (folder, trees) in inputs::read(flags, cluster)? {
        let result = trees.and_then(|trees| report(trees, flags, cluster, warnings));
        if flags.each.is_empty() {
            return answer(&result?, flags.output);
        }
        outcomes.push(clusters::Outcome::new(folder.display().to_string(), result));
    }
    clusters::answer(&outcomes, flags.output)
}

fn report(
    mut trees: Trees,
    flags: &PlanFlags,
    cluster: &ClusterFlags,
    all_warnings: &mut Vec<String>,
) -> Result<Report, String> {
    let mut warnings = std::mem::take(&mut trees.warnings);
    let comparison = Comparison::read(trees, flags, cluster, &mut warnings);
    warnings.extend(comparison.iter().flat_map(|comparison| comparison.gaps.warnings.clone()));
    all_warnings.extend(warnings.iter().cloned());
    let mut report = compare(&comparison?)?;
    report.failed_checks = flags.fail_on.iter().filter(|it| checks::fails(**it, &report)).map(<&str>::from).collect();
    report.notices.extend(flags.exclude.iter().map(|pattern| format!("--exclude leaves out {}", pattern.display())));
    // A comment and a program see only the output, and must know what the plan leaves out.
    if !matches!(flags.output, PlanFormat::Text) {
        report.notices.extend(warnings);
    }
    without_repeats(&mut report.notices);
    Ok(report)
}

fn answer(report: &Report, format: PlanFormat) -> Result<Answer, String> {
    let text = match format {
        PlanFormat::Text => layout::page(report).plain(),
        PlanFormat::Markdown => layout::page(report).markdown_within(LONGEST_COMMENT),
        PlanFormat::Json => output::json(report)?,
    };
    Ok(Answer { text, status: report.status() })
}

fn compare(comparison: &Comparison) -> Result<Report, String> {
    let mut report = Report::of(comparison);
    let mut of_sources = Report::default();
    let of_identity = || {
        let rbac = rights::rbac(comparison, &mut report)?;
        Ok((mappings::compare(comparison, &rbac, &mut report)?, rbac))
    };
    let ((logins, rbac), teams) = side_by_side(of_identity, || sources::compare(comparison, &mut of_sources))?;
    report.add_sources(of_sources);
    rights::compare(comparison, logins, rbac, &teams, &mut report);
    vendors::compare(comparison, &mut report)?;
    Ok(report)
}

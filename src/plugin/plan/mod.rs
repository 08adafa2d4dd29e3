//! `kubectl gitops plan`: who gains and loses what once the files are applied.
//!
//! [`comparison`] has the objects and settings before and after. Each controller's module lets the
//! operator's planner run over the first until nothing changes, and then over the second. The difference
//! between what they wrote is the [`report`]. [`rights`] adds what that and RBAC mean for each subject, and [`layout`] prints it.

mod apply;
mod checks;
mod comparison;
mod fields;
mod findings;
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
use report::Report;

use super::cli::{ClusterFlags, PlanFlags, PlanFormat};
use super::output::{self, Answer};
use threads::side_by_side;

pub fn run(flags: &PlanFlags, cluster: &ClusterFlags, warnings: &mut Vec<String>) -> Result<Answer, String> {
    let comparison = Comparison::read(flags, cluster, warnings)?;
    let mut report = compare(&comparison)?;
    report.failed_checks = flags.fail_on.iter().filter(|it| checks::fails(**it, &report)).map(<&str>::from).collect();
    // A comment and a program see only the output, and must know what the plan leaves out.
    if !matches!(flags.output, PlanFormat::Text) {
        report.notices.extend(warnings.iter().cloned());
    }
    let text = match flags.output {
        PlanFormat::Text => layout::page(&report).plain(),
        PlanFormat::Markdown => layout::page(&report).markdown(),
        PlanFormat::Json => output::json(&report)?,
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

//! `kubectl gitops plan`: what the operator would do once the files are applied.
//!
//! [`comparison`] has the objects and settings before and after. Each controller's module lets the
//! operator's planner run over the first until nothing changes, and then over the second. The difference
//! between what they wrote is the [`report`], and [`layout`] prints it.

mod apply;
mod comparison;
mod fields;
mod findings;
mod layout;
mod mappings;
mod report;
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
    side_by_side(|| mappings::compare(comparison, &mut report), || sources::compare(comparison, &mut of_sources))?;
    report.add_sources(of_sources);
    vendors::compare(comparison, &mut report)?;
    Ok(report)
}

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
mod vendors;

use comparison::Comparison;
pub use comparison::NEWEST;
use report::Report;

use super::cli::{ClusterFlags, PlanFlags, PlanFormat};
use super::output::{self, Answer};

pub fn run(flags: &PlanFlags, cluster: &ClusterFlags, warnings: &mut Vec<String>) -> Result<Answer, String> {
    let comparison = Comparison::read(flags, cluster, warnings)?;
    let mut report = Report::of(&comparison);
    mappings::compare(&comparison, &mut report)?;
    sources::compare(&comparison, &mut report)?;
    vendors::compare(&comparison, &mut report)?;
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

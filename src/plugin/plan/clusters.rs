//! One report for the clusters of `--each`. Those with the same plan are shown together.

use serde::Serialize;

use super::{Report, layout};
use crate::plugin::cli::PlanFormat;
use crate::plugin::output::page::{Item, LONGEST_COMMENT, Line, Page, Section};
use crate::plugin::output::{self, Answer, Status};

/// In a heading.
const MOST_NAMES: usize = 20;

#[derive(Serialize)]
pub struct Outcome {
    pub name: String,
    pub status: u8,
    /// Why it has no plan.
    pub error: Option<String>,
    #[serde(flatten)]
    pub report: Option<Report>,
}

impl Outcome {
    pub fn new(name: String, result: Result<Report, String>) -> Self {
        let status = result.as_ref().map_or(Status::Failure, Report::status) as u8;
        Self { name, status, error: result.as_ref().err().cloned(), report: result.ok() }
    }

    /// Without the footer, which names each cluster's own files.
    fn page(&self) -> Page {
        let items = self.error.iter().map(|error| Item::remark('!', Line::default().text(error))).collect();
        let failed = || Page {
            summary: "No plan.".into(),
            sections: vec![Section { title: "Error", items }],
            footer: Vec::new(),
        };
        self.report.as_ref().map_or_else(failed, |report| Page { footer: Vec::new(), ..layout::page(report) })
    }
}

pub fn answer(clusters: &[Outcome], format: PlanFormat) -> Result<Answer, String> {
    #[derive(Serialize)]
    struct All<'a> {
        clusters: &'a [Outcome],
    }
    let mut groups: Vec<(String, Vec<&Outcome>, Page)> = Vec::new();
    for (cluster, page) in clusters.iter().map(|cluster| (cluster, cluster.page())) {
        // The text leaves some out of a large change, so the data must agree too.
        let changes = cluster
            .report
            .as_ref()
            .map(|report| output::json(&serde_json::json!({"rights": report.rights})))
            .transpose()?;
        let key = page.plain() + &changes.unwrap_or_default();
        match groups.iter_mut().find(|(other, ..)| *other == key) {
            Some((_, members, _)) => members.push(cluster),
            None => groups.push((key, vec![cluster], page)),
        }
    }
    groups.sort_by_key(|(_, members, _)| std::cmp::Reverse(members.first().map(|cluster| cluster.status)));
    let share = LONGEST_COMMENT / groups.len().max(1);
    let (summary, footer) = (summary(clusters), footer(clusters));
    let text = match format {
        PlanFormat::Json => output::json(&All { clusters })?,
        PlanFormat::Text => {
            let parts =
                groups.iter().map(|(_, members, page)| format!("{}\n\n{}\n", heading(members).plain(), page.plain()));
            parts.chain(footer.iter().map(|line| line.plain() + "\n")).collect::<String>() + &summary + "\n"
        }
        PlanFormat::Markdown => {
            let mut text = format!("## {summary}\n");
            for (index, (_, members, page)) in groups.iter().enumerate() {
                let part = format!("\n{}\n\n{}", heading(members).markdown(), page.markdown_within(share));
                if text.len() + part.len() > LONGEST_COMMENT {
                    text += &format!(
                        "\n**{} more plans do not fit in a comment:** see `--output text`\n",
                        groups.len() - index
                    );
                    break;
                }
                text += &part;
            }
            text + &footer.iter().map(|line| format!("\n{}\n", line.markdown())).collect::<String>()
        }
    };
    let worst = clusters.iter().map(|cluster| cluster.status).max();
    let status = [Status::Failure, Status::Notable].into_iter().find(|status| Some(*status as u8) == worst);
    Ok(Answer { text, status: status.unwrap_or(Status::Success) })
}

fn heading(members: &[&Outcome]) -> Line {
    let names: Vec<_> = members.iter().take(MOST_NAMES).map(|cluster| cluster.name.clone()).collect();
    let line = Line::new(if members.len() == 1 { "Cluster " } else { "Clusters " }).names(&names);
    if members.len() > MOST_NAMES { line.words(&format!(" and {} more", members.len() - MOST_NAMES)) } else { line }
}

fn footer(clusters: &[Outcome]) -> Option<Line> {
    layout::unchanged_inputs(
        clusters.iter().filter_map(|cluster| cluster.report.as_ref()).map(|it| it.unchanged_inputs).sum(),
    )
}

fn summary(clusters: &[Outcome]) -> String {
    let count =
        |is_it: &dyn Fn(&Report) -> bool| clusters.iter().filter(|it| it.report.as_ref().is_some_and(is_it)).count();
    let counts = [
        (clusters.iter().filter(|cluster| cluster.error.is_some()).count(), "with an error"),
        (count(&|report| !report.incomplete.is_empty()), "incomplete"),
        (count(&|report| !report.unjudged.is_empty()), "with changes that cannot be judged"),
        (count(&|report| !report.failed_checks.is_empty()), "failing a check"),
        (count(&|report| report.new_refusals() > 0), "with a new refusal"),
        (count(&Report::has_changes), "changed"),
    ];
    let parts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}")).collect();
    let noun = if clusters.len() == 1 { "cluster" } else { "clusters" };
    format!(
        "Plan of {} {noun}: {}.",
        clusters.len(),
        if parts.is_empty() { "no change".into() } else { parts.join(", ") }
    )
}

//! The manual's tables of reasons.

use std::collections::BTreeSet;

use gitops_operator::model::Reason;
use strum::VariantArray;

use crate::support::*;

/// The words in the first column of each table whose heading is "Reason".
fn documented(page: &str) -> BTreeSet<&str> {
    let tables = page.split("\n\n").filter(|block| block.starts_with("| Reason |"));
    let first_cells = tables.flat_map(|table| table.lines().skip(2)).filter_map(|row| row.split('|').nth(1));
    first_cells.flat_map(|cell| cell.split(',')).map(|word| word.trim().trim_matches('`')).collect()
}

#[test]
fn the_operations_page_has_every_reason_and_no_other() {
    let page = std::fs::read_to_string(root().join("docs/operations.md")).unwrap();
    let defined: BTreeSet<_> = Reason::VARIANTS.iter().map(|reason| reason.as_str()).collect();
    let in_only_one: Vec<_> = defined.symmetric_difference(&documented(&page)).copied().collect();
    assert_eq!(in_only_one, [""; 0]);
}

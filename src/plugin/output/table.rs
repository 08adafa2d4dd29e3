//! Rows, for a terminal or a spreadsheet.

use super::escape;

/// In columns, as kubectl prints them.
pub fn aligned<const N: usize>(rows: &[[String; N]]) -> String {
    /// One long cell must not push all other rows off the screen.
    const WIDEST_COLUMN: usize = 80;
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| escape::visible(cell))).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(|column| width(column).min(WIDEST_COLUMN));
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("{}\n", cells.join("   ").trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn csv<const N: usize>(rows: &[[String; N]]) -> Result<String, String> {
    let failed = |cause: String| format!("cannot write CSV: {cause}");
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.iter().map(|cell| escape::cell(cell))).map_err(|error| failed(error.to_string()))?;
    }
    let bytes = writer.into_inner().map_err(|error| failed(error.to_string()))?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

pub fn headed<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Vec<[String; N]> {
    [head.map(String::from)].into_iter().chain(rows).collect()
}

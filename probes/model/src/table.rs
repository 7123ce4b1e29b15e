//! Reads the tables in `data/`: comma-separated rows, with their sources in `#` comments.

use std::str::FromStr;

/// The rows of a table whose columns all have one type.
pub fn rows<T: FromStr, const COLUMNS: usize>(text: &'static str) -> impl Iterator<Item = [T; COLUMNS]> {
    let records = csv::ReaderBuilder::new().comment(Some(b'#')).from_reader(text.as_bytes()).into_records();
    records.map(|record| {
        let cells =
            record.ok().and_then(|record| record.iter().map(|cell| cell.parse().ok()).collect::<Option<Vec<T>>>());
        cells.and_then(|cells| cells.try_into().ok()).expect("the built-in tables are well formed")
    })
}

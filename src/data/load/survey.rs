//! Tells numbers, categories and identifiers apart by a table's first rows.

use crate::Result;
use crate::formats::number::{is_missing, is_number};
use crate::formats::table::Table;
use std::collections::HashSet;

const SURVEYED_ROWS: usize = 1000;
const SURVEYED_CELLS: usize = 1 << 20;
/// With fewer rows, even real categories may not repeat.
const MIN_ROWS_FOR_IDENTIFIERS: usize = 10;

/// What a column's first cells look like.
#[derive(Default)]
pub(super) struct Survey {
    cells: usize,
    numbers: usize,
    /// Numbers with something around them, such as `$5` or `5 kg`, and the units that follow them.
    amounts: usize,
    units: HashSet<String>,
    words: HashSet<String>,
}

impl Survey {
    fn add(&mut self, cell: &str) {
        self.cells += 1;
        if is_number(cell) {
            self.numbers += 1;
            return;
        }
        let amount = cell.trim_end_matches(|letter: char| !letter.is_ascii_digit());
        if is_number(amount.trim_start_matches(|letter: char| !letter.is_alphanumeric())) {
            self.amounts += 1;
            self.units.insert(cell[amount.len()..].into());
        }
        self.words.insert(cell.into());
    }

    /// A column that is mostly numbers is numeric, so that its other cells are reported.
    pub(super) fn is_numeric(&self) -> bool {
        2 * (self.numbers + if self.units.len() == 1 { self.amounts } else { 0 }) >= self.cells
    }

    pub(super) fn is_identifier(&self) -> bool {
        let is_distinct = 10 * self.words.len() > 9 * self.cells;
        !self.is_numeric() && self.cells >= MIN_ROWS_FOR_IDENTIFIERS && is_distinct
    }
}

pub(super) fn survey(table: &Table) -> Result<Vec<Survey>> {
    let columns = table.columns();
    let mut surveys = crate::data::collect(columns.iter().map(|_| Survey::default()))?;
    table.for_first_rows((SURVEYED_CELLS / columns.len()).clamp(1, SURVEYED_ROWS), |row| {
        for (survey, column) in surveys.iter_mut().zip(columns) {
            if !is_missing(row.cell(column.index)) {
                survey.add(row.cell(column.index));
            }
        }
        Ok(())
    })?;
    Ok(surveys)
}

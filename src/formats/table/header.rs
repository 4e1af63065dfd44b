//! Finds where a table starts and what its columns are called.
//!
//! ```text
//! Sales in May,,          titles and export details: narrower than the table, so skipped
//! size,city,price         the header: the fullest row above the data, if there is one
//! 88.5,Rome,150000        the data: from the first row of full width with a number in it
//! ```

use super::rows::{Row, Rows};
use crate::formats::number::{is_missing, is_number};
use crate::{Error, Result};
use std::cell::OnceCell;
use std::fmt;

/// The rows and cells that are looked at.
const HEAD_ROWS: usize = 100;
const HEAD_CELLS: usize = 1 << 20;

#[derive(Debug)]
pub(crate) struct Column {
    pub(crate) index: usize,
    pub(crate) name: String,
    /// The first symbol of money that was read in it.
    pub(super) currency: OnceCell<char>,
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.name.parse() == Ok(self.index + 1) {
            true => f.write_str(&self.name),
            false => write!(f, "{:?}", self.name),
        }
    }
}

/// What may count as a column's name.
#[derive(Clone, Copy)]
pub(crate) enum Names {
    /// Words only: in an array, a first row such as `1,x,3` is a mistake to report.
    Words,
    /// Numbers too, as in `country,2019,2020` or pandas' `0,1,2,label`.
    Any,
}

pub(super) struct Header {
    pub columns: Vec<Column>,
    pub has_names: bool,
    /// The line of the names, or without them of the first row.
    pub line: usize,
    pub width: usize,
}

impl Header {
    pub(super) fn find(mut rows: Rows, names: Names) -> Result<Self> {
        let (mut head, mut cells) = (Vec::new(), 0);
        while head.len() < HEAD_ROWS
            && cells < HEAD_CELLS
            && let Some(row) = rows.advance()?
        {
            if !(row.line == 1 && row.cell(0).starts_with("sep=")) {
                cells += row.len();
                head.push(row.clone());
            }
        }
        let mut widths: Vec<usize> = head.iter().map(Row::used).collect();
        widths.sort_unstable();
        let usual =
            *widths.get(head.len() / 2).ok_or_else(|| Error::invalid("the file is empty"))?;

        let is_data = |row: &Row| match names {
            Names::Words if row.used() == 0 || is_mistyped_number(row.cell(0)) => true,
            _ => is_number(row.cell(0)) || row.used() >= usual && row.cells().any(is_number),
        };
        let data = head.iter().position(is_data).unwrap_or(head.len());
        let filled = |row: &Row| row.cells().filter(|cell| !cell.is_empty()).count();
        // One name right above `1,5` more likely heads a column with decimal commas.
        let heads_fraction = |row: &Row| {
            head.get(data).is_some_and(|first| {
                let is_whole = |cell: &str| cell.parse::<i64>().is_ok();
                (row.len(), first.len(), first.line) == (1, 2, row.line + 1)
                    && first.cells().all(is_whole)
            })
        };
        let is_title = |row: &Row| filled(row) == 1 && row.used() < usual && !heads_fraction(row);
        let start = if usual == 1 && data < head.len() { end_of_titles(&head[..data]) } else { 0 };
        let above = (start..data).rev().filter(|&at| !is_title(&head[at]));
        let fullest = above.max_by_key(|&at| filled(&head[at]).min(usual));
        let named = match (names, &head[data..]) {
            (Names::Any, [first, below @ ..])
                if fullest.is_none_or(|at| head[at].used() < usual) && is_header(first, below) =>
            {
                Some(data)
            }
            _ => fullest,
        };
        let at = named.unwrap_or(data.min(head.len() - 1));
        let (first, below) = (&head[at], &head[at + 1..]);
        let column = |index: usize| {
            let name = if named.is_some() { first.cell(index) } else { "" };
            // `numpy.savetxt` writes its header as a comment.
            let name = name.strip_prefix("# ").filter(|_| index == 0).unwrap_or(name);
            if !name.is_empty() {
                return Some(Column { index, name: name.into(), currency: OnceCell::new() });
            }
            // Without a name, the first column holds row labels, and an empty one is a spacer.
            let is_spacer = || below.iter().all(|row| row.cell(index).is_empty());
            let skipped = named.is_some() && (index == 0 || is_spacer());
            (!skipped).then(|| Column {
                index,
                name: (index + 1).to_string(),
                currency: OnceCell::new(),
            })
        };
        let width = first.used().max(1);
        let columns = (0..width).filter_map(column).collect();
        Ok(Self { columns, has_names: named.is_some(), line: first.line, width })
    }
}

/// Above a single column a title is as wide as the name, so an empty row or a `#` must mark it.
fn end_of_titles(rows: &[Row]) -> usize {
    let ends_titles = |pair: &[Row]| {
        let is_marked = pair[0].used() == 0 || pair[0].cell(0).starts_with("# ");
        (is_marked || pair[1].follows_empty) && pair[1].used() > 0
    };
    rows.windows(2).rposition(ends_titles).map_or(0, |at| at + 1)
}

fn is_mistyped_number(cell: &str) -> bool {
    cell.trim_start_matches(['-', '+', '.']).starts_with(char::is_numeric)
        || !cell.is_empty() && is_missing(cell)
}

/// Whether a row with numbers in it names the columns all the same.
fn is_header(row: &Row, below: &[Row]) -> bool {
    let is_word = |cell: &str| !is_number(cell) && !is_missing(cell);
    let heads_numbers = |(index, cell)| {
        is_word(cell) && !below.is_empty() && below.iter().all(|row| is_number(row.cell(index)))
    };
    let cells = row.cells().skip_while(|cell| cell.is_empty());
    let counted =
        cells.clone().enumerate().take_while(|(at, cell)| cell.parse() == Ok(*at)).count();
    let after: Vec<&str> = cells.skip(counted).filter(|cell| !cell.is_empty()).collect();
    let recurs = |word: &str| below.iter().any(|row| row.cells().any(|cell| cell == word));
    let counts_columns = match after[..] {
        [] => counted >= 4,
        [label] => counted >= 2 && is_word(label) && !recurs(label),
        _ => false,
    };
    let has_fractions = row.cells().any(|cell| is_number(cell) && cell.parse::<i64>().is_err());
    counts_columns || !has_fractions && row.cells().enumerate().any(heads_numbers)
}

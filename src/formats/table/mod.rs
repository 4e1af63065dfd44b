//! CSV as spreadsheets save it: any encoding, separator and decimal mark, with titles above the
//! header and empty rows below it. Rows are parsed on each pass and never stored.

mod header;
mod rows;

pub(crate) use header::{Column, Names};
pub(crate) use rows::Row;

use super::number::{CURRENCIES, Reading, is_missing, is_number, short_whole};
use crate::{Error, Result};
use header::Header;
use rows::Rows;
use std::borrow::Cow;
use std::cell::OnceCell;

const SEPARATORS: [u8; 4] = *b"\t;,|";
const SNIFFED_BYTES: usize = 1 << 14;

pub(crate) struct Table<'a> {
    text: Cow<'a, str>,
    separator: u8,
    header: Header,
    /// Found from the whole file, when a cell first needs it.
    decimal_comma: OnceCell<Option<bool>>,
}

impl<'a> Table<'a> {
    pub(crate) fn parse(
        bytes: &'a [u8],
        names: Names,
        decimal_comma: Option<bool>,
    ) -> Result<Self> {
        let label = csv_nose::detect_encoding(bytes).name;
        let encoding = encoding_rs::Encoding::for_label(label.as_bytes());
        let (text, ..) = encoding.unwrap_or(encoding_rs::UTF_8).decode(bytes);
        let sample = &text[..text.floor_char_boundary(SNIFFED_BYTES)];
        if sample.contains('\0') {
            return Err(Error::invalid("this is not a text file; save the table as CSV"));
        }
        let separator = match separator(sample) {
            b',' if holds_only_fractions(sample, decimal_comma)? => b';',
            found => found,
        };
        let header = Header::find(Rows::new(&text, separator), names)?;
        let decimal_comma = match decimal_comma {
            None if separator == b',' && !text.contains('"') => OnceCell::from(Some(false)),
            None => OnceCell::new(),
            given => OnceCell::from(given),
        };
        Ok(Self { text, separator, header, decimal_comma })
    }

    pub(crate) fn columns(&self) -> &[Column] {
        &self.header.columns
    }

    /// Whether the file names its columns. Otherwise they are called `1`, `2` and so on.
    pub(crate) fn has_names(&self) -> bool {
        self.header.has_names
    }

    /// Visits each row of data, having checked that it has a cell for each column.
    pub(crate) fn for_each_row(&self, visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        self.for_first_rows(usize::MAX, visit)
    }

    /// As [`for_each_row`](Self::for_each_row), for at most `count` rows.
    pub(crate) fn for_first_rows(
        &self,
        mut count: usize,
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        let Header { line, width, has_names, .. } = self.header;
        let mut rows = Rows::new(&self.text, self.separator);
        while count > 0
            && let Some(row) = rows.advance()?
        {
            if row.line < line + usize::from(has_names) || width > 1 && row.used() == 0 {
                continue;
            }
            if width == 1 && row.follows_empty && row.line > line {
                return Err(Error::Invalid(format!(
                    "line {} is empty, which in a single column may be a missing value; fill it \
                     in or remove the line",
                    row.line - 1
                )));
            }
            if row.len() < width || row.used() > width {
                let (at, found) = (row.line, row.used());
                let hint = match found > width && self.separator == b',' {
                    true => "; a value with a comma in it needs quotes",
                    false => "",
                };
                return Err(Error::Invalid(format!(
                    "line {at} has {found} values, but line {line} has {width}{hint}"
                )));
            }
            visit(row)?;
            count -= 1;
        }
        Ok(())
    }

    /// The number in a cell, which may be NaN or infinite.
    #[inline]
    pub(crate) fn number(&self, row: &Row, column: &Column) -> Result<f32> {
        let cell = row.cell(column.index);
        let has_points = self.decimal_comma.get() == Some(&Some(false));
        match short_whole(cell).or_else(|| has_points.then(|| cell.parse().ok())?) {
            Some(value) => Ok(value),
            None => self.formatted_number(row, column),
        }
    }

    fn formatted_number(&self, row: &Row, column: &Column) -> Result<f32> {
        let cell = row.cell(column.index);
        if let Some(currency) = cell.chars().find(|symbol| CURRENCIES.contains(symbol))
            && *column.currency.get_or_init(|| currency) != currency
        {
            return Err(row.error(column, "is in another currency than the rows above"));
        }
        let problem = match Reading::of(cell) {
            Reading::Plain(value) | Reading::Point(value) | Reading::Comma(value) => {
                return Ok(value);
            }
            Reading::Either { point, comma } => match self.decimal_comma() {
                Some(true) => return Ok(comma),
                Some(false) => return Ok(point),
                None if self.separator != b';' && cell.contains('.') => return Ok(point),
                None => format!(
                    "could be {point} or {comma}, and no other cell settles the decimal mark; \
                     state it, or save the file with decimal points and commas between values"
                ),
            },
            Reading::NotANumber if is_missing(cell) => return Err(row.missing(column)),
            Reading::NotANumber => "is not a number".into(),
        };
        Err(row.error(column, &problem))
    }

    fn decimal_comma(&self) -> Option<bool> {
        *self.decimal_comma.get_or_init(|| {
            let (mut point, mut comma) = (false, false);
            // A malformed row is reported by the pass that asked.
            let _ = self.for_each_row(|row| {
                for reading in row.cells().map(Reading::of) {
                    point |= matches!(reading, Reading::Point(_));
                    comma |= matches!(reading, Reading::Comma(_));
                }
                Ok(())
            });
            (point != comma).then_some(comma)
        })
    }
}

fn separator(sample: &str) -> u8 {
    if let [b's', b'e', b'p', b'=', stated, ..] = sample.as_bytes() {
        return *stated;
    }
    let present: Vec<u8> =
        SEPARATORS.into_iter().filter(|mark| sample.as_bytes().contains(mark)).collect();
    match present[..] {
        // As `numpy.savetxt` writes by default.
        [] if sample.lines().any(is_spaced_numbers) => b' ',
        [] => b',',
        [only] => only,
        [mark, b','] | [b',', mark] if has_commas_only_in_numbers(sample, mark) => mark,
        [first, ..] => {
            let sniffed = csv_nose::Sniffer::new().sniff_bytes(sample.as_bytes());
            let sniffed = sniffed.ok().map(|found| found.dialect.delimiter);
            sniffed.filter(|mark| present.contains(mark)).unwrap_or(first)
        }
    }
}

/// Whether a table with no other separator than commas is one column of numbers such as `1,5`.
/// Unless that is stated they are pairs, but a pair would not be written `1,05` or `-0,5`.
fn holds_only_fractions(sample: &str, decimal_comma: Option<bool>) -> Result<bool> {
    let mut pairs = sample.split(['\r', '\n']).filter_map(|line| line.trim().split_once(','));
    let is_fraction = |(whole, digits): (&str, &str)| {
        whole.parse::<i64>().is_ok() && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    if !pairs.clone().all(is_fraction) {
        return Ok(false);
    }
    let is_odd_pair = |&(whole, digits): &(&str, &str)| {
        whole == "-0" || digits.len() > 1 && digits.starts_with('0')
    };
    match (decimal_comma, pairs.find(is_odd_pair)) {
        (None, Some((whole, digits))) => Err(Error::Invalid(format!(
            "\"{whole},{digits}\" could be two values, or one with a decimal comma; state the \
             decimal mark, or save the file with decimal points"
        ))),
        _ => Ok(decimal_comma == Some(true)),
    }
}

/// Decimal commas recur as regularly as a separator does, which misleads the sniffer.
fn has_commas_only_in_numbers(sample: &str, separator: u8) -> bool {
    let cells = sample.split([separator.into(), '\r', '\n']);
    cells.filter(|cell| cell.contains(',')).all(|cell| is_number(cell.trim()))
}

fn is_spaced_numbers(line: &str) -> bool {
    let mut words = line.split_ascii_whitespace();
    words.clone().count() > 1 && words.by_ref().take(2).all(|word| word.parse::<f32>().is_ok())
}

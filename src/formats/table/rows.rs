//! The rows of a CSV text that are not empty, with the line numbers that an editor shows.

use super::Column;
use crate::{Error, Result};

const MAX_COLUMNS: usize = 1 << 20;

#[derive(Clone, Default)]
pub(crate) struct Row {
    record: csv::StringRecord,
    pub(crate) line: usize,
    /// Whether an empty row was passed over right above it.
    pub(super) follows_empty: bool,
}

impl Row {
    /// A cell without the spaces around it; empty past the row's end.
    #[inline]
    pub(crate) fn cell(&self, index: usize) -> &str {
        let cell = self.record.get(index).unwrap_or_default();
        let is_tight = |end: Option<&u8>| end.is_some_and(u8::is_ascii_graphic);
        let bytes = cell.as_bytes();
        if is_tight(bytes.first()) && is_tight(bytes.last()) { cell } else { cell.trim() }
    }

    pub(super) fn cells(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        self.record.iter().map(str::trim)
    }

    pub(super) fn len(&self) -> usize {
        self.record.len()
    }

    /// The number of cells up to the last one with something in it.
    pub(super) fn used(&self) -> usize {
        self.len() - self.cells().rev().take_while(|cell| cell.is_empty()).count()
    }

    /// An error that gives the cell's place and text, followed by `problem`.
    pub(crate) fn error(&self, column: &Column, problem: &str) -> Error {
        let cell = self.cell(column.index);
        let shown = &cell[..cell.floor_char_boundary(60)];
        Error::Invalid(format!("line {}, column {column}: {shown:?} {problem}", self.line))
    }

    pub(crate) fn missing(&self, column: &Column) -> Error {
        self.error(column, "is a missing value; fill it in or remove the row")
    }
}

pub(super) struct Rows<'a> {
    text: &'a [u8],
    reader: csv::Reader<&'a [u8]>,
    separator: u8,
    row: Row,
    /// Where `row` starts. The reader's own count of lines misses blank ones and lone CRs.
    start: usize,
}

impl<'a> Rows<'a> {
    pub(super) fn new(text: &'a str, separator: u8) -> Self {
        let text = text.as_bytes();
        let mut builder = csv::ReaderBuilder::new();
        let reader =
            builder.has_headers(false).flexible(true).delimiter(separator).from_reader(text);
        Self { text, reader, separator, row: Row { line: 1, ..Row::default() }, start: 0 }
    }

    pub(super) fn advance(&mut self) -> Result<Option<&Row>> {
        self.row.follows_empty = false;
        loop {
            let end = self.reader.position().byte() as usize;
            let breaks = self.text[end..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            let passed = &self.text[self.start..end + breaks];
            self.row.line += line_breaks(passed);
            self.row.follows_empty |= ends_in_blank_line(passed);
            self.start = end + breaks;
            self.check_width()?;
            if !self.reader.read_record(&mut self.row.record).map_err(Error::invalid)? {
                return Ok(None);
            }
            if self.separator == b' ' {
                // `numpy.savetxt` starts its header with `# `.
                let words = self.row.cells().filter(|cell| !cell.is_empty());
                self.row.record = words.skip_while(|&word| word == "#").collect();
            }
            // pandas writes a missing value in a single column as `""`.
            if self.row.used() > 0 || self.row.len() == 1 && self.text[self.start] == b'"' {
                return Ok(Some(&self.row));
            }
            self.row.follows_empty = true;
        }
    }

    /// A cell costs the reader eight times its separator, so a line is measured before it is read.
    fn check_width(&self) -> Result<()> {
        const BLOCK: usize = 256;
        let mut blocks = self.text[self.start..].chunks(BLOCK).take(MAX_COLUMNS / BLOCK);
        if blocks.any(|block| block.contains(&b'\n') || block.contains(&b'\r')) {
            return Ok(());
        }
        let line =
            self.text[self.start..].iter().take_while(|&&byte| byte != b'\n' && byte != b'\r');
        match line.filter(|&&byte| byte == self.separator).nth(MAX_COLUMNS - 1) {
            None => Ok(()),
            Some(_) => Err(Error::Limit(format!(
                "line {} has more than {MAX_COLUMNS} columns",
                self.row.line
            ))),
        }
    }
}

fn ends_in_blank_line(text: &[u8]) -> bool {
    let breaks = text.iter().rev().take_while(|byte| b"\r\n".contains(byte)).count();
    // Python's `csv` ends each line in CR CR LF when it writes to a text file on Windows.
    !matches!(&text[text.len() - breaks..], b"" | b"\n" | b"\r" | b"\r\n" | b"\r\r\n")
}

/// Counts LF, CRLF and lone CR.
fn line_breaks(text: &[u8]) -> usize {
    let ends_line =
        |(&byte, &next): (&u8, &u8)| (byte == b'\n') | (byte == b'\r') & (next != b'\n');
    // Counting in bytes vectorises.
    let blocks = text.chunks(255).zip(text.get(1..).unwrap_or_default().chunks(255));
    let count = |(bytes, next): (&[u8], &[u8])| {
        bytes.iter().zip(next).map(ends_line).map(u8::from).sum::<u8>()
    };
    let last = usize::from(matches!(text.last(), Some(b'\n' | b'\r')));
    blocks.map(count).map(usize::from).sum::<usize>() + last
}

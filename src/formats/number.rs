//! Numbers as people and spreadsheets write them: `1234.5`, `1,234.5`, `1.234,5`, `1 234,5`,
//! `-$5`, `5 €`, `12.5%`.

pub(super) const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

/// What a cell says, before the file's decimal mark is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reading {
    NotANumber,
    /// A number with no point or comma in it.
    Plain(f32),
    /// A number only if the decimal mark is a point.
    Point(f32),
    /// A number only if the decimal mark is a comma.
    Comma(f32),
    /// Such as `1.234` and `1,234`.
    Either {
        point: f32,
        comma: f32,
    },
}

impl Reading {
    pub(crate) fn of(cell: &str) -> Self {
        let (point, comma) = match cell.parse() {
            Ok(value) => match cell.bytes().position(|byte| byte == b'.') {
                None => return Self::Plain(value),
                Some(at) if cell.len() - at != ".000".len() => return Self::Point(value),
                Some(_) => (Some(value), with_marks(cell, ',', '.')),
            },
            Err(_) if !cell.bytes().any(|byte| byte.is_ascii_digit()) => return Self::NotANumber,
            Err(_) => (with_marks(cell, '.', ','), with_marks(cell, ',', '.')),
        };
        match (point, comma) {
            (Some(point), Some(comma)) if point == comma => Self::Plain(point),
            (Some(point), Some(comma)) => Self::Either { point, comma },
            (Some(value), None) => Self::Point(value),
            (None, Some(value)) => Self::Comma(value),
            (None, None) => Self::NotANumber,
        }
    }
}

pub(crate) fn is_number(cell: &str) -> bool {
    Reading::of(cell) != Reading::NotANumber
}

/// Whether the cell is one of the usual ways to say that there is no value.
pub(crate) fn is_missing(cell: &str) -> bool {
    const MARKERS: [&str; 8] = ["", "?", "na", "n/a", "nan", "null", "#n/a", "#name?"];
    MARKERS.iter().any(|marker| cell.eq_ignore_ascii_case(marker))
        || cell.starts_with('#') && cell.ends_with('!')
}

/// A whole number of a few digits, which is all that a table of pixels holds, at a fraction of the
/// cost of a full parse.
#[inline]
pub(super) fn short_whole(cell: &str) -> Option<f32> {
    let digit =
        |whole: u16, byte: u8| byte.is_ascii_digit().then(|| whole * 10 + u16::from(byte - b'0'));
    if matches!(cell.len(), 1..=4) { cell.bytes().try_fold(0, digit).map(f32::from) } else { None }
}

fn with_marks(cell: &str, decimal: char, thousands: char) -> Option<f32> {
    let (cell, exponent) = cell.strip_suffix('%').map_or((cell, ""), |share| (share, "e-2"));
    let (sign, digits) = match cell.strip_prefix(['-', '\u{2212}']) {
        Some(digits) => ("-", digits),
        None => ("+", cell.strip_prefix('+').unwrap_or(cell)),
    };
    let digits = digits.trim_matches(CURRENCIES).trim();
    let (whole, fraction) = match digits.split_once(decimal) {
        Some((whole, fraction)) => (whole, Some(fraction)),
        None => (digits, None),
    };
    let mut groups = whole.split([thousands, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}']);
    let first = groups.next()?;
    let mut plain = [sign, first].concat();
    for group in groups {
        let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
        if !leads || group.len() != 3 || !group.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        plain.push_str(group);
    }
    plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    (plain + exponent).parse().ok()
}

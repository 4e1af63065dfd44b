//! Data sets from CSV tables.
//!
//! ```text
//! size,city,price           size  city=Oslo  city=Rome | price
//! 88.5,Rome,150000    ->    88.5      0          1     | 150000
//! ```

use super::Request;
use super::columns::{self, Field, Plan};
use super::labels::Labels;
use super::names::list;
use crate::buffer::zeros;
use crate::data::schema::MAX_CLASSES;
use crate::data::{Dataset, Feature, Samples, Schema, Target, Targets, collect};
use crate::formats::number::is_missing;
use crate::formats::table::{Names, Row, Table};
use crate::{Error, Result};

const MAX_COLUMNS: usize = 1 << 17;
const MAX_CATEGORIES: usize = 1000;
/// This many columns of whole numbers from 0 to 255 are taken for pixels.
const MIN_PIXEL_COLUMNS: usize = 256;

pub(super) fn read(bytes: &[u8], request: Request) -> Result<Dataset> {
    let table = Table::parse(bytes, Names::Any, request.options.decimal_comma)?;
    if table.columns().len() > MAX_COLUMNS {
        return Err(Error::Limit(format!("a data set may have at most {MAX_COLUMNS} columns")));
    }
    let Plan { mut features, mut label, notes } = match request.schema {
        Some(schema) => columns::follow(&table, schema, request.options, request.want)?,
        None => columns::infer(&table, request.options)?,
    };
    let growth = if request.schema.is_some() { 0 } else { MAX_CATEGORIES };
    // A category is held as its code until all of them are known.
    let (mut cells, mut labels, mut lines) = (Vec::new(), Vec::new(), Vec::new());
    table.for_each_row(|row| {
        let room = [cells.try_reserve(features.len()), labels.try_reserve(1), lines.try_reserve(1)];
        room.into_iter().try_for_each(|room| room.map_err(Error::invalid))?;
        for field in &mut features {
            cells.push(field.read(&table, row, growth)?);
        }
        if let Some(field) = &mut label {
            labels.push(field.read(&table, row, MAX_CLASSES)?);
        }
        lines.push(row.line);
        Ok(())
    })?;
    if lines.is_empty() {
        return Err(Error::invalid("the table has no rows below its header"));
    }
    let (target, targets) = match label {
        None => (Target::None, Targets::None),
        Some(Field { column, categories, .. }) => match categories {
            None => Labels::Numbers { values: labels, width: 1 },
            Some(names) => Labels::Named {
                codes: labels.into_iter().map(|code| code as u32).collect(),
                names: names.names().to_vec(),
            },
        }
        .encode(request, Some(column.name.clone()), &|sample| {
            format!("line {}, column {column}", lines[sample])
        })?,
    };
    let (features, places): (Vec<Feature>, Vec<_>) =
        features.iter().map(|field| field.describe(request.schema.is_some())).unzip();
    let len = features.iter().map(Feature::width).sum();
    let has_categories = places.iter().any(|places: &Vec<u32>| !places.is_empty());
    let is_byte = |&cell: &f32| f32::from(cell as u8) == cell;
    let samples = if has_categories {
        Samples::Floats(one_hot(&cells, &places, len)?)
    } else if len >= MIN_PIXEL_COLUMNS && cells.iter().all(is_byte) {
        Samples::Bytes(collect(cells.iter().map(|&cell| cell as u8))?)
    } else {
        Samples::Floats(cells)
    };
    let white = if has_categories { None } else { samples.white() };
    request.finish(Schema { shape: vec![len], features, white, target }, samples, targets, notes)
}

impl Field<'_> {
    /// A finite number, or the code of a category. New categories are taken up to `most`.
    fn read(&mut self, table: &Table, row: &Row, most: usize) -> Result<f32> {
        let (column, cell) = (self.column, row.cell(self.column.index));
        let Some(categories) = &mut self.categories else {
            return match table.number(row, column)? {
                value if value.is_finite() => Ok(value),
                value if value.is_nan() => Err(row.missing(column)),
                _ => Err(row.error(column, "is infinite, or too large for a 32-bit float")),
            };
        };
        let code = match if most == 0 { categories.find(cell) } else { None } {
            Some(code) => code,
            None if cell.is_empty() || is_missing(cell) && !self.is_declared => {
                return Err(row.missing(column));
            }
            None if most == 0 => {
                let known = list(categories.names());
                return Err(
                    row.error(column, &format!("is not among the training values, {known}"))
                );
            }
            None => categories.add(cell),
        };
        if most > 0 && code as usize >= most {
            return Err(Error::Limit(format!(
                "column {column} has more than {most} different values; leave it out"
            )));
        }
        Ok(code as f32)
    }

    /// The feature, and the place among its categories of each code.
    fn describe(&self, is_ordered: bool) -> (Feature, Vec<u32>) {
        let (categories, places) = match &self.categories {
            None => (Vec::new(), Vec::new()),
            Some(known) if is_ordered => {
                (known.names().to_vec(), (0..known.names().len() as u32).collect())
            }
            Some(found) => found.sorted(),
        };
        (Feature { name: self.column.name.clone(), categories }, places)
    }
}

/// Widens each row of `cells` to `len` values. A column without `places` is a number.
fn one_hot(cells: &[f32], places: &[Vec<u32>], len: usize) -> Result<Vec<f32>> {
    let mut samples = zeros((cells.len() / places.len()).saturating_mul(len))?;
    for (sample, row) in samples.chunks_exact_mut(len).zip(cells.chunks_exact(places.len())) {
        let mut start = 0;
        for (&cell, places) in row.iter().zip(places) {
            match places.is_empty() {
                true => sample[start] = cell,
                false => sample[start + places[cell as usize] as usize] = 1.0,
            }
            start += places.len().max(1);
        }
    }
    Ok(samples)
}

//! Arrays in `.npy` and `.csv` files, as `f32`.

use super::table::{Names, Table};
use super::tensor::Extent;
use super::{extension, idx, npy, parse_file, replace};
use crate::graph::Kind;
use crate::{Error, Result};
use ndarray::{Array2, ArrayD, ArrayViewD, Axis};
use std::io::Write;
use std::path::Path;

/// Reads an `.npy` file of any real number type, or a CSV file of numbers, in which a single row or
/// column is a 1-D array.
pub fn read(path: impl AsRef<Path>) -> Result<ArrayD<f32>> {
    let path = path.as_ref();
    parse_file(path, |bytes| match is_npy(path, bytes) {
        true => parse_npy(bytes),
        false => parse_csv(bytes).map(|matrix| match matrix.dim() {
            (1, _) | (_, 1) => matrix.into_flat().into_dyn(),
            _ => matrix.into_dyn(),
        }),
    })
}

/// As [`read`], but a CSV file keeps its rows and columns, and a 1-D `.npy` array is one row.
pub fn read_matrix(path: impl AsRef<Path>) -> Result<Array2<f32>> {
    let path = path.as_ref();
    parse_file(path, |bytes| {
        if !is_npy(path, bytes) {
            return parse_csv(bytes);
        }
        let array = parse_npy(bytes)?;
        let refusal = Error::Shape(format!("the shape {:?} is not a matrix's", array.shape()));
        let array = if array.ndim() == 1 { array.insert_axis(Axis(0)) } else { array };
        array.into_dimensionality().map_err(|_| refusal)
    })
}

fn is_npy(path: &Path, bytes: &[u8]) -> bool {
    bytes.starts_with(npy::MAGIC) || extension(path) == "npy"
}

/// Parses the bytes of an `.npy` file.
pub fn parse_npy(mut bytes: &[u8]) -> Result<ArrayD<f32>> {
    let extent = Extent::Plain(bytes.len() as u64);
    npy::read(&mut bytes, extent)?.into_floats()
}

/// Parses the bytes of an IDX file, plain or in gzip.
pub fn parse_idx(bytes: &[u8]) -> Result<ArrayD<f32>> {
    idx::parse(bytes)?.into_floats()
}

/// Parses the bytes of a CSV file of numbers. A header of words is skipped.
pub fn parse_csv(bytes: &[u8]) -> Result<Array2<f32>> {
    let table = Table::parse(bytes, Names::Words, None)?;
    let (mut values, mut rows) = (Vec::new(), 0);
    table.for_each_row(|row| {
        values.try_reserve(table.columns().len()).map_err(Error::invalid)?;
        for column in table.columns() {
            values.push(table.number(row, column)?);
        }
        rows += 1;
        Ok(())
    })?;
    if values.is_empty() {
        return Err(Error::invalid("the file holds no row of numbers"));
    }
    Array2::from_shape_vec((rows, table.columns().len()), values).map_err(Error::invalid)
}

/// Writes `.npy` or `.csv`, as the extension says. CSV holds at most two axes; a 1-D array becomes
/// one column.
pub fn write(path: impl AsRef<Path>, array: ArrayViewD<f32>) -> Result<()> {
    write_as(path, array, Kind::F32)
}

/// As [`write()`], with elements of this type in an `.npy` file. They must fit it.
pub fn write_as(path: impl AsRef<Path>, array: ArrayViewD<f32>, kind: Kind) -> Result<()> {
    let path = path.as_ref();
    replace(path, |out| match extension(path).as_str() {
        "npy" => match kind {
            Kind::F32 => npy::write(out, array),
            Kind::I8 => npy::write(out, array.mapv(|element| element as i8).view()),
            Kind::U8 => npy::write(out, array.mapv(|element| element as u8).view()),
            Kind::I32 => npy::write(out, array.mapv(|element| element as i32).view()),
        },
        "csv" => write_csv(out, array),
        _ => Err(Error::invalid("an array's file name must end in .npy or .csv")),
    })
}

fn write_csv(out: &mut impl Write, array: ArrayViewD<f32>) -> Result<()> {
    let columns = match array.shape() {
        [] | [_] => 1,
        &[_, columns] => columns,
        shape => {
            return Err(Error::Shape(format!("CSV cannot hold the shape {shape:?}; write .npy")));
        }
    };
    for (at, &value) in array.iter().enumerate() {
        let end = if (at + 1) % columns == 0 { '\n' } else { ',' };
        write!(out, "{}{end}", Shortest(value))?;
    }
    Ok(())
}

/// Shows a number in the fewest digits that read back to the same bits.
#[derive(Clone, Copy, Debug)]
pub struct Shortest(pub f32);

impl std::fmt::Display for Shortest {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.0 == 0.0 || (1e-4..1e9).contains(&self.0.abs()) {
            true => std::fmt::Display::fmt(&self.0, f),
            false => std::fmt::LowerExp::fmt(&self.0, f),
        }
    }
}

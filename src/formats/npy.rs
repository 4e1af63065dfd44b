//! NumPy's `.npy`, and `.npz`, which is a zip of them.
//!
//! ```text
//! \x93NUMPY major minor length | {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)} | values
//! ```
//!
//! The header's three entries are picked out here because `npyz` trusts it: it allocates the stated
//! length, multiplies the shape unchecked and parses nested brackets in exponential time.

use super::tensor::{Extent, Kind, Layout, Tensor, fill};
use crate::{Error, Result};
use ndarray::ArrayViewD;
use npyz::{Endianness, TypeChar, TypeStr, WriterBuilder};
use std::io::{Read, Seek, SeekFrom, Write};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: usize = 1 << 16;

pub(crate) fn read(input: &mut dyn Read, extent: Extent) -> Result<Tensor> {
    let mut start = [0; 8];
    fill(input, &mut start)?;
    let length_bytes = match start.strip_prefix(MAGIC) {
        Some([1, _]) => 2,
        Some([2 | 3, _]) => 4,
        _ => return Err(Error::invalid("this is not an .npy file")),
    };
    let mut length = [0; 4];
    fill(input, &mut length[..length_bytes])?;
    let length = u32::from_le_bytes(length) as usize;
    if length > MAX_HEADER_BYTES {
        return Err(Error::Limit(format!("the header is longer than {MAX_HEADER_BYTES} bytes")));
    }
    let mut header = vec![0; length];
    fill(input, &mut header)?;
    layout(&String::from_utf8_lossy(&header).replace('"', "'").replace(' ', ""))?
        .read(input, extent)
}

fn layout(header: &str) -> Result<Layout> {
    let damaged = || Error::invalid("the .npy header is damaged");
    let entry = |start: &str, end: char| {
        let value = header.split_once(start).and_then(|(_, rest)| rest.split_once(end));
        value.map(|(value, _)| value).ok_or_else(damaged)
    };
    if header.contains("'descr':[") {
        return Err(Error::invalid("the array has named fields; save a plain array of numbers"));
    }
    let name = entry("'descr':'", '\'')?;
    let unsupported = || {
        Error::Invalid(format!(
            "cannot read NumPy's type {name:?}; convert the array with astype(\"float32\")"
        ))
    };
    let item: TypeStr = name.parse().map_err(|_| unsupported())?;
    let kind = match item.type_char() {
        TypeChar::Bool | TypeChar::Uint => Kind::Unsigned,
        TypeChar::Int => Kind::Signed,
        TypeChar::Float => Kind::Float,
        TypeChar::UnicodeStr => Kind::Text,
        _ => return Err(unsupported()),
    };
    let lengths = entry("'shape':(", ')')?.split_terminator(',');
    let shape = lengths.map(|len| len.trim_end_matches('L').parse().map_err(|_| damaged()));
    Ok(Layout {
        shape: shape.collect::<Result<_>>()?,
        kind,
        item_bytes: item.num_bytes().ok_or_else(unsupported)?,
        big_endian: item.endianness() == Endianness::Big,
        fortran_order: match header.split_once("'fortran_order':") {
            Some((_, rest)) if rest.starts_with("True") => true,
            Some((_, rest)) if rest.starts_with("False") => false,
            _ => return Err(damaged()),
        },
    })
}

pub(super) fn write<T: npyz::AutoSerialize + Copy>(
    out: impl Write,
    array: ArrayViewD<T>,
) -> Result<()> {
    let shape: Vec<u64> = array.shape().iter().map(|&len| len as u64).collect();
    let options = npyz::WriteOptions::<T>::new().default_dtype().shape(&shape);
    let mut writer = options.writer(out).begin_nd()?;
    writer.extend(array.iter().copied())?;
    Ok(writer.finish()?)
}

/// An `.npz` file, whose arrays are unpacked only when asked for.
pub(crate) struct Archive<R> {
    zip: zip::ZipArchive<R>,
    len: u64,
}

impl<R: Read + Seek> Archive<R> {
    pub(crate) fn new(mut input: R) -> Result<Self> {
        let len = input.seek(SeekFrom::End(0))?;
        Ok(Self { zip: zip::ZipArchive::new(input).map_err(Error::invalid)?, len })
    }

    /// The arrays' names, sorted.
    pub(crate) fn names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for name in self.zip.file_names() {
            names.extend(name.map_err(Error::invalid)?.strip_suffix(".npy").map(String::from));
        }
        names.sort();
        Ok(names)
    }

    pub(crate) fn read(&mut self, name: &str) -> Result<Tensor> {
        let mut entry = self.zip.by_name(&format!("{name}.npy")).map_err(Error::invalid)?;
        let held = entry.compressed_size().min(self.len);
        let extent = match entry.compression() {
            zip::CompressionMethod::Stored => Extent::Plain(held),
            _ => Extent::Compressed(held),
        };
        read(&mut entry, extent)
    }
}

//! IDX, the format of MNIST, plain or in gzip.
//!
//! ```text
//! 0 0 type rank | rank lengths, as u32 | values in row-major order      (all big-endian)
//! ```

use super::tensor::{Extent, Kind, Layout, Tensor, fill};
use crate::{Error, Result};
use std::io::{BufRead, Read};

/// Reads the array from an input of `len` bytes.
pub(crate) fn read(input: &mut dyn BufRead, len: u64) -> Result<Tensor> {
    if input.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        read_plain(&mut flate2::bufread::MultiGzDecoder::new(input), Extent::Compressed(len))
    } else {
        read_plain(input, Extent::Plain(len))
    }
}

pub(crate) fn parse(mut bytes: &[u8]) -> Result<Tensor> {
    let len = bytes.len() as u64;
    read(&mut bytes, len)
}

fn read_plain(input: &mut dyn Read, extent: Extent) -> Result<Tensor> {
    let mut magic = [0; 4];
    fill(input, &mut magic)?;
    let (kind, item_bytes) = match magic {
        [0, 0, 0x08, _] => (Kind::Unsigned, 1),
        [0, 0, 0x09, _] => (Kind::Signed, 1),
        [0, 0, 0x0b, _] => (Kind::Signed, 2),
        [0, 0, 0x0c, _] => (Kind::Signed, 4),
        [0, 0, 0x0d, _] => (Kind::Float, 4),
        [0, 0, 0x0e, _] => (Kind::Float, 8),
        _ => return Err(Error::invalid("this is not an IDX file")),
    };
    let mut lengths = vec![[0; 4]; magic[3].into()];
    fill(input, lengths.as_flattened_mut())?;
    let shape = lengths.into_iter().map(|len| u32::from_be_bytes(len).into()).collect();
    Layout { shape, kind, item_bytes, big_endian: true, fortran_order: false }.read(input, extent)
}

//! What `.npy` and IDX share: a shape, then packed numbers of one type, perhaps compressed.

use super::cut_short;
use crate::buffer::zeros;
use crate::{Error, Result};
use ndarray::{ArrayD, IxDyn, ShapeBuilder};
use std::collections::HashMap;
use std::io::{ErrorKind, Read};

const MAX_RANK: usize = 32;
const MAX_TEXTS: usize = 1 << 16;
/// The most rows that an array without values may claim, since no bytes vouch for them.
const MAX_EMPTY_LEN: u64 = 1 << 24;
/// Compressed data may always unpack to this many bytes, and beyond it to [`MAX_EXPANSION`] times
/// its size. Real images reach about 5 times, and deflate's ceiling is about 1000.
const FREE_EXPANSION_BYTES: u64 = 32 << 20;
const MAX_EXPANSION: u64 = 200;

/// An array as a file holds it. Bytes stay bytes, so that images take no more room than on disk.
#[derive(Debug)]
pub(crate) enum Tensor {
    Bytes(ArrayD<u8>),
    Floats(ArrayD<f32>),
    /// Each item is an index into the distinct texts.
    Text(ArrayD<u32>, Vec<String>),
}

impl Tensor {
    pub(crate) fn shape(&self) -> &[usize] {
        match self {
            Self::Bytes(array) => array.shape(),
            Self::Floats(array) => array.shape(),
            Self::Text(array, _) => array.shape(),
        }
    }

    pub(crate) fn into_floats(self) -> Result<ArrayD<f32>> {
        match self {
            Self::Floats(floats) => Ok(floats),
            Self::Bytes(bytes) => {
                let mut floats = zeros(bytes.len())?;
                floats.iter_mut().zip(&bytes).for_each(|(float, &byte)| *float = byte.into());
                ArrayD::from_shape_vec(bytes.raw_dim(), floats).map_err(Error::invalid)
            }
            Self::Text(..) => Err(Error::invalid("the array holds text, not numbers")),
        }
    }
}

/// How many bytes stand behind a header.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    Plain(u64),
    Compressed(u64),
}

impl Extent {
    fn admit(self, claimed: u64) -> Result<()> {
        match self {
            Self::Plain(held) if claimed > held => Err(cut_short(claimed, held)),
            Self::Compressed(held)
                if claimed > FREE_EXPANSION_BYTES.max(held.saturating_mul(MAX_EXPANSION)) =>
            {
                Err(Error::Limit(format!(
                    "its header claims {claimed} bytes from {held} compressed ones, past the limit \
                     of {MAX_EXPANSION} to 1; if the file is sound, store it uncompressed"
                )))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Unsigned,
    Signed,
    Float,
    /// UTF-32, padded with zeros.
    Text,
}

/// What a header says about the data after it.
pub(super) struct Layout {
    pub shape: Vec<u64>,
    pub kind: Kind,
    pub item_bytes: usize,
    pub big_endian: bool,
    pub fortran_order: bool,
}

impl Layout {
    /// Reads the data, which must end where the input does.
    pub(super) fn read(&self, input: &mut dyn Read, extent: Extent) -> Result<Tensor> {
        extent.admit(self.data_bytes()?)?;
        macro_rules! floats {
            ($type:ty, $convert:expr) => {
                Tensor::Floats(
                    self.numbers(input, |bytes| $convert(<$type>::from_le_bytes(bytes)))?,
                )
            };
            ($type:ty) => {
                floats!($type, |value| value as f32)
            };
        }
        let tensor = match (self.kind, self.item_bytes) {
            (Kind::Unsigned, 1) => Tensor::Bytes(self.numbers(input, u8::from_le_bytes)?),
            (Kind::Unsigned, 2) => floats!(u16),
            (Kind::Unsigned, 4) => floats!(u32),
            (Kind::Unsigned, 8) => floats!(u64),
            (Kind::Signed, 1) => floats!(i8),
            (Kind::Signed, 2) => floats!(i16),
            (Kind::Signed, 4) => floats!(i32),
            (Kind::Signed, 8) => floats!(i64),
            (Kind::Float, 2) => floats!(half::f16, f32::from),
            (Kind::Float, 4) => floats!(f32, f32::from),
            (Kind::Float, 8) => floats!(f64),
            (Kind::Text, 4..=4096) => self.texts(input)?,
            (_, size) => return Err(Error::Invalid(format!("cannot read items of {size} bytes"))),
        };
        // Reading to the end also makes a decompressor verify its checksum.
        match input.read(&mut [0])? {
            0 => Ok(tensor),
            _ => Err(Error::invalid("the file holds more data than its header describes")),
        }
    }

    fn data_bytes(&self) -> Result<u64> {
        let empty = self.shape.contains(&0);
        let most = if empty { MAX_EMPTY_LEN } else { isize::MAX as u64 };
        let item_bytes = if empty { 1 } else { self.item_bytes.max(1) as u64 };
        if self.shape.len() > MAX_RANK {
            return Err(Error::Limit(format!("an array may have at most {MAX_RANK} axes")));
        }
        match self.shape.iter().try_fold(item_bytes, |bytes, &len| bytes.checked_mul(len.max(1))) {
            Some(bytes) if bytes <= most => Ok(if empty { 0 } else { bytes }),
            _ => Err(Error::Limit(format!("the header's shape {:?} is too large", self.shape))),
        }
    }

    fn len(&self) -> usize {
        self.shape.iter().product::<u64>() as usize
    }

    fn shaped<T>(&self, values: Vec<T>) -> Result<ArrayD<T>> {
        let shape: Vec<usize> = self.shape.iter().map(|&len| len as usize).collect();
        ArrayD::from_shape_vec(IxDyn(&shape).set_f(self.fortran_order), values)
            .map_err(Error::invalid)
    }

    fn numbers<T: bytemuck::Zeroable, const N: usize>(
        &self,
        input: &mut dyn Read,
        from_le_bytes: impl Fn([u8; N]) -> T,
    ) -> Result<ArrayD<T>> {
        let mut values = zeros(self.len())?;
        let mut buffer = vec![[0; N]; values.len().clamp(1, (1 << 17) / N)];
        for block in values.chunks_mut(buffer.len()) {
            let items = &mut buffer[..block.len()];
            fill(input, items.as_flattened_mut())?;
            if self.big_endian {
                items.iter_mut().for_each(|item| item.reverse());
            }
            block.iter_mut().zip(items).for_each(|(value, item)| *value = from_le_bytes(*item));
        }
        self.shaped(values)
    }

    fn texts(&self, input: &mut dyn Read) -> Result<Tensor> {
        let (mut codes, mut texts, mut seen) = (zeros(self.len())?, Vec::new(), HashMap::new());
        let mut item = vec![[0; 4]; self.item_bytes / 4];
        let decode = if self.big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        for code in &mut codes {
            fill(input, item.as_flattened_mut())?;
            let points = item.iter().map(|&point| decode(point)).take_while(|&point| point != 0);
            let text = points.map(char::from_u32).collect::<Option<String>>();
            let text = text.ok_or_else(|| Error::invalid("the array's text is not Unicode"))?;
            *code = *seen.entry(text).or_insert_with_key(|text| {
                texts.push(text.clone());
                texts.len() as u32 - 1
            });
            if texts.len() > MAX_TEXTS {
                return Err(Error::Limit(format!("the array has over {MAX_TEXTS} distinct texts")));
            }
        }
        Ok(Tensor::Text(self.shaped(codes)?, texts))
    }
}

/// `read_exact`, with a message that people can act on.
pub(super) fn fill(input: &mut dyn Read, buffer: &mut [u8]) -> Result<()> {
    input.read_exact(buffer).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => Error::invalid("the file is cut short"),
        _ => error.into(),
    })
}

//! The store of a data set's raw values.

use super::collect;
use crate::{Error, Result};
use ndarray::{ArrayBase, ArrayD, Data, Dimension};

/// Raw values, one sample after another, each in row-major order such as `[C][H][W]`.
#[derive(Clone, Debug, PartialEq)]
pub enum Samples {
    /// Pixels, at a quarter of the size of floats.
    Bytes(Vec<u8>),
    /// Any other values. All are finite.
    Floats(Vec<f32>),
}

impl Samples {
    /// 1 or 255, whichever first bounds the values, if they could be pixels.
    pub(super) fn white(&self) -> Option<f32> {
        let (least, most) = match self {
            Self::Bytes(bytes) => (0.0, bytes.iter().fold(0, |most, &byte| byte.max(most)).into()),
            Self::Floats(floats) => floats
                .iter()
                .fold((0f32, 0f32), |(least, most), &value| (least.min(value), most.max(value))),
        };
        [1.0, 255.0].into_iter().find(|&white| least >= 0.0 && most <= white)
    }
}

/// A number type that samples can be given in: `u8`, which stays bytes, `f32` or `f64`.
pub trait Element: Copy {
    /// Takes the values into a store.
    fn store(values: Vec<Self>) -> Result<Samples>;
}

impl Element for u8 {
    fn store(values: Vec<u8>) -> Result<Samples> {
        Ok(Samples::Bytes(values))
    }
}

impl Element for f32 {
    fn store(values: Vec<f32>) -> Result<Samples> {
        Ok(Samples::Floats(values))
    }
}

impl Element for f64 {
    fn store(values: Vec<f64>) -> Result<Samples> {
        collect(values.iter().map(|&value| value as f32)).map(Samples::Floats)
    }
}

/// The values in row-major order, with no copy if the array owns them in that order.
pub(super) fn row_major<T: Copy>(
    array: ArrayBase<impl Data<Elem = T>, impl Dimension>,
) -> Result<Vec<T>> {
    if !array.is_standard_layout() {
        return collect(array.iter().copied());
    }
    let (len, array): (_, ArrayD<T>) = (array.len(), array.into_owned().into_dyn());
    let (mut values, start) = array.into_raw_vec_and_offset();
    values.drain(..start.unwrap_or(0));
    values.truncate(len);
    Ok(values)
}

/// Refuses NaN and infinity among rows of `width` values.
pub(super) fn check_finite(values: &[f32], width: usize, what: &str) -> Result<()> {
    match values.iter().position(|value| !value.is_finite()) {
        None => Ok(()),
        Some(at) => Err(Error::Invalid(format!(
            "the {what} hold {} in row {}, column {} (counting from 1); fill it in or remove the row",
            values[at],
            at / width + 1,
            at % width + 1
        ))),
    }
}

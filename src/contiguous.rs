//! Between arrays of any strides and the plain slices that plans take.

use crate::buffer::zeros;
use crate::{Error, Result};
use ndarray::{Array, ArrayRef, Dimension};
use std::borrow::Cow;

/// An array of zeros, or an error if memory is short.
pub(crate) fn zeroed<D: Dimension>(shape: D) -> Result<Array<f32, D>> {
    let len = shape.size_checked().ok_or(convlane_kernels::Error::Overflow)?;
    Array::from_shape_vec(shape, zeros(len)?).map_err(Error::invalid)
}

/// The elements in row-major order, copied only if they do not lie so.
#[inline]
pub(crate) fn elements<D: Dimension>(array: &ArrayRef<f32, D>) -> Result<Cow<'_, [f32]>> {
    if let Some(slice) = array.as_slice() {
        return Ok(slice.into());
    }
    let mut copy = zeroed(array.raw_dim())?;
    copy.assign(array);
    Ok(copy.into_raw_vec_and_offset().0.into())
}

/// Lets `write` produce all of an array's elements in row-major order.
#[inline]
pub(crate) fn overwrite<D: Dimension>(
    array: &mut ArrayRef<f32, D>,
    write: impl FnOnce(&mut [f32]) -> Result<()>,
) -> Result<()> {
    if let Some(slice) = array.as_slice_mut() {
        return write(slice);
    }
    let mut copy = zeroed(array.raw_dim())?;
    write(copy.as_slice_mut().expect("a new array is contiguous"))?;
    array.assign(&copy);
    Ok(())
}

/// Checks an array's shape.
#[inline]
pub(crate) fn expect_shape(name: &str, found: &[usize], expected: &[usize]) -> Result<()> {
    if found.iter().eq(expected) {
        return Ok(());
    }
    Err(Error::Shape(format!("{name} has shape {found:?} but must have shape {expected:?}")))
}

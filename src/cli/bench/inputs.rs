//! The sizes that forms read from the command line, and the numbers that they work on.

use convlane::ndarray::{Array, Array1, Axis, Dimension, IntoDimension};
use convlane::{Error, Result};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

/// The most elements in one array: 4 GB of them.
const MOST_ELEMENTS: usize = 1 << 30;
const LINE: usize = 64 / size_of::<f32>();

/// Reads a size of at least 1.
pub(super) fn size(text: &str) -> Result<usize> {
    let size = text.parse().ok().filter(|&size| size > 0);
    size.ok_or_else(|| Error::Invalid(format!("`{text}` is not a whole number of at least 1")))
}

/// Reads `N` sizes joined by `x`.
pub(super) fn sides<const N: usize>(text: &str) -> Result<[usize; N]> {
    let sides: Vec<_> = text.split(['x', 'X']).map(size).collect::<Result<_>>()?;
    sides.try_into().map_err(|_| Error::Invalid(format!("expected {N} sizes joined by x")))
}

/// Writes sizes as [`sides`] reads them.
pub(super) fn joined(sides: &[usize]) -> String {
    sides.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

/// The number of elements in an array of that shape, if it is not too large to time.
pub(super) fn elements(shape: &[usize]) -> Result<usize> {
    let count = shape.iter().try_fold(1, |count: usize, &side| count.checked_mul(side));
    count.filter(|&count| count <= MOST_ELEMENTS).ok_or_else(|| {
        Error::Limit(format!(
            "an array of {} is above bench's limit of 2^30 elements",
            joined(shape)
        ))
    })
}

/// Zeros that start on a cache line, so that the allocator's luck does not show in the timings.
pub(super) fn zeros(len: usize) -> Result<Array1<f32>> {
    let storage = bytemuck::allocation::try_zeroed_vec::<f32>(elements(&[len])? + LINE)
        .map_err(|()| Error::OutOfMemory { bytes: len.saturating_mul(size_of::<f32>()) })?;
    let start = storage.as_ptr().addr().wrapping_neg() / size_of::<f32>() % LINE;
    Ok(Array1::from(storage).slice_axis_move(Axis(0), (start..start + len).into()))
}

/// A row-major array of uniform values in -1..1, aligned as [`zeros`].
pub(super) fn random<S: IntoDimension>(shape: S, seed: u64) -> Result<Array<f32, S::Dim>> {
    let (shape, mut generator) = (shape.into_dimension(), SmallRng::seed_from_u64(seed));
    let mut values = zeros(elements(shape.as_array_view().as_slice().unwrap_or_default())?)?;
    values.map_inplace(|value| *value = generator.random_range(-1.0..1.0));
    values.into_shape_with_order(shape).map_err(Error::invalid)
}

/// The elements of an array that [`random`] made.
pub(super) fn flat<D: Dimension>(array: &Array<f32, D>) -> &[f32] {
    array.as_slice().expect("bench's arrays are row-major")
}

/// The memory of an array that [`zeros`] made, as another type.
pub(super) fn cast<T: bytemuck::Pod>(array: &mut Array1<f32>) -> &mut [T] {
    bytemuck::cast_slice_mut(array.as_slice_mut().expect("bench's arrays are row-major"))
}

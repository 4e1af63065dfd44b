//! Works out which axes of an array are samples, channels and pixels.
//!
//! ```text
//! [N]  [N, F]       features
//! [N, H, W]         grey images, if they are bytes or about square; otherwise [N, C, L] signals
//! [N, H, W, C]      images with the channels last, if C is at most 4 and H is not
//! [N, C, H, W]      images
//! ```

use crate::data::samples::row_major;
use crate::data::{Element, Samples};
use crate::{Error, Result};
use ndarray::{ArrayD, Axis};

const MAX_COLOURS: usize = 4;
const MIN_IMAGE_SIDE: usize = 8;

/// The samples with their channels first, and the shape of one, which must fit `wanted` if given.
pub(super) fn arrange<T: Element>(
    mut array: ArrayD<T>,
    wanted: Option<&[usize]>,
) -> Result<(Samples, Vec<usize>)> {
    let found = array.shape().to_vec();
    let is_one_sample = |wanted| match found[..] {
        [_] => fits(&found, wanted),
        _ => !fits(&found[1..], wanted) && has_axes(&found, wanted),
    };
    if found.is_empty() || wanted.is_some_and(is_one_sample) {
        array = array.insert_axis(Axis(0));
    }
    let is_exact = wanted == Some(&array.shape()[1..]);
    let shape = match array.shape()[1..] {
        [] => vec![1],
        [height, width] if size_of::<T>() == 1 || is_squarish(height, width) => {
            vec![1, height, width]
        }
        [height, width, colours] if has_channels_last(height, colours) && !is_exact => {
            array = array.permuted_axes(vec![0, 3, 1, 2]);
            vec![colours, height, width]
        }
        ref shape => shape.to_vec(),
    };
    if let Some(wanted) = wanted.filter(|wanted| !fits(&shape, wanted)) {
        return Err(Error::Shape(format!(
            "the array's shape is {found:?}, but each sample must have the shape {wanted:?}"
        )));
    }
    Ok((T::store(row_major(array)?)?, shape))
}

fn is_squarish(height: usize, width: usize) -> bool {
    height.min(width) >= MIN_IMAGE_SIDE.max(height.max(width).div_ceil(2))
}

fn has_channels_last(first: usize, last: usize) -> bool {
    last <= MAX_COLOURS && first > MAX_COLOURS
}

/// Whether the shapes differ only by axes of length 1, or by `found` having its channels last.
fn has_axes(found: &[usize], wanted: &[usize]) -> bool {
    let long =
        |shape: &[usize]| shape.iter().copied().filter(|&side| side != 1).collect::<Vec<_>>();
    match *found {
        _ if found == wanted => true,
        [height, width, colours] if has_channels_last(height, colours) => {
            long(&[colours, height, width]) == long(wanted)
        }
        _ => long(found) == long(wanted),
    }
}

/// As [`has_axes`], or one shape is the other flattened.
fn fits(found: &[usize], wanted: &[usize]) -> bool {
    let len = |shape: &[usize]| shape.iter().try_fold(1usize, |len, &side| len.checked_mul(side));
    has_axes(found, wanted) || len(found) == len(wanted) && (found.len() == 1 || wanted.len() == 1)
}

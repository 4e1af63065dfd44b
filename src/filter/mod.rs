//! Image filters.
//!
//! ```
//! use convlane::filter::{Border, Kernel, filter};
//! use convlane::ndarray::array;
//!
//! let image = array![[0., 0., 1., 1.], [0., 0., 1., 1.]];
//! let edges = filter(&convlane::Engine::default(), image.view(), &Kernel::sobel_x(), Border::Replicate)?;
//! assert_eq!(edges.row(0), array![0., 4., 4., 0.]);
//! # Ok::<(), convlane::Error>(())
//! ```

mod effect;
mod kernel;
mod levels;

pub use convlane_kernels::filter::Border;
pub use effect::Effect;
pub use kernel::Kernel;
pub use levels::{show_signed, stretch_contrast};

use crate::buffer::with_scratch;
use crate::contiguous::{elements, expect_shape, overwrite, zeroed};
use crate::{Engine, Error, Result};
use convlane_kernels::filter::{Plan, Shape};
use ndarray::{Array, ArrayView, ArrayViewMut, Dimension};

/// Correlates each plane of an image with a kernel, as `scipy.ndimage.correlate` does. The last
/// two axes are the height and width; any before them, such as colours, are filtered alike.
pub fn filter<D: Dimension>(
    engine: &Engine,
    image: ArrayView<f32, D>,
    kernel: &Kernel,
    border: Border,
) -> Result<Array<f32, D>> {
    let mut output = zeroed(image.raw_dim())?;
    filter_into(engine, image, kernel, border, output.view_mut()).map(|()| output)
}

/// [`filter`] into an existing array of the image's shape.
pub fn filter_into<D: Dimension>(
    engine: &Engine,
    image: ArrayView<f32, D>,
    kernel: &Kernel,
    border: Border,
    mut output: ArrayViewMut<f32, D>,
) -> Result<()> {
    let Some((outer, &size)) = image.shape().split_last_chunk() else {
        return Err(Error::Shape(format!(
            "an image needs two axes, not shape {:?}",
            image.shape()
        )));
    };
    expect_shape("the output", output.shape(), image.shape())?;
    let (planes, separable) = (outer.iter().product(), kernel.is_two_pass());
    let shape = Shape { planes, image: size, kernel: kernel.shape(), separable, border };
    let (plan, image) = (Plan::new(engine.backend(), shape)?, elements(&image)?);
    with_scratch(plan.scratch_len(engine.threads()), |scratch| {
        overwrite(&mut output, |output| {
            Ok(plan.run(kernel.packed(), &image, output, scratch, engine)?)
        })
    })
}

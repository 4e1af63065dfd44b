//! From `ndarray`'s views to the core's. No slice can cover a strided view, because the gaps may
//! be borrowed elsewhere, so this is the one place outside the core that needs `unsafe`.

use convlane_kernels::gemm::{Matrix, MatrixMut};
use ndarray::{ArrayView2, ArrayViewMut2};

#[inline]
pub(crate) fn matrix(view: ArrayView2<'_, f32>) -> Matrix<'_> {
    let strides = [view.strides()[0], view.strides()[1]];
    // SAFETY: the view borrows exactly these elements for the same lifetime.
    unsafe { Matrix::from_raw_parts(view.as_ptr(), view.dim().into(), strides) }
}

#[inline]
pub(crate) fn matrix_mut(mut view: ArrayViewMut2<'_, f32>) -> MatrixMut<'_> {
    let strides = [view.strides()[0], view.strides()[1]];
    // SAFETY: a mutable view's elements are distinct, and it gives up its exclusive borrow here.
    unsafe { MatrixMut::from_raw_parts(view.as_mut_ptr(), view.dim().into(), strides) }
}

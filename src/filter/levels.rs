//! Maps that bring an image's values into the range from 0 (black) to 1 (white).

use ndarray::{ArrayView, ArrayViewMut, Dimension};

/// The least and the greatest finite value.
fn extent<D: Dimension>(image: ArrayView<f32, D>) -> [f64; 2] {
    let widen = |[low, high]: [f32; 2], &value: &f32| match value.is_finite() {
        true => [low.min(value), high.max(value)],
        false => [low, high],
    };
    image.fold([f32::INFINITY, f32::NEG_INFINITY], widen).map(f64::from)
}

/// Maps the darkest value to 0 and the brightest to 1. All planes share the map, which keeps the
/// hues. A flat image stays as it is.
pub fn stretch_contrast<D: Dimension>(mut image: ArrayViewMut<f32, D>) {
    let [low, high] = extent(image.view());
    if low < high {
        image.mapv_inplace(|value| ((f64::from(value) - low) / (high - low)) as f32);
    }
}

/// Maps 0 to mid-grey and the strongest response to black or white, by its sign. Responses up to
/// `noise` count as none, so that rounding errors in a flat image are not magnified.
pub fn show_signed<D: Dimension>(mut response: ArrayViewMut<f32, D>, noise: f32) {
    let [low, high] = extent(response.view());
    let peak = high.max(-low);
    let scale = if peak > noise.into() { 0.5 / peak } else { 0.0 };
    response.mapv_inplace(|value| (0.5 + f64::from(value) * scale) as f32);
}

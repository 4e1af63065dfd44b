//! Filters by name, and how their results become pictures.

use super::{Border, Kernel, filter, show_signed, stretch_contrast};
use crate::contiguous::expect_shape;
use crate::{Engine, Error, Result};
use ndarray::{Array3, ArrayView2, ArrayView3, Zip};
use std::str::FromStr;

/// What to do to a picture.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Correlates with a kernel.
    Kernel(Kernel),
    /// The length of the gradient whose components these two kernels give.
    Gradient([Kernel; 2]),
    /// Stretches the values to the whole range.
    Contrast,
}

impl Effect {
    /// The names that [`FromStr`] reads.
    pub const NAMES: &str = "sobel, sobel-x, sobel-y, prewitt, prewitt-x, prewitt-y, diagonal, \
        antidiagonal, laplacian, box[:SIDE], gaussian[:SIGMA], sharpen, contrast";

    /// The effect's own numbers for `[planes, height, width]`, which may be of any sign and size.
    pub fn response(
        &self,
        engine: &Engine,
        planes: ArrayView3<f32>,
        border: Border,
    ) -> Result<Array3<f32>> {
        self.combine(planes, |kernel| filter(engine, planes, kernel, border))
    }

    /// The response, given the way to apply one kernel to `planes`.
    fn combine(
        &self,
        planes: ArrayView3<f32>,
        correlate: impl Fn(&Kernel) -> Result<Array3<f32>>,
    ) -> Result<Array3<f32>> {
        match self {
            Self::Kernel(kernel) => correlate(kernel),
            Self::Gradient([across, down]) => {
                let (mut length, down) = (correlate(across)?, correlate(down)?);
                let square = |value: f32| f64::from(value) * f64::from(value);
                length.zip_mut_with(&down, |x, &y| *x = (square(*x) + square(y)).sqrt() as f32);
                Ok(length)
            }
            Self::Contrast => {
                let mut stretched = planes.to_owned();
                stretch_contrast(stretched.view_mut());
                Ok(stretched)
            }
        }
    }

    /// The effect on a picture whose values run from 0 to 1, made fit to look at:
    ///
    /// - a kernel whose weights cancel gives mid-grey for no response, and black or white for the
    ///   strongest;
    /// - a gradient gives black for none, and white for the strongest;
    /// - each pixel counts by its `opacity`, so hidden colours change nothing that is seen.
    pub fn render(
        &self,
        engine: &Engine,
        planes: ArrayView3<f32>,
        opacity: Option<ArrayView2<f32>>,
        border: Border,
    ) -> Result<Array3<f32>> {
        let mut picture = match opacity {
            Some(opacity) => self.visible_response(engine, planes, opacity, border)?,
            None => self.response(engine, planes, border)?,
        };
        let (Self::Kernel(kernel) | Self::Gradient([kernel, _])) = self else { return Ok(picture) };
        let [positive, negative] = kernel.sums_by_sign();
        let noise = 4.0 * f32::EPSILON * (positive + negative) as f32;
        if let Self::Gradient(_) = self {
            let peak = picture.fold(0.0, |peak, &length| length.max(peak));
            picture /= if peak > noise { peak } else { 1.0 };
        } else if (positive - negative).abs() < 0.01 * positive {
            show_signed(picture.view_mut(), noise);
        }
        Ok(picture)
    }

    /// The response of the pixels that show, and 0 for the others.
    fn visible_response(
        &self,
        engine: &Engine,
        planes: ArrayView3<f32>,
        opacity: ArrayView2<f32>,
        border: Border,
    ) -> Result<Array3<f32>> {
        expect_shape("the opacity", opacity.shape(), &planes.shape()[1..])?;
        let hide = |planes: &mut Array3<f32>, level: f32| {
            let pixels = Zip::from(planes).and_broadcast(opacity);
            pixels.for_each(|value, &opacity| *value = if opacity > 0.0 { *value } else { level });
        };
        // A NaN is outside the range that the contrast is stretched to.
        let mut shown = planes.to_owned();
        hide(&mut shown, f32::NAN);
        let mut response = self.combine(shown.view(), |kernel| {
            let mut weighted = filter(engine, (&planes * &opacity).view(), kernel, border)?;
            let visible = filter(engine, opacity, kernel, border)?;
            let all = filter(engine, opacity.mapv(|_| 1.0).view(), kernel, border)?;
            let is_blur = kernel.sums_by_sign()[1] == 0.0;
            let pixels = Zip::from(&mut weighted).and(planes).and_broadcast(&visible);
            // What is hidden counts as the visible mean in a blur, and otherwise as the centre.
            pixels.and_broadcast(&all).for_each(|sum, &centre, &visible, &all| {
                *sum += (all - visible)
                    * if is_blur && visible > 0.0 { *sum / visible } else { centre };
            });
            Ok(weighted)
        })?;
        hide(&mut response, 0.0);
        Ok(response)
    }
}

impl FromStr for Effect {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.to_ascii_lowercase().replace('_', "-");
        let unreadable =
            |what| Error::Invalid(format!("{text}: what follows the colon must be {what}"));
        let kernel = match text
            .split_once(':')
            .map(|(name, value)| (name.to_ascii_lowercase(), value))
        {
            Some((name, side)) if name == "box" => {
                Kernel::box_blur(side.parse().map_err(|_| unreadable("a whole number"))?)?
            }
            Some((name, sigma)) if name == "gaussian" => {
                Kernel::gaussian(sigma.parse().map_err(|_| unreadable("a number"))?)?
            }
            _ => match name.as_str() {
                "sobel" => return Ok(Self::Gradient([Kernel::sobel_x(), Kernel::sobel_y()])),
                "prewitt" => return Ok(Self::Gradient([Kernel::prewitt_x(), Kernel::prewitt_y()])),
                "contrast" => return Ok(Self::Contrast),
                "sobel-x" => Kernel::sobel_x(),
                "sobel-y" => Kernel::sobel_y(),
                "prewitt-x" => Kernel::prewitt_x(),
                "prewitt-y" => Kernel::prewitt_y(),
                "diagonal" => Kernel::diagonal(),
                "antidiagonal" => Kernel::antidiagonal(),
                "laplacian" => Kernel::laplacian(),
                "box" => Kernel::box_blur(3)?,
                "gaussian" => Kernel::gaussian(1.0)?,
                "sharpen" => Kernel::sharpen(),
                _ => {
                    return Err(Error::Invalid(format!(
                        "unknown filter {text}; choose from {}",
                        Self::NAMES
                    )));
                }
            },
        };
        Ok(Self::Kernel(kernel))
    }
}

//! The weights of an image filter.

use crate::contiguous::elements;
use crate::{Error, Result};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2};

/// A filter's weights. Element `[height / 2, width / 2]` lies over the pixel being computed.
#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    shape: [usize; 2],
    /// A column and then a row for two passes; otherwise every weight, row by row.
    packed: Vec<f32>,
    two_pass: bool,
}

impl Kernel {
    /// The longest side of a box or Gaussian kernel.
    pub const MAX_SIDE: usize = 8191;

    /// Any weights. If they are a column times a row to within rounding, they run as that.
    pub fn new(weights: ArrayView2<f32>) -> Result<Self> {
        let shape = checked_shape(weights.dim().into())?;
        match pays_to_separate(shape).then(|| factors(weights)).flatten() {
            Some((column, row)) => Self::separable(column.view(), row.view()),
            None => Ok(Self { shape, packed: elements(&weights)?.into(), two_pass: false }),
        }
    }

    /// The weights `column[i] * row[j]`. They run as two passes, unless so few that one is faster.
    pub fn separable(column: ArrayView1<f32>, row: ArrayView1<f32>) -> Result<Self> {
        let shape = checked_shape([column.len(), row.len()])?;
        let two_pass = pays_to_separate(shape);
        let packed = match two_pass {
            true => [elements(&column)?, elements(&row)?].concat(),
            false => column.iter().flat_map(|a| row.iter().map(move |b| a * b)).collect(),
        };
        Ok(Self { shape, packed, two_pass })
    }

    /// The mean of a square of `side` pixels.
    pub fn box_blur(side: usize) -> Result<Self> {
        if !(1..=Self::MAX_SIDE).contains(&side) {
            let most = Self::MAX_SIDE;
            return Err(Error::Invalid(format!("a box's side must be 1 to {most}, not {side}")));
        }
        let weights = Array1::from_elem(side, 1.0 / side as f32);
        Self::separable(weights.view(), weights.view())
    }

    /// A Gaussian blur, cut off at four standard deviations as in `scipy.ndimage`.
    pub fn gaussian(sigma: f32) -> Result<Self> {
        let most = Self::MAX_SIDE / 8;
        if !(sigma > 0.0 && sigma <= most as f32) {
            return Err(Error::Invalid(format!(
                "sigma must be above 0 and at most {most}, not {sigma}"
            )));
        }
        let sigma = f64::from(sigma);
        let radius = (4.0 * sigma).round();
        let bell = Array1::range(-radius, radius + 0.5, 1.0)
            .mapv(|x| libm::exp(-0.5 * (x / sigma) * (x / sigma)));
        let total = bell.sum();
        let weights = bell.mapv(|height| (height / total) as f32);
        Self::separable(weights.view(), weights.view())
    }

    /// Sobel's derivative from left to right, which finds vertical edges.
    pub fn sobel_x() -> Self {
        Self::small([[-1., 0., 1.], [-2., 0., 2.], [-1., 0., 1.]])
    }

    /// Sobel's derivative from top to bottom.
    pub fn sobel_y() -> Self {
        Self::small([[-1., -2., -1.], [0., 0., 0.], [1., 2., 1.]])
    }

    /// Prewitt's derivative from left to right.
    pub fn prewitt_x() -> Self {
        Self::small([[-1., 0., 1.]; 3])
    }

    /// Prewitt's derivative from top to bottom.
    pub fn prewitt_y() -> Self {
        Self::small([[-1.; 3], [0.; 3], [1.; 3]])
    }

    /// Finds edges along the main diagonal (`\`): the derivative towards the upper right.
    pub fn diagonal() -> Self {
        Self::small([[0., 1., 2.], [-1., 0., 1.], [-2., -1., 0.]])
    }

    /// Finds edges along the other diagonal (`/`): the derivative towards the lower right.
    pub fn antidiagonal() -> Self {
        Self::small([[-2., -1., 0.], [-1., 0., 1.], [0., 1., 2.]])
    }

    /// Eight times each pixel, less its eight neighbours.
    pub fn laplacian() -> Self {
        Self::small([[-1.; 3], [-1., 8., -1.], [-1.; 3]])
    }

    /// Five times each pixel, less its four nearest neighbours.
    pub fn sharpen() -> Self {
        Self::small([[0., -1., 0.], [-1., 5., -1.], [0., -1., 0.]])
    }

    fn small(weights: [[f32; 3]; 3]) -> Self {
        Self { shape: [3, 3], packed: weights.concat(), two_pass: false }
    }

    /// The `[height, width]`.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// Whether the kernel runs as a pass down the columns and a pass along the rows.
    pub fn is_two_pass(&self) -> bool {
        self.two_pass
    }

    /// Every weight.
    pub fn weights(&self) -> Array2<f32> {
        Array2::from_shape_fn(self.shape, |(i, j)| self.weight(i, j))
    }

    /// The sums down each column: what the filter does to an image whose rows are all alike, and
    /// so its form for one signal.
    pub fn row_profile(&self) -> Array1<f32> {
        let column_sum = |j| (0..self.shape[0]).map(|i| f64::from(self.weight(i, j))).sum::<f64>();
        Array1::from_shape_fn(self.shape[1], |j| column_sum(j) as f32)
    }

    /// The sum of the positive weights, and that of the negative weights' magnitudes.
    pub(super) fn sums_by_sign(&self) -> [f64; 2] {
        let sums = |weights: &[f32]| {
            [1.0, -1.0]
                .map(|sign| weights.iter().map(|&w| f64::from(sign * w).max(0.0)).sum::<f64>())
        };
        if !self.two_pass {
            return sums(&self.packed);
        }
        let (column, row) = self.packed.split_at(self.shape[0]);
        let (column, row) = (sums(column), sums(row));
        [column[0] * row[0] + column[1] * row[1], column[0] * row[1] + column[1] * row[0]]
    }

    /// The weights as a plan takes them.
    pub(super) fn packed(&self) -> &[f32] {
        &self.packed
    }

    fn weight(&self, i: usize, j: usize) -> f32 {
        let [height, width] = self.shape;
        if self.two_pass {
            self.packed[i] * self.packed[height + j]
        } else {
            self.packed[i * width + j]
        }
    }
}

fn checked_shape(shape: [usize; 2]) -> Result<[usize; 2]> {
    match shape.contains(&0) {
        true => {
            Err(Error::Shape(format!("a kernel needs at least one weight, not shape {shape:?}")))
        }
        false => Ok(shape),
    }
}

fn pays_to_separate([height, width]: [usize; 2]) -> bool {
    // A 3x3 kernel has code of its own, in which the second pass needs no more shifts.
    [height, width] == [3, 3] || height.saturating_mul(width) / 2 > height + width
}

/// A column and a row whose products are each within a few roundings of their weight.
fn factors(weights: ArrayView2<f32>) -> Option<(Array1<f32>, Array1<f32>)> {
    let ((i, j), &pivot) = weights.indexed_iter().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
    // The scale goes in the first pass, which then overflows only where the whole sum might.
    let (column, row) = (weights.column(j).to_owned(), &weights.row(i) / pivot);
    let matches = |((i, j), &weight): ((usize, usize), &f32)| {
        (column[i] * row[j] - weight).abs() <= 4.0 * f32::EPSILON * weight.abs()
    };
    weights.indexed_iter().all(matches).then_some((column, row))
}

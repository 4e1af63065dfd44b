//! Checks and times your own GEMM, convolution or Toeplitz function. [`Int8Harness`] checks a
//! quantised one.
//!
//! Say what the function supports, and the harness runs it on random cases within that, with its
//! buffers against inaccessible pages. A wrong value, a panic or a crash is shrunk to the smallest
//! case that shows it.
//!
//! ```
//! use convlane_check::harness::{Harness, Toeplitz, ToeplitzCall};
//!
//! fn multiply(ToeplitzCall { column, row, x, y }: ToeplitzCall) {
//!     for (i, y) in y.iter_mut().enumerate() {
//!         let entry = |j: usize| if i >= j { column[i - j] } else { row[j - i] };
//!         *y = x.iter().enumerate().map(|(j, x)| entry(j) * x).sum();
//!     }
//! }
//!
//! Harness::<Toeplitz>::default().run(multiply).unwrap();
//! ```

mod conv;
mod gemm;
mod int8;
mod sizes;
mod timing;
mod toeplitz;

pub use conv::{Conv, ConvCall, ConvSupport};
pub use gemm::{Gemm, GemmCall, GemmSupport, Layout};
pub use int8::{Int8Call, Int8Harness};
pub use sizes::Sizes;
pub use timing::Timing;
pub use toeplitz::{Toeplitz, ToeplitzCall, ToeplitzSupport};

use crate::{Buffer, Case, Expected, Failure, Family, Lab, Outcome, Placement, Search, Values};
use crate::{lab, oracle};
use convlane_kernels::Backend;
use std::{boxed::Box, format, vec::Vec};

/// What a kernel does with NaN, infinities and overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NanPolicy {
    /// They reach exactly the outputs that they do by definition, and old output is never read.
    Propagates,
    /// It is only ever given moderate, finite numbers.
    FiniteOnly,
}

/// The error that a kernel is allowed in an output that sums `n` products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accuracy {
    /// `gamma(n + 3)` times the sum of the products' magnitudes: any order of adding them.
    EachSum,
    /// Also `gamma(n + 256) * n` times the largest value of each factor: Winograd or FFT.
    Transform,
}

/// The shape of an operation that the harness knows: [`Gemm`], [`Conv`] or [`Toeplitz`].
pub trait Operation: Family + Copy {
    /// The shapes that a kernel can do.
    type Support: Default;
    /// The arguments of one call.
    type Call<'a>;

    /// The nearest supported shape; a supported one stays as it is.
    fn fit(self, support: &Self::Support) -> Self;
    /// The products in one output's sum, and the number of outputs.
    fn work(&self) -> [usize; 2];
    /// The two factors, a third input (which may be empty), and the output before the call.
    fn operands<'a>(&self, lab: &'a Lab<'_>) -> ([Buffer<'a>; 3], Buffer<'a>);
    /// What the output must be after the call.
    fn expected(&self, inputs: [&[f32]; 3], output: &[f32], accuracy: Accuracy) -> Vec<Expected>;
    /// The arguments for a kernel.
    fn call<'a>(&self, inputs: [&'a [f32]; 3], output: &'a mut [f32]) -> Self::Call<'a>;
    /// convlane's kernel for this shape, on one thread.
    fn convlane(&self, backend: Backend) -> convlane_kernels::Result<impl FnMut(Self::Call<'_>)>;
}

/// What a kernel for the operation `O` promises, and how long to test it.
pub struct Harness<O: Operation> {
    /// Its sizes and layouts. The default is the plainest form of the operation, at any size.
    pub support: O::Support,
    /// Applied to each shape after `support`, for rules that tie one size to another.
    pub adjust: fn(&mut O),
    /// Bytes that each buffer must be aligned to: a power of two from 4, the default, to 64.
    pub alignment: usize,
    /// Its handling of non-finite values. The default is [`NanPolicy::Propagates`].
    pub nan: NanPolicy,
    /// Whether it computes with subnormals, the default, or may flush them to zero.
    pub subnormals: bool,
    /// Its rounding error. The default is [`Accuracy::EachSum`].
    pub accuracy: Accuracy,
    /// The seed and the number of cases.
    pub search: Search,
}

impl<O: Operation> Default for Harness<O> {
    fn default() -> Self {
        Self::new(O::Support::default())
    }
}

impl<O: Operation> Harness<O> {
    /// A harness for the shapes in `support`, with defaults for the rest.
    pub fn new(support: O::Support) -> Self {
        Self {
            support,
            adjust: |_| {},
            alignment: size_of::<f32>(),
            nan: NanPolicy::Propagates,
            subnormals: true,
            accuracy: Accuracy::EachSum,
            search: Search::default(),
        }
    }

    /// The nearest case that the kernel supports.
    ///
    /// # Panics
    /// If the alignment, or a size in the support, allows nothing.
    pub fn fit(&self, case: &Case<O>) -> Case<O> {
        let (mut shape, mut setup) = (case.shape.fit(&self.support), case.setup);
        (self.adjust)(&mut shape);
        setup.values = match setup.values {
            Values::Huge | Values::NonFinite if self.nan == NanPolicy::FiniteOnly => Values::Wide,
            Values::Subnormal if !self.subnormals => Values::Uniform,
            values => values,
        };
        let bytes = self.alignment;
        assert!(
            matches!(bytes, 4 | 8 | 16 | 32 | 64),
            "alignment must be 4, 8, 16, 32 or 64 bytes"
        );
        let floats = bytes / size_of::<f32>();
        setup.placement = match setup.placement {
            Placement::PageEnd if floats > 1 => Placement::AlignedPageEnd(bytes),
            Placement::Offset(offset) => Placement::Offset(offset / floats * floats),
            placement => placement,
        };
        // A user's kernel brings its own threads.
        setup.workers = 1;
        Case { shape, setup }
    }

    /// Checks `kernel` on the supported case nearest to `case`, in this process: for fuzz targets.
    pub fn check(&self, case: &Case<O>, kernel: impl FnMut(O::Call<'_>)) -> Outcome {
        self.fit(case).check_kernel(kernel, self.accuracy)
    }

    /// Checks `kernel` on many cases. It gives their number, or the smallest that fails.
    pub fn run<K: Fn(O::Call<'_>)>(&self, kernel: K) -> Result<usize, Box<Failure<O>>> {
        let call = format!("case.check_kernel({}, {:?})", name_of::<K>(), self.accuracy);
        search_within(&self.search, &call, |case| self.fit(case), |case| self.check(case, &kernel))
    }
}

/// A function's name, for the test to paste.
fn name_of<K>() -> &'static str {
    let name = core::any::type_name::<K>().rsplit("::").next();
    name.filter(|name| !name.contains(['{', '(', '>'])).unwrap_or("your_kernel")
}

/// A search whose failure is the supported case that `check` really ran.
fn search_within<F: Family>(
    search: &Search,
    call: &str,
    fit: impl Fn(&Case<F>) -> Case<F>,
    check: impl Fn(&Case<F>) -> Outcome,
) -> Result<usize, Box<Failure<F>>> {
    search.run(call, check).map_err(|failure| {
        let case = fit(&failure.case);
        Box::new(Failure { test: case.as_test(call), case, fault: failure.fault })
    })
}

impl<O: Operation> Case<O> {
    /// Checks `kernel` on exactly this case, in this process.
    pub fn check_kernel(&self, mut kernel: impl FnMut(O::Call<'_>), accuracy: Accuracy) -> Outcome {
        Lab::with(self.setup, &[], |lab| {
            let (inputs, mut output) = self.shape.operands(lab);
            let inputs = inputs.each_ref().map(|input| &**input);
            let expected = self.shape.expected(inputs, &output, accuracy);
            kernel(self.shape.call(inputs, &mut output));
            lab::compare("output", &output, &expected)
        })
    }
}

/// [`Family::check`] of an operation: convlane's own kernels pass the harness too.
fn check_convlane<O: Operation>(shape: &O, lab: &Lab<'_>, accuracy: Accuracy) -> Outcome {
    let (inputs, before) = shape.operands(lab);
    let inputs = inputs.each_ref().map(|input| &**input);
    let expected = shape.expected(inputs, &before, accuracy);
    lab.on_each_backend(|run| {
        let mut output = lab.copy(&before);
        shape.convlane(run.backend)?(shape.call(inputs, &mut output));
        run.compare("output", &output, &expected)
    })
}

/// An output that a kernel must overwrite: NaN if the case allows it, and otherwise large numbers.
fn stale<'a>(lab: &'a Lab<'_>, len: usize) -> Buffer<'a> {
    let mut output = lab.dirty(len);
    if lab.values() != Values::NonFinite {
        output.fill(-7e20);
    }
    output
}

impl Accuracy {
    /// The error allowed beyond [`Accuracy::EachSum`], in sums of `terms` products of two factors.
    fn extra(self, terms: usize, factors: [&[f32]; 2]) -> f64 {
        let scale = terms as f64 * factors.map(oracle::largest).iter().product::<f64>();
        match self {
            Self::EachSum => 0.0,
            // A transform's intermediate values are larger than any sum, and may overflow.
            Self::Transform if scale > 1e30 => f64::INFINITY,
            Self::Transform => oracle::gamma(terms + 256) * scale + f64::from(f32::MIN_POSITIVE),
        }
    }
}

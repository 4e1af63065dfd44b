//! A batched, grouped 2-D correlation with zero padding, as PyTorch's `conv2d`.

use super::{Accuracy, Operation, Sizes, check_convlane, stale};
use crate::{Buffer, Draw, Expected, Family, Lab, Outcome, oracle};
use convlane_kernels::conv::{self, Options};
use convlane_kernels::geometry::{Axis, ConvShape};
use convlane_kernels::{Backend, Result, Serial, reference};
use std::{vec, vec::Vec};

/// The shape of a convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conv {
    /// Its sizes.
    pub sizes: ConvShape,
    /// Whether each output channel has a bias.
    pub bias: bool,
    /// Whether the input and output are NHWC, and not NCHW. The weights are always OIHW.
    pub channels_last: bool,
}

/// The convolutions that a kernel can do. Pairs are for the rows, then the columns.
#[derive(Clone, Copy, Debug)]
pub struct ConvSupport {
    /// Images in the batch.
    pub batch: Sizes,
    /// Groups of channels.
    pub groups: Sizes,
    /// Input channels in each group.
    pub inputs: Sizes,
    /// Output channels in each group.
    pub outputs: Sizes,
    /// The sides of an image.
    pub image: [Sizes; 2],
    /// The sides of the kernel.
    pub kernel: [Sizes; 2],
    /// The stride.
    pub stride: Sizes,
    /// The dilation.
    pub dilation: Sizes,
    /// The padding on one side.
    pub padding: Sizes,
    /// Whether the axes may differ in stride, dilation and padding, and two sides in padding.
    pub uneven: bool,
    /// Whether it adds a bias.
    pub bias: bool,
    /// Whether it takes NHWC in place of NCHW.
    pub channels_last: bool,
}

/// NCHW with any kernel and channels, in one group, with stride 1 and no padding or bias.
impl Default for ConvSupport {
    fn default() -> Self {
        let (any, one) = (Sizes::POSITIVE, Sizes::from(1));
        Self {
            batch: any,
            groups: one,
            inputs: any,
            outputs: any,
            image: [any; 2],
            kernel: [any; 2],
            stride: one,
            dilation: one,
            padding: 0.into(),
            uneven: false,
            bias: false,
            channels_last: false,
        }
    }
}

/// The arguments of a convolution.
#[derive(Debug)]
pub struct ConvCall<'a> {
    /// The sizes.
    pub shape: ConvShape,
    /// The images.
    pub input: &'a [f32],
    /// `[out_channels][in_channels / groups][rows.kernel][cols.kernel]`.
    pub weights: &'a [f32],
    /// One value for each output channel, or none.
    pub bias: &'a [f32],
    /// The result.
    pub output: &'a mut [f32],
}

/// Transposes each of the `[rows][cols]` matrices in `values`.
fn transposed<T: Copy>(values: &[T], rows: usize, cols: usize) -> Vec<T> {
    let source = |at: usize| at - at % (rows * cols) + at % rows * cols + at / rows % cols;
    (0..values.len()).map(|at| values[source(at)]).collect()
}

/// An input that is at least as long as the window, with its padding.
fn fit_input(axis: Axis, sizes: Sizes) -> Axis {
    let least = axis.span().saturating_sub(axis.padding[0] + axis.padding[1]);
    let input = sizes.fit(axis.input.max(least));
    assert!(input >= least, "an image of {sizes:?} cannot hold a window of {}", axis.span());
    Axis { input, ..axis }
}

impl Family for Conv {
    fn draw(draw: &mut Draw<'_>) -> Self {
        let (batch, groups) = (draw.rarely(1..=3), draw.rarely(1..=5));
        let [rows, cols] = [16, 80].map(|longest| {
            let axis = Axis {
                kernel: draw.pick(&[1, 2, 3, 3, 3, 4, 5, 7]),
                stride: draw.rarely(1..=4),
                dilation: draw.rarely(1..=3),
                padding: [draw.int(0..=3), draw.int(0..=3)],
                input: draw.size(1..=longest),
            };
            fit_input(axis, Sizes::POSITIVE)
        });
        let plane = batch * groups * rows.padded() * cols.padded() * rows.kernel * cols.kernel;
        let pairs = (1 << 19) / plane;
        let outputs = draw.size(1..=pairs.min(70));
        let [in_channels, out_channels] =
            [draw.size(1..=(pairs / outputs).min(70)), outputs].map(|count| count * groups);
        let sizes = ConvShape { batch, in_channels, out_channels, groups, rows, cols };
        Self { sizes, bias: draw.flag(), channels_last: draw.flag() }
    }

    fn check(&self, lab: &Lab<'_>) -> Outcome {
        check_convlane(self, lab, Accuracy::Transform)
    }
}

impl Operation for Conv {
    type Support = ConvSupport;
    type Call<'a> = ConvCall<'a>;

    fn fit(self, support: &ConvSupport) -> Self {
        let old = self.sizes;
        let [rows, cols] = [(old.rows, 0), (old.cols, 1)].map(|(axis, index)| {
            let even = Axis { padding: [old.rows.padding[0]; 2], ..old.rows };
            let Axis { stride, dilation, padding, .. } = if support.uneven { axis } else { even };
            let axis = Axis {
                input: axis.input,
                kernel: support.kernel[index].fit(axis.kernel),
                stride: support.stride.fit(stride),
                dilation: support.dilation.fit(dilation),
                padding: padding.map(|side| support.padding.fit(side)),
            };
            fit_input(axis, support.image[index])
        });
        let (batch, groups) = (support.batch.fit(old.batch), support.groups.fit(old.groups));
        let in_channels = groups * support.inputs.fit(old.group_inputs());
        let out_channels = groups * support.outputs.fit(old.group_outputs());
        let sizes = ConvShape { batch, in_channels, out_channels, groups, rows, cols };
        Self { sizes, bias: support.bias, channels_last: support.channels_last }
    }

    fn work(&self) -> [usize; 2] {
        [self.sizes.patch_len(), self.sizes.output_len()]
    }

    fn operands<'a>(&self, lab: &'a Lab<'_>) -> ([Buffer<'a>; 3], Buffer<'a>) {
        let sizes = &self.sizes;
        let bias = if self.bias { sizes.out_channels } else { 0 };
        let inputs = [sizes.input_len(), sizes.weights_len(), bias].map(|len| lab.input(len));
        (inputs, stale(lab, sizes.output_len()))
    }

    fn expected(&self, inputs: [&[f32]; 3], _: &[f32], accuracy: Accuracy) -> Vec<Expected> {
        let (sizes, [input, weights, bias]) = (&self.sizes, inputs);
        let ConvShape { rows, cols, .. } = *sizes;
        let input = match self.channels_last {
            true => transposed(input, rows.input * cols.input, sizes.in_channels),
            false => input.to_vec(),
        };
        let roundings = sizes.patch_len() + 3;
        let mut sums =
            oracle::sums(roundings, [&input, weights, bias], |[input, weights, bias]| {
                let mut output = vec![0.0; sizes.output_len()];
                reference::conv::forward(
                    sizes,
                    input,
                    weights,
                    self.bias.then_some(bias),
                    &mut output,
                );
                output
            });
        let extra = accuracy.extra(sizes.patch_len(), [&input, weights]);
        // Padding times a non-finite weight is NaN, or nothing to a kernel that skips padding.
        let open = [rows.padding, cols.padding] != [[0; 2]; 2]
            && weights.iter().any(|weight| !weight.is_finite());
        for sum in &mut sums {
            *sum = if open && sum.value.is_nan() { Expected::ANY } else { sum.loosen(extra) };
        }
        match self.channels_last {
            true => transposed(&sums, sizes.out_channels, rows.output() * cols.output()),
            false => sums,
        }
    }

    fn call<'a>(&self, inputs: [&'a [f32]; 3], output: &'a mut [f32]) -> ConvCall<'a> {
        let [input, weights, bias] = inputs;
        ConvCall { shape: self.sizes, input, weights, bias, output }
    }

    fn convlane(&self, backend: Backend) -> Result<impl FnMut(ConvCall<'_>)> {
        let layout = if self.channels_last { conv::Layout::Nhwc } else { conv::Layout::Nchw };
        let options = Options { layout, single_use: true, ..Options::default() };
        let plan = conv::Conv::new(backend, self.sizes, options)?;
        let [mut packed, mut scratch] =
            [plan.packed_len(), plan.scratch_len(1)].map(|len| vec![0.0; len]);
        Ok(move |ConvCall { input, weights, bias, output, .. }: ConvCall<'_>| {
            let bias = (!bias.is_empty()).then_some(bias);
            plan.pack(weights, &mut packed)
                .and_then(|()| plan.run(input, &packed, bias, output, &mut scratch, &Serial))
                .expect("the call has the planned shape");
        })
    }
}

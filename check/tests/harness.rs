//! The harness finds each kind of fault in a user's kernel, and shrinks it.

use convlane_check::harness::*;
use convlane_check::kernels::geometry::{Axis, ConvShape};
use convlane_check::kernels::{Backend, reference};
use convlane_check::{Case, Placement, Values, assert_family};

fn gemm(GemmCall { shape, a, b, c, strides: [sa, sb, sc] }: GemmCall) {
    let Gemm { m, n, k, alpha, beta, .. } = shape;
    for (i, j) in (0..m).flat_map(|i| (0..n).map(move |j| (i, j))) {
        let sum: f32 = (0..k).map(|p| a[i * sa[0] + p * sa[1]] * b[p * sb[0] + j * sb[1]]).sum();
        let c = &mut c[i * sc[0] + j * sc[1]];
        *c = alpha * sum + if beta == 0.0 { 0.0 } else { beta * *c };
    }
}

fn conv(ConvCall { shape, input, weights, output, .. }: ConvCall) {
    reference::conv::forward(&shape, input, weights, None, output);
}

fn toeplitz(ToeplitzCall { column, row, x, y }: ToeplitzCall) {
    reference::signal::toeplitz(column, row, x, y);
}

fn quick<O: Operation>(support: O::Support) -> Harness<O> {
    let mut harness = Harness::new(support);
    harness.search.cases = 400;
    harness
}

/// The shrunk case of a GEMM that takes everything, and what went wrong in it.
fn gemm_failure(kernel: impl Fn(GemmCall)) -> (Case<Gemm>, String) {
    let failure = quick::<Gemm>(GemmSupport::ALL).run(kernel).unwrap_err();
    (failure.case, failure.fault.0)
}

#[test]
fn right_kernels_pass() {
    assert_eq!(quick::<Gemm>(GemmSupport::ALL).run(gemm).unwrap(), 400);
    assert_eq!(quick::<Conv>(ConvSupport::default()).run(conv).unwrap(), 400);
    assert_eq!(quick::<Toeplitz>(ToeplitzSupport::default()).run(toeplitz).unwrap(), 400);
}

#[test]
fn convlane_passes_its_own_harness() {
    assert_family::<Gemm>();
    assert_family::<Conv>();
    assert_family::<Toeplitz>();
}

#[test]
fn a_wrong_tile_edge_shrinks_to_the_first_size_that_shows_it() {
    let (case, _) = gemm_failure(|mut call| {
        call.shape.n -= usize::from(call.shape.n > 8 && call.shape.n % 8 == 1);
        gemm(call);
    });
    assert_eq!(case.shape, Gemm::new(1, 9, 0));
}

#[test]
fn reading_the_old_output_is_a_fault_only_where_nan_is_supported() {
    let reads_c = |call: GemmCall| {
        let (old, Gemm { beta, .. }) = (call.c.first().copied(), call.shape);
        gemm(GemmCall { c: &mut *call.c, ..call });
        if let (Some(old), 0.0) = (old, beta) {
            call.c[0] += beta * old;
        }
    };
    assert_eq!(gemm_failure(reads_c).0.setup.values, Values::NonFinite);
    let finite = Harness::<Gemm> { nan: NanPolicy::FiniteOnly, ..quick(GemmSupport::ALL) };
    finite.run(reads_c).unwrap();
}

#[test]
fn a_write_into_a_gap_is_found() {
    let (case, _) = gemm_failure(|call| {
        if call.shape.beta == 0.0 {
            call.c.fill(0.0);
        }
        gemm(call);
    });
    assert_ne!(case.shape.layouts[2], Layout::RowMajor);
}

#[test]
fn lost_precision_is_found() {
    let (_, fault) = gemm_failure(|call| {
        let a: Vec<f32> = call.a.iter().map(|x| f32::from_bits(x.to_bits() & !0x3f)).collect();
        gemm(GemmCall { a: &a, ..call });
    });
    assert!(fault.contains("within"), "{fault}");
}

#[test]
fn a_panic_shrinks() {
    let (case, fault) = gemm_failure(|call| {
        assert!(call.shape.k < 20, "too deep");
        gemm(call);
    });
    assert_eq!((case.shape, fault.as_str()), (Gemm::new(0, 0, 20), "panicked: too deep"));
}

#[cfg(unix)]
#[test]
fn a_read_past_either_end_shrinks_in_a_kernel_that_only_does_3x3() {
    let harness = quick::<Conv>(ConvSupport { kernel: [3.into(); 2], ..ConvSupport::default() });
    for placement in [Placement::PageEnd, Placement::PageStart] {
        let failure = harness.run(|call| {
            let ends = call.input.as_ptr_range();
            let outside =
                if placement == Placement::PageEnd { ends.end } else { ends.start.wrapping_sub(1) };
            // SAFETY: none; this is the fault to find. It runs in a child process.
            unsafe { outside.read_volatile() };
            conv(call);
        });
        let failure = failure.unwrap_err();
        let [rows, cols] = [Axis::new(3, 3); 2];
        let least = ConvShape { batch: 1, in_channels: 1, out_channels: 1, groups: 1, rows, cols };
        assert_eq!((failure.case.shape.sizes, failure.case.setup.placement), (least, placement));
        assert!(failure.fault.0.starts_with("crashed"), "{failure}");
    }
}

#[test]
fn cases_keep_to_the_stated_support() {
    let support = ToeplitzSupport { rows: Sizes::multiples_of(8), columns: None };
    let harness = Harness::<Toeplitz> { alignment: 32, subnormals: false, ..quick(support) };
    let checked = harness.run(|call| {
        assert!(call.y.len() == call.x.len() && call.x.len().is_multiple_of(8));
        for buffer in [call.column, call.row, call.x, call.y] {
            assert!(buffer.as_ptr().addr().is_multiple_of(32));
            assert!(!buffer.iter().any(|x| x.is_subnormal()));
        }
        toeplitz(call);
    });
    checked.unwrap();
}

#[test]
fn the_printed_test_repeats_the_failure() {
    fn does_nothing(_: ToeplitzCall) {}
    macro_rules! source_and_outcome {
        ($($code:tt)*) => { (stringify!($($code)*), { $($code)* }) };
    }
    let (source, outcome) = source_and_outcome! {
        use convlane_check::literal::*;
        let shape = Toeplitz { rows: 1, columns: 1 };
        let setup = Setup { seed: 0, values: Integers, placement: PageEnd, workers: 1 };
        let case = Case { shape, setup };
        case.check_kernel(does_nothing, EachSum)
    };
    let failure = Harness::<Toeplitz>::default().run(does_nothing).unwrap_err();
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    assert!(squeezed(&failure.test).contains(&squeezed(source)), "{failure}");
    assert_eq!(outcome, Err(failure.fault));
}

#[test]
fn only_a_right_kernel_is_timed_and_on_a_shape_that_it_supports() {
    let harness = Harness::<Gemm>::default();
    let timings = harness.time(Gemm::new(4, 5, 6), gemm).unwrap();
    let contenders = [None].into_iter().chain(Backend::available().map(Some));
    assert!(timings.iter().map(|timing| timing.backend).eq(contenders));
    assert!(harness.time(Gemm::new(4, 5, 6), |_| {}).is_err());
    assert!(harness.time(Gemm::new(0, 5, 6), gemm).is_err());
}

/// A quantised convolution, which takes `padding` for the bytes around its input.
fn int8_conv(call: Int8Call, padding: i8) {
    let Int8Call { shape, input, weights, bias, multipliers, rounding, clamp, output, .. } = call;
    let offset = i32::from(padding) - i32::from(call.input_zero_point);
    for (at, byte) in output.iter_mut().enumerate() {
        let channel = at % shape.out_channels;
        let own = &weights[channel * shape.patch_len()..][..shape.patch_len()];
        let sum = reference::int8::conv_sum(&shape, input, padding, weights, at)
            + offset * own.iter().map(|&weight| i32::from(weight)).sum::<i32>();
        *byte = clamp.byte(multipliers[channel].apply(sum + bias[channel], rounding));
    }
}

#[test]
fn int8_padding_must_be_the_zero_point() {
    let mut harness =
        Int8Harness::new(ConvSupport { padding: (0..=2).into(), ..ConvSupport::default() });
    harness.search.cases = 100;
    let right = |call: Int8Call| {
        let zero_point = call.input_zero_point;
        int8_conv(call, zero_point);
    };
    assert_eq!(harness.run(right).unwrap(), 100);
    let shape = harness.run(|call| int8_conv(call, 0)).unwrap_err().case.shape.shape;
    assert_eq!((shape.rows.padding, shape.input_len()), ([1, 1], 1));
}

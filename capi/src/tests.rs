//! The functions as C calls them, on whole numbers, whose sums are exact.

use crate::*;
use core::ptr::{null, null_mut};

fn numbers(len: usize) -> Vec<f32> {
    (0..len).map(|at| (at * at % 7) as f32 - 3.0).collect()
}

#[test]
fn the_header_is_the_one_that_the_source_gives() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(folder.join("src/lib.rs"));
    let (mut header, path) = (Vec::new(), folder.join("include/convlane.h"));
    builder.generate().unwrap().write(&mut header);
    if std::env::var_os("CONVLANE_WRITE_HEADER").is_some() {
        std::fs::write(&path, &header).unwrap();
    }
    assert!(std::fs::read(path).unwrap() == header, "the header is stale: see its first line");
}

#[test]
fn sgemm_follows_cblas_in_every_order() {
    for ([m, n, k], case) in [[3, 5, 4], [41, 67, 35], [2, 3, 0]]
        .into_iter()
        .flat_map(|sides| (0..8).map(move |case| (sides, case)))
    {
        let (order, trans) = (
            CONVLANE_ROW_MAJOR + case % 2,
            [case / 2 % 2, case / 4].map(|t| CONVLANE_NO_TRANS + t),
        );
        let at = |t, row: i32, col: i32| match (order == CONVLANE_ROW_MAJOR)
            == (t == CONVLANE_NO_TRANS)
        {
            true => (row * 70 + col) as usize,
            false => (col * 70 + row) as usize,
        };
        let (a, b, mut c) = (numbers(4900), numbers(4901).split_off(1), numbers(4900));
        let mut expected = c.clone();
        for (i, j) in (0..m).flat_map(|i| (0..n).map(move |j| (i, j))) {
            let sum: f32 = (0..k).map(|p| a[at(trans[0], i, p)] * b[at(trans[1], p, j)]).sum();
            expected[at(CONVLANE_NO_TRANS, i, j)] = 2.0 * sum - c[at(CONVLANE_NO_TRANS, i, j)];
        }
        let (a, b) = (a.as_ptr(), b.as_ptr());
        // SAFETY: each matrix is 70 by 70.
        let status = unsafe {
            convlane_sgemm(
                order,
                trans[0],
                trans[1],
                m,
                n,
                k,
                2.0,
                a,
                70,
                b,
                70,
                -1.0,
                c.as_mut_ptr(),
                70,
            )
        };
        assert_eq!((status, c), (CONVLANE_OK, expected), "{m}x{n}x{k}, case {case}");
    }
}

#[test]
fn sgemm_refuses_bad_arguments_and_writes_nothing() {
    let (a, mut c) = ([1.0; 4], [7.0; 4]);
    let mut call = |order, m, alpha, a, lda| {
        // SAFETY: the matrices are 2 by 2, or refused.
        unsafe {
            convlane_sgemm(order, 111, 111, m, 2, 2, alpha, a, lda, a, 2, 1.0, c.as_mut_ptr(), 2)
        }
    };
    assert_eq!(call(100, 2, 1.0, a.as_ptr(), 2), CONVLANE_BAD_ARGUMENT);
    assert_eq!(call(101, -1, 1.0, a.as_ptr(), 2), CONVLANE_BAD_ARGUMENT);
    assert_eq!(call(101, 2, 1.0, a.as_ptr(), 1), CONVLANE_BAD_ARGUMENT);
    assert_eq!(call(101, 2, 1.0, null(), 2), CONVLANE_BAD_POINTER);
    assert_eq!(call(101, 2, 0.0, null(), 2), CONVLANE_OK);
    assert_eq!(c, [7.0; 4]);
}

#[test]
fn a_convolution_runs_from_a_block_at_any_address() {
    let axis = ConvlaneAxis { input: 3, kernel: 2, stride: 1, dilation: 1, padding: [0; 2] };
    let (layout, activation) = (CONVLANE_NCHW, CONVLANE_RELU);
    let conv = ConvlaneConv {
        batch: 1,
        in_channels: 1,
        out_channels: 1,
        groups: 1,
        rows: axis,
        cols: axis,
        layout,
        activation,
    };
    let (input, weights) = ([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0], [0.0, 1.0, 2.0, 3.0]);
    let (mut bytes, mut output) = (0, [f32::NAN; 4]);
    // SAFETY: the arrays have the sizes of `conv`, and the block those that were asked for.
    unsafe {
        assert_eq!(
            convlane_conv_bytes(&ConvlaneConv { groups: 0, ..conv }, &mut bytes),
            CONVLANE_BAD_ARGUMENT
        );
        assert_eq!(
            convlane_conv_bytes(&ConvlaneConv { layout: -1, ..conv }, &mut bytes),
            CONVLANE_BAD_ARGUMENT
        );
        assert_eq!(convlane_conv_bytes(&conv, &mut bytes), CONVLANE_OK);
        for offset in 0..64 {
            let mut block = vec![0xaa_u8; offset + bytes + 8];
            let memory = block[offset..].as_mut_ptr().cast();
            assert_eq!(
                convlane_conv_init(&conv, weights.as_ptr(), null(), memory, bytes - 1),
                CONVLANE_NO_MEMORY
            );
            assert_eq!(
                convlane_conv_run(memory, input.as_ptr(), output.as_mut_ptr()),
                CONVLANE_NO_PLAN
            );
            assert_eq!(
                convlane_conv_init(&conv, weights.as_ptr(), &-20.0, memory, bytes),
                CONVLANE_OK
            );
            assert_eq!(convlane_conv_run(memory, input.as_ptr(), null_mut()), CONVLANE_BAD_POINTER);
            assert_eq!(convlane_conv_run(memory, input.as_ptr(), output.as_mut_ptr()), CONVLANE_OK);
            assert_eq!(output, [0.0, 5.0, 17.0, 23.0]);
            assert!(
                block[..offset].iter().chain(&block[offset + bytes..]).all(|&byte| byte == 0xaa)
            );
        }
    }
}

#[test]
fn a_filter_keeps_its_state_between_calls() {
    let (taps, input, mut output, mut bytes) =
        ([2.0, -1.0, 3.0], [1.0, 4.0, -2.0, 5.0], [0.0; 4], 0);
    // SAFETY: the lengths are those of the arrays.
    unsafe {
        assert_eq!(convlane_fir_bytes(0, 8, &mut bytes), CONVLANE_BAD_ARGUMENT);
        assert_eq!(convlane_fir_bytes(3, 8, &mut bytes), CONVLANE_OK);
        let mut block = vec![0xff_u8; bytes];
        let (memory, to) = (block.as_mut_ptr().cast(), output.as_mut_ptr());
        assert_eq!(convlane_fir_init(taps.as_ptr(), 3, 8, memory, bytes), CONVLANE_OK);
        assert_eq!(convlane_conv_run(memory, input.as_ptr(), to), CONVLANE_NO_PLAN);
        assert_eq!(convlane_fir_run(memory, to, to.add(1), 2), CONVLANE_OVERLAP);
        assert_eq!(convlane_fir_run(memory, input.as_ptr(), to, 2), CONVLANE_OK);
        assert_eq!(convlane_fir_run(memory, null(), null_mut(), 0), CONVLANE_OK);
        assert_eq!(convlane_fir_run(memory, input[2..].as_ptr(), to.add(2), 2), CONVLANE_OK);
    }
    assert_eq!(output, [2.0, 7.0, -5.0, 24.0]);
}

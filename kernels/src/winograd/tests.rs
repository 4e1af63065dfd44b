use super::*;
use crate::simd::scalar::Scalar;
use core::array::from_fn;

type Lane = <Scalar as Simd>::Vector;

fn unit<const N: usize>(index: usize) -> [Lane; N] {
    from_fn(|i| Scalar.splat(f32::from(i == index)))
}

fn product(a: [Lane; MAX_SIDE], b: [Lane; MAX_SIDE]) -> [Lane; MAX_SIDE] {
    from_fn(|i| a[i] * b[i])
}

/// Each pass is bilinear, so its values on unit vectors decide it: input `i` reaches output `o`
/// through tap `k` exactly when `i = o + k`.
fn check_every_term<const M: usize>() {
    let w = Winograd::<_, M>(Scalar);
    for i in 0..M + 2 {
        for k in 0..3 {
            for o in 0..M {
                let (d, g, y) = (w.input(unit(i)), w.filter(unit(k)), w.output_adjoint(unit(o)));
                let passes = [
                    w.output(product(g, d))[o],
                    w.input_adjoint(product(g, y))[i],
                    w.filter_adjoint(product(d, y))[k],
                ];
                for (pass, found) in passes.into_iter().enumerate() {
                    let error = found.sum() - f32::from(i == o + k);
                    assert!(error.abs() < 1e-6, "pass {pass}, input {i}, tap {k}, output {o}");
                }
            }
        }
    }
}

#[test]
fn f2_computes_the_correlation_and_both_gradients() {
    check_every_term::<2>();
}

#[test]
fn f4_computes_the_correlation_and_both_gradients() {
    check_every_term::<4>();
}

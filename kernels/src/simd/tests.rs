//! The contract of the vector trait, on every backend that this CPU has.

use super::{MAX_LANES, Simd, Vector, math};
use crate::Backend;
use std::{println, vec::Vec};

macro_rules! on_every_backend {
    ($check:ident) => {
        for backend in Backend::available() {
            dispatch!(backend, simd => $check(simd)).unwrap();
        }
    };
}

fn lanes<S: Simd>(vector: S::Vector) -> Vec<f32> {
    vector.to_array()[..S::LANES].to_vec()
}

fn numbers(values: impl Iterator<Item = usize>) -> Vec<f32> {
    values.map(|value| value as f32).collect()
}

#[test]
fn vectors_have_the_lanes_of_their_target() {
    fn check<S: Simd>(_: S) {
        assert_eq!(size_of::<S::Vector>(), S::LANES * size_of::<f32>());
    }
    on_every_backend!(check);
    Backend::available().for_each(|backend| println!("backend ran: {backend}"));
}

#[test]
fn partial_loads_and_stores_touch_only_their_lanes() {
    fn check<S: Simd>(simd: S) {
        let source = numbers(1..=S::LANES);
        for end in 0..=S::LANES {
            for start in 0..=end {
                // SAFETY: the source is a whole vector.
                let loaded = unsafe { simd.load_lanes(source.as_ptr(), start..end) };
                let kept = |lane| if (start..end).contains(&lane) { lane + 1 } else { 0 };
                assert_eq!(lanes::<S>(loaded), numbers((0..S::LANES).map(kept)));
            }
            let mut target = [-1.0; MAX_LANES];
            simd.write(&mut target[..end], simd.read(&source));
            assert_eq!(target[..end], source[..end]);
            assert!(target[end..].iter().all(|&value| value == -1.0));
        }
        let bytes: Vec<u8> = (240..=255).collect();
        // SAFETY: there are as many bytes as the widest vector has lanes.
        let widened = unsafe { simd.load_bytes(bytes.as_ptr()) };
        assert_eq!(lanes::<S>(widened), numbers(240..240 + S::LANES));
    }
    on_every_backend!(check);
}

#[test]
fn shuffles_move_lanes_as_documented() {
    fn check<S: Simd>(simd: S) {
        let n = S::LANES;
        let row = |i: usize| simd.lane_numbers() + simd.splat((i * n) as f32);
        let both = |(a, b)| [lanes::<S>(a), lanes::<S>(b)].concat();
        assert_eq!(both(row(0).zip(row(1))), numbers((0..n).flat_map(|i| [i, n + i])));
        let evens_then_odds = (0..2 * n).step_by(2).chain((1..2 * n).step_by(2));
        assert_eq!(both(row(0).unzip(row(1))), numbers(evens_then_odds));
        assert_eq!(lanes::<S>(row(0).reverse()), numbers((0..n).rev()));
        assert_eq!(row(0).sum(), (n * (n - 1) / 2) as f32);
        let mut square = core::array::from_fn(row);
        simd.transpose(&mut square);
        for column in 0..n {
            assert_eq!(lanes::<S>(square[column]), numbers((0..n).map(|i| i * n + column)));
        }
    }
    on_every_backend!(check);
}

#[test]
fn max_and_min_give_their_second_operand_on_nan() {
    fn check<S: Simd>(simd: S) {
        let (nan, one) = (simd.splat(f32::NAN), simd.splat(1.0));
        assert!(one.max(nan).sum().is_nan() && one.min(nan).sum().is_nan());
        assert_eq!(lanes::<S>(nan.max(one)), lanes::<S>(one));
        assert_eq!(lanes::<S>(nan.min(one)), lanes::<S>(one));
    }
    on_every_backend!(check);
}

#[test]
fn transcendentals_are_within_four_units_in_the_last_place() {
    fn check<S: Simd>(simd: S) {
        let specials = [f32::INFINITY, f32::NEG_INFINITY, -87.4, -88.1];
        for x in (0..u32::MAX).step_by(100_003).map(f32::from_bits).chain(specials) {
            let (exact, vector) = (f64::from(x), simd.splat(x));
            for (found, expected) in [
                (math::exp_nonpositive(simd, -vector.abs()), (-exact.abs()).exp()),
                (math::sigmoid(simd, vector), 1.0 / (1.0 + (-exact).exp())),
                (math::tanh(simd, vector), exact.tanh()),
            ] {
                let found = f64::from(found.to_array()[0]);
                let bound =
                    4.0 * f64::from(f32::EPSILON) * expected.abs() + f64::from(f32::MIN_POSITIVE);
                let agree = (found - expected).abs() <= bound || found.is_nan() && x.is_nan();
                assert!(agree, "{}: at {x:e}, {found:e} is not {expected:e}", S::BACKEND);
            }
        }
    }
    on_every_backend!(check);
}

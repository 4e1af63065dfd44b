//! Checks the `matrixmultiply` crate on every layout, then times it beside convlane.

use convlane_check::Fault;
use convlane_check::harness::{Gemm, GemmCall, GemmSupport, Harness};

fn sgemm(GemmCall { shape, a, b, c, strides }: GemmCall) {
    let Gemm { m, n, k, alpha, beta, .. } = shape;
    let [[rsa, csa], [rsb, csb], [rsc, csc]] = strides.map(|pair| pair.map(usize::cast_signed));
    let (a, b, c) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
    // SAFETY: each slice holds its matrix at these strides, and no two elements of C overlap.
    unsafe { matrixmultiply::sgemm(m, k, n, alpha, a, rsa, csa, b, rsb, csb, beta, c, rsc, csc) }
}

fn main() -> Result<(), Fault> {
    let harness = Harness::<Gemm>::new(GemmSupport::ALL);
    println!("{} cases passed", harness.run(sgemm).unwrap());
    for side in [8, 64, 256] {
        println!("\n{side} x {side} x {side}");
        for timing in harness.time(Gemm::new(side, side, side), sgemm)? {
            println!("{timing}");
        }
    }
    Ok(())
}

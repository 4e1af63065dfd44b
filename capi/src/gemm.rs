//! Matrix products, with the arguments and constants of CBLAS.

use crate::status::{Result, checked, require, status};
use crate::{CONVLANE_BAD_ARGUMENT, Refusal};
use convlane_kernels::gemm::{Epilogue, Gemm, Matrix, MatrixMut};
use convlane_kernels::{Backend, Serial};
use core::ffi::c_int;

/// `CblasRowMajor`.
pub const CONVLANE_ROW_MAJOR: c_int = 101;
/// `CblasColMajor`.
pub const CONVLANE_COL_MAJOR: c_int = 102;
/// `CblasNoTrans`.
pub const CONVLANE_NO_TRANS: c_int = 111;
/// `CblasTrans`.
pub const CONVLANE_TRANS: c_int = 112;
/// `CblasConjTrans`, which is the same for real numbers.
pub const CONVLANE_CONJ_TRANS: c_int = 113;

/// Without a heap, a product is cut into blocks that need no scratch.
const BLOCK: usize = if cfg!(target_os = "none") { 32 } else { c_int::MAX as usize };

/// A matrix's first element, and its strides.
#[derive(Clone, Copy)]
struct Operand(*mut f32, [isize; 2]);

impl Operand {
    fn new(
        start: *const f32,
        shape: [usize; 2],
        by_rows: bool,
        leading: c_int,
        is_used: bool,
    ) -> Result<Self> {
        let [lines, len] = if by_rows { shape } else { [shape[1], shape[0]] };
        require(
            usize::try_from(leading).is_ok_and(|leading| leading >= len.max(1)),
            CONVLANE_BAD_ARGUMENT,
        )?;
        let span = lines.saturating_sub(1).saturating_mul(leading as usize).saturating_add(len);
        let start = checked(start, if is_used && lines > 0 && len > 0 { span } else { 0 })?;
        Ok(Self(start, if by_rows { [leading as isize, 1] } else { [1, leading as isize] }))
    }

    fn at(self, row: usize, col: usize) -> *mut f32 {
        self.0.wrapping_add(row * self.1[0] as usize + col * self.1[1] as usize)
    }
}

/// `C = alpha * op(A) * op(B) + beta * C`, as `cblas_sgemm`. With a `beta` of 0, C is not read.
///
/// # Safety
/// Each matrix must be as large as its sides and leading dimension say, and C overlap neither.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn convlane_sgemm(
    order: c_int,
    trans_a: c_int,
    trans_b: c_int,
    m: c_int,
    n: c_int,
    k: c_int,
    alpha: f32,
    a: *const f32,
    lda: c_int,
    b: *const f32,
    ldb: c_int,
    beta: f32,
    c: *mut f32,
    ldc: c_int,
) -> c_int {
    let by_rows = |trans| match (order, trans) {
        (CONVLANE_ROW_MAJOR | CONVLANE_COL_MAJOR, CONVLANE_NO_TRANS..=CONVLANE_CONJ_TRANS) => {
            Ok((order == CONVLANE_ROW_MAJOR) == (trans == CONVLANE_NO_TRANS))
        }
        _ => Err(Refusal(CONVLANE_BAD_ARGUMENT)),
    };
    status(|| {
        require(m >= 0 && n >= 0 && k >= 0, CONVLANE_BAD_ARGUMENT)?;
        let [m, n, k] = [m, n, k].map(|side| side as usize);
        let a = Operand::new(a, [m, k], by_rows(trans_a)?, lda, alpha != 0.0 && n > 0)?;
        let b = Operand::new(b, [k, n], by_rows(trans_b)?, ldb, alpha != 0.0 && m > 0)?;
        let c = Operand::new(c, [m, n], by_rows(CONVLANE_NO_TRANS)?, ldc, true)?;
        let k = if alpha == 0.0 { 0 } else { k };
        for (row, col) in
            (0..m).step_by(BLOCK).flat_map(|row| (0..n).step_by(BLOCK).map(move |col| (row, col)))
        {
            for step in (0..k.max(1)).step_by(BLOCK) {
                let [m, n, k] = [m - row, n - col, k - step].map(|left| left.min(BLOCK));
                // SAFETY: these are blocks of the caller's matrices, whose lines do not overlap.
                let (a, b, c) = unsafe {
                    (
                        Matrix::from_raw_parts(a.at(row, step), [m, k], a.1),
                        Matrix::from_raw_parts(b.at(step, col), [k, n], b.1),
                        MatrixMut::from_raw_parts(c.at(row, col), [m, n], c.1),
                    )
                };
                let epilogue = Epilogue {
                    alpha,
                    beta: if step == 0 { beta } else { 1.0 },
                    ..Epilogue::default()
                };
                let plan = Gemm::new(Backend::detect(), m, n, k)?;
                with_scratch(plan.scratch_len(1), |scratch| {
                    Ok(plan.run(a.into(), b.into(), c, epilogue, scratch, &Serial)?)
                })?;
            }
        }
        Ok(())
    })
}

#[cfg(target_os = "none")]
fn with_scratch(_len: usize, work: impl FnOnce(&mut [f32]) -> Result<()>) -> Result<()> {
    work(&mut [])
}

/// Each thread keeps its scratch, which the blocking bounds, since fresh pages are slow.
#[cfg(not(target_os = "none"))]
fn with_scratch(len: usize, work: impl FnOnce(&mut [f32]) -> Result<()>) -> Result<()> {
    thread_local!(static SCRATCH: std::cell::Cell<Vec<f32>> = const { std::cell::Cell::new(Vec::new()) });
    if len == 0 {
        return work(&mut []);
    }
    // A thread that is ending may have lost its scratch already.
    let mut scratch = SCRATCH.try_with(|kept| kept.take()).unwrap_or_default();
    require(
        scratch.try_reserve(len.saturating_sub(scratch.len())).is_ok(),
        crate::CONVLANE_NO_MEMORY,
    )?;
    scratch.resize(len.max(scratch.len()), 0.0);
    let done = work(&mut scratch);
    let _ = SCRATCH.try_with(|kept| kept.set(scratch));
    done
}

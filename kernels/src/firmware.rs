//! What the crates that `convlane export` writes have in common.
//!
//! Their ranges and lengths are constants that the exporter worked out, so the checks here cost
//! nothing once they are inlined. A wrong one is a panic.

use crate::{Backend, Error, Result};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use core::ffi::CStr;
use core::fmt;
use core::ops::Range;

/// Constant bytes, aligned for any element.
#[repr(C, align(16))]
pub struct Flash<const LEN: usize>(pub [u8; LEN]);

impl<const LEN: usize> Flash<LEN> {
    /// Some of the bytes, as elements.
    #[inline(always)]
    pub fn get<T: Pod>(&self, bytes: Range<usize>) -> &[T] {
        cast_slice(&self.0[bytes])
    }
}

/// The plan, or in a constant a compile error.
pub const fn planned<T: Copy>(plan: Result<T>) -> T {
    match plan {
        Ok(plan) => plan,
        Err(_) => panic!("the core refuses a plan of this crate: export it again"),
    }
}

/// Parts of an arena that do not overlap.
#[inline(always)]
pub fn buffers<const N: usize>(
    arena: &mut [f32],
    parts: [Range<usize>; N],
) -> Result<[&mut [f32]; N]> {
    arena.get_disjoint_mut(parts).map_err(|_| Error::OverlappingOutput)
}

/// The first `len` elements in a part of an arena.
#[inline(always)]
pub fn view<T: Pod>(part: &mut [f32], len: usize) -> &mut [T] {
    &mut cast_slice_mut(part)[..len]
}

/// The `N` elements of an arena from a word on.
#[inline(always)]
pub fn array<T: Pod, const N: usize>(arena: &mut [f32], start: usize) -> &mut [T; N] {
    &mut view(&mut arena[start..], N).as_chunks_mut().0[0]
}

/// Writes `finish(raw * scale + offset)` for each value of a sample, whose first axis has a scale
/// and an offset for each index.
#[inline(always)]
pub fn normalize<T>(
    raw: &[impl Copy + Into<f32>],
    [scales, offsets]: [&[f32]; 2],
    finish: impl Fn(f32) -> T,
    output: &mut [T],
) {
    let plane = raw.len() / scales.len();
    let planes = raw.chunks_exact(plane).zip(output.chunks_exact_mut(plane));
    for ((raw, output), (scale, offset)) in planes.zip(scales.iter().zip(offsets)) {
        output.iter_mut().zip(raw).for_each(|(to, &raw)| *to = finish(raw.into() * scale + offset));
    }
}

/// A backend's name, with the instructions that this build gives it.
pub const fn backend_name(backend: Backend) -> &'static CStr {
    match backend {
        Backend::Avx512 => c"avx512",
        Backend::Avx2 => c"avx2",
        Backend::Neon => c"neon",
        Backend::Scalar if cfg!(arm_dsp) => c"scalar+dsp",
        Backend::Scalar | Backend::Loops => c"scalar",
        _ if cfg!(target_feature = "simd128") => c"portable+simd128",
        _ => c"portable",
    }
}

/// An element of the self-test's input: a slow ramp with some noise, which takes no flash.
#[inline]
pub const fn test_pattern(at: usize) -> i8 {
    let at = at as u32;
    ((at.wrapping_mul(3) / 8 % 160 + (at.wrapping_mul(0x9e37_79b9) >> 26)) as i32 - 112) as i8
}

/// Why a self-test failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A kernel refused to run.
    Refused(Error),
    /// The output at this position is not the host's.
    Differs(usize),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(error) => error.fmt(f),
            Self::Differs(at) => write!(f, "output {at} differs from the host's"),
        }
    }
}

impl core::error::Error for Failure {}

/// Writes a model file: `header`, with its checksum filled in, and then each tensor.
///
/// `checksum` is where its eight digits start, and the CRC-32 of what precedes the tensors.
pub fn save(
    header: &[u8],
    checksum: (usize, u32),
    tensors: &[(&str, &[f32])],
    write: &mut dyn FnMut(&[u8]),
) {
    let parts = tensors.iter().flat_map(|(name, values)| [name.as_bytes(), cast_slice(values)]);
    let crc = !parts.flatten().fold(!checksum.1, |crc, &byte| {
        (0..8).fold(crc ^ u32::from(byte), |crc, _| crc >> 1 ^ ((crc & 1) * 0xedb8_8320))
    });
    let digits: [u8; 8] =
        core::array::from_fn(|at| b"0123456789abcdef"[(crc >> (28 - 4 * at) & 15) as usize]);
    [&header[..checksum.0], &digits, &header[checksum.0 + digits.len()..]]
        .into_iter()
        .for_each(&mut *write);
    tensors.iter().for_each(|(_, values)| write(cast_slice(values)));
}

/// Where this crate's source was when it was built, which exported crates depend on by default.
pub const SOURCE_FOLDER: &str = env!("CARGO_MANIFEST_DIR");

#[cfg(test)]
mod tests {
    use super::*;
    use std::vec::Vec;

    #[test]
    fn a_saved_file_has_the_standard_checksum() {
        // CRC-32 takes "1" to 83dcefb7, and "123456789" to cbf43926.
        let (tensors, mut file) =
            ([("2345", &[f32::from_ne_bytes(*b"6789")][..])], Vec::<u8>::new());
        save(b"<........>", (1, 0x83dc_efb7), &tensors, &mut |bytes| file.extend(bytes));
        assert_eq!(file, b"<cbf43926>6789");
    }

    #[test]
    fn each_plane_has_its_own_normalisation() {
        let mut output = [0; 4];
        normalize(&[1u8, 2, 3, 4], [&[2.0, -1.0], &[0.0, 10.0]], |x| x as i8, &mut output);
        assert_eq!(output, [2, 4, 7, 6]);
    }

    #[test]
    fn parts_of_an_arena_must_be_apart() {
        let mut arena = [0.0; 4];
        assert_eq!(buffers(&mut arena, [0..2, 1..3]).err(), Some(Error::OverlappingOutput));
        let [_, last] = buffers(&mut arena, [0..2, 3..4]).unwrap();
        view(last, 3).copy_from_slice(Flash([9, 1, 2, 3]).get::<u8>(1..4));
        assert_eq!(array::<u8, 4>(&mut arena, 3), &[1, 2, 3, 0]);
    }
}

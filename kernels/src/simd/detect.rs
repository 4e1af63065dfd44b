//! CPU detection without `std`.
//!
//! On x86-64 a feature counts only if the CPU reports it *and* the operating system saves its
//! registers. The decision is a pure function of the raw words, so tests can make up any CPU.

/// The usable features that backends are chosen by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Features(u8);

const AVX2: u8 = 1 << 0;
const FMA: u8 = 1 << 1;
const AVX512F: u8 = 1 << 2;
const AVX512DQ: u8 = 1 << 3;
const AVX512BW: u8 = 1 << 4;
const AVX512VL: u8 = 1 << 5;
const NEON: u8 = 1 << 6;
const NAMES: [&str; 7] = ["avx2", "fma", "avx512f", "avx512dq", "avx512bw", "avx512vl", "neon"];

impl Features {
    #[inline]
    fn has(self, all: u8) -> bool {
        self.0 & all == all
    }

    #[inline]
    pub(crate) fn has_avx2_backend(self) -> bool {
        self.has(AVX2 | FMA)
    }

    #[inline]
    pub(crate) fn has_avx512_backend(self) -> bool {
        self.has(AVX2 | FMA | AVX512F | AVX512DQ | AVX512BW | AVX512VL)
    }

    #[inline]
    pub(crate) fn has_neon_backend(self) -> bool {
        self.has(NEON)
    }

    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> {
        (0..NAMES.len()).filter(move |bit| self.has(1 << bit)).map(|bit| NAMES[bit])
    }
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(crate) use x86::features;

/// Elsewhere the target's baseline says it all.
#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
#[inline]
pub(crate) fn features() -> Features {
    Features(if cfg!(all(target_arch = "aarch64", target_feature = "neon")) { NEON } else { 0 })
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x86 {
    use super::*;
    use core::arch::x86_64::{__cpuid, __cpuid_count, _xgetbv};
    use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

    const LEAF1_FMA: u32 = 1 << 12;
    const LEAF1_OSXSAVE: u32 = 1 << 27;
    const LEAF1_AVX: u32 = 1 << 28;
    const LEAF7_AVX2: u32 = 1 << 5;
    const LEAF7_AVX512: [(u32, u8); 4] =
        [(1 << 16, AVX512F), (1 << 17, AVX512DQ), (1 << 30, AVX512BW), (1 << 31, AVX512VL)];
    const XCR0_YMM: u64 = 0x06;
    const XCR0_ZMM: u64 = 0xe6;

    const NOT_PROBED: u8 = u8::MAX;
    static CACHE: AtomicU8 = AtomicU8::new(NOT_PROBED);

    #[inline]
    pub(crate) fn features() -> Features {
        match CACHE.load(Relaxed) {
            NOT_PROBED => probe(),
            known => Features(known),
        }
    }

    #[cold]
    fn probe() -> Features {
        let leaf7_ebx = if __cpuid(0).eax >= 7 { __cpuid_count(7, 0).ebx } else { 0 };
        // SAFETY: `decode` reads XCR0 only when OSXSAVE says that the instruction is enabled.
        let features = decode(__cpuid(1).ecx, leaf7_ebx, || unsafe { _xgetbv(0) });
        CACHE.store(features.0, Relaxed);
        features
    }

    fn decode(leaf1_ecx: u32, leaf7_ebx: u32, read_xcr0: impl FnOnce() -> u64) -> Features {
        if leaf1_ecx & LEAF1_OSXSAVE == 0 || leaf1_ecx & LEAF1_AVX == 0 {
            return Features(0);
        }
        let xcr0 = read_xcr0();
        let flag = |word: u32, bit: u32, feature: u8| if word & bit != 0 { feature } else { 0 };
        let mut usable = 0;
        if xcr0 & XCR0_YMM == XCR0_YMM {
            usable |= flag(leaf1_ecx, LEAF1_FMA, FMA) | flag(leaf7_ebx, LEAF7_AVX2, AVX2);
        }
        if xcr0 & XCR0_ZMM == XCR0_ZMM {
            for (bit, feature) in LEAF7_AVX512 {
                usable |= flag(leaf7_ebx, bit, feature);
            }
        }
        Features(usable)
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        const AVX_AND_FMA: u32 = LEAF1_OSXSAVE | LEAF1_AVX | LEAF1_FMA;

        fn backends(features: Features) -> (bool, bool) {
            (features.has_avx2_backend(), features.has_avx512_backend())
        }

        #[test]
        fn fma_without_avx2_selects_no_avx_backend() {
            assert_eq!(backends(decode(AVX_AND_FMA, 0, || 0x07)), (false, false));
        }

        #[test]
        fn registers_must_be_saved_by_the_operating_system() {
            assert_eq!(backends(decode(AVX_AND_FMA, !0, || 0xe7)), (true, true));
            assert_eq!(backends(decode(AVX_AND_FMA, !0, || 0x07)), (true, false));
            assert_eq!(backends(decode(AVX_AND_FMA, !0, || 0x03)), (false, false));
        }

        #[test]
        fn xcr0_is_not_read_without_osxsave() {
            let features = decode(LEAF1_AVX | LEAF1_FMA, !0, || panic!("XCR0 was read"));
            assert_eq!(features, Features(0));
        }

        #[test]
        fn avx512f_alone_is_not_enough() {
            let leaf7 = LEAF7_AVX2 | LEAF7_AVX512[0].0;
            assert_eq!(backends(decode(AVX_AND_FMA, leaf7, || 0xe7)), (true, false));
        }

        #[test]
        fn detection_without_std_agrees_with_std() {
            use std::is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("fma");
            let avx512 =
                has!("avx512f") && has!("avx512dq") && has!("avx512bw") && has!("avx512vl");
            assert_eq!(backends(features()), (avx2, avx2 && avx512));
        }
    }
}

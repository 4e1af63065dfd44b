//! CPU detection without `std`.
//!
//! On x86-64 a feature counts only if the CPU reports it *and* the operating system saves its
//! registers. The decision is a pure function of the raw words, so tests can make up any CPU.

/// The usable features that backends are chosen by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Features(u16);

const AVX2: u16 = 1 << 0;
const FMA: u16 = 1 << 1;
const AVX512F: u16 = 1 << 2;
const AVX512DQ: u16 = 1 << 3;
const AVX512BW: u16 = 1 << 4;
const AVX512VL: u16 = 1 << 5;
const NEON: u16 = 1 << 6;
const VNNI: u16 = 1 << 7;
const SDOT: u16 = 1 << 8;
const NAMES: [&str; 9] =
    ["avx2", "fma", "avx512f", "avx512dq", "avx512bw", "avx512vl", "neon", "avx512vnni", "dotprod"];

impl Features {
    #[inline]
    fn has(self, all: u16) -> bool {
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

    #[inline]
    pub(crate) fn has_vnni(self) -> bool {
        self.has_avx512_backend() && self.has(VNNI)
    }

    #[inline]
    pub(crate) fn has_sdot(self) -> bool {
        self.has(NEON | SDOT)
    }

    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> {
        (0..NAMES.len()).filter(move |bit| self.has(1 << bit)).map(|bit| NAMES[bit])
    }
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(crate) use x86::features;

/// Elsewhere the target's baseline says it all, but for `sdot`, which Linux reports.
#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
#[inline]
pub(crate) fn features() -> Features {
    if !cfg!(all(target_arch = "aarch64", target_feature = "neon")) {
        return Features(0);
    }
    let sdot = cfg!(target_feature = "dotprod");
    #[cfg(all(target_arch = "aarch64", any(target_os = "linux", target_os = "android")))]
    let sdot = sdot || {
        const AT_HWCAP: u64 = 16;
        const HWCAP_ASIMDDP: u64 = 1 << 20;
        // SAFETY: this is the C library's signature, and any argument is allowed.
        unsafe extern "C" {
            safe fn getauxval(key: u64) -> u64;
        }
        getauxval(AT_HWCAP) & HWCAP_ASIMDDP != 0
    };
    Features(if sdot { NEON | SDOT } else { NEON })
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x86 {
    use super::*;
    use core::arch::x86_64::{__cpuid, __cpuid_count, _xgetbv};
    use core::sync::atomic::{AtomicU16, Ordering::Relaxed};

    const LEAF1_FMA: u32 = 1 << 12;
    const LEAF1_OSXSAVE: u32 = 1 << 27;
    const LEAF1_AVX: u32 = 1 << 28;
    const LEAF7_AVX2: u32 = 1 << 5;
    const LEAF7_AVX512: [(u32, u16); 4] =
        [(1 << 16, AVX512F), (1 << 17, AVX512DQ), (1 << 30, AVX512BW), (1 << 31, AVX512VL)];
    const LEAF7_ECX_VNNI: u32 = 1 << 11;
    const XCR0_YMM: u64 = 0x06;
    const XCR0_ZMM: u64 = 0xe6;

    const NOT_PROBED: u16 = u16::MAX;
    static CACHE: AtomicU16 = AtomicU16::new(NOT_PROBED);

    #[inline]
    pub(crate) fn features() -> Features {
        match CACHE.load(Relaxed) {
            NOT_PROBED => probe(),
            known => Features(known),
        }
    }

    #[cold]
    fn probe() -> Features {
        let leaf7 = (__cpuid(0).eax >= 7).then(|| __cpuid_count(7, 0));
        let leaf7 = leaf7.map_or([0; 2], |words| [words.ebx, words.ecx]);
        // SAFETY: `decode` reads XCR0 only when OSXSAVE says that the instruction is enabled.
        let features = decode(__cpuid(1).ecx, leaf7, || unsafe { _xgetbv(0) });
        CACHE.store(features.0, Relaxed);
        features
    }

    fn decode(
        leaf1_ecx: u32,
        [leaf7_ebx, leaf7_ecx]: [u32; 2],
        read_xcr0: impl FnOnce() -> u64,
    ) -> Features {
        if leaf1_ecx & LEAF1_OSXSAVE == 0 || leaf1_ecx & LEAF1_AVX == 0 {
            return Features(0);
        }
        let xcr0 = read_xcr0();
        let flag = |word: u32, bit: u32, feature: u16| if word & bit != 0 { feature } else { 0 };
        let mut usable = 0;
        if xcr0 & XCR0_YMM == XCR0_YMM {
            usable |= flag(leaf1_ecx, LEAF1_FMA, FMA) | flag(leaf7_ebx, LEAF7_AVX2, AVX2);
        }
        if xcr0 & XCR0_ZMM == XCR0_ZMM {
            for (bit, feature) in LEAF7_AVX512 {
                usable |= flag(leaf7_ebx, bit, feature);
            }
            usable |= flag(leaf7_ecx, LEAF7_ECX_VNNI, VNNI);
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
            assert_eq!(backends(decode(AVX_AND_FMA, [0; 2], || 0x07)), (false, false));
        }

        #[test]
        fn registers_must_be_saved_by_the_operating_system() {
            assert_eq!(backends(decode(AVX_AND_FMA, [!0; 2], || 0xe7)), (true, true));
            assert_eq!(backends(decode(AVX_AND_FMA, [!0; 2], || 0x07)), (true, false));
            assert_eq!(backends(decode(AVX_AND_FMA, [!0; 2], || 0x03)), (false, false));
        }

        #[test]
        fn xcr0_is_not_read_without_osxsave() {
            let features = decode(LEAF1_AVX | LEAF1_FMA, [!0; 2], || panic!("XCR0 was read"));
            assert_eq!(features, Features(0));
        }

        #[test]
        fn avx512f_alone_is_not_enough() {
            let leaf7 = LEAF7_AVX2 | LEAF7_AVX512[0].0;
            assert_eq!(backends(decode(AVX_AND_FMA, [leaf7, 0], || 0xe7)), (true, false));
        }

        #[test]
        fn detection_without_std_agrees_with_std() {
            use std::is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("fma");
            let avx512 =
                has!("avx512f") && has!("avx512dq") && has!("avx512bw") && has!("avx512vl");
            assert_eq!(backends(features()), (avx2, avx2 && avx512));
            assert_eq!(features().has_vnni(), avx2 && avx512 && has!("avx512vnni"));
        }
    }
}

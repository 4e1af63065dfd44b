//! From an `i32` sum to a byte: fixed-point scaling, a zero point and a clamp.

use crate::simd::integer::Integers;
use crate::{Error, Result};

/// What a tensor's bytes stand for: `scale * (byte - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization {
    /// The distance between neighbouring levels.
    pub scale: f32,
    /// The byte that means 0.
    pub zero_point: i8,
}

impl Quantization {
    /// The nearest byte, with ties away from zero. NaN gives the zero point.
    #[inline]
    pub fn quantize(self, value: f32) -> i8 {
        // Adding just under a half and truncating rounds as `roundf` does, and vectorises.
        let level = value / self.scale;
        let level = (level + libm::copysignf(0.5f32.next_down(), level)) as i16;
        level.saturating_add(self.zero_point.into()).clamp(-128, 127) as i8
    }

    /// What a byte stands for.
    #[inline]
    pub fn dequantize(self, byte: i8) -> f32 {
        self.scale * f32::from(i16::from(byte) - i16::from(self.zero_point))
    }

    /// The output that clamps to these real bounds, which may be infinite.
    pub fn clamped(self, bounds: [f32; 2]) -> Output {
        Output { zero_point: self.zero_point, range: bounds.map(|bound| self.quantize(bound)) }
    }
}

/// The last step of a kernel: add the zero point, then clamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    /// The byte that means 0.
    pub zero_point: i8,
    /// The least and the greatest byte. If they cross, the greatest wins.
    pub range: [i8; 2],
}

impl Output {
    /// The byte for a value that is already in the output's scale.
    #[inline(always)]
    pub fn byte(self, level: i32) -> i8 {
        let level = level.saturating_add(self.zero_point.into());
        level.max(self.range[0].into()).min(self.range[1].into()) as i8
    }

    /// Whether any negative value survives the clamp. If none does, its rounding cannot show.
    pub(super) fn is_signed(self) -> bool {
        self.range[0] < self.zero_point
    }
}

/// How a product with a [`Multiplier`] is rounded. TFLite's rule differs by operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// The exact product, with ties away from zero: dense layers.
    Once,
    /// The product with the mantissa, with ties upward, and then the shift, with ties away from
    /// zero: everything else.
    Twice,
}

impl Rounding {
    /// What is added to a positive product, and to a negative one, beyond half of the last place,
    /// if the exponent is negative. With those, either rounding is a single shift.
    #[inline(always)]
    pub(crate) const fn nudges(self) -> [i64; 2] {
        match self {
            Self::Once => [0, -1],
            Self::Twice => [1 << 30, -1 << 30],
        }
    }
}

/// The factor `mantissa * 2^(exponent - 31)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Multiplier {
    pub(super) mantissa: i32,
    pub(super) exponent: i32,
}

impl Multiplier {
    const UNUSABLE: Error =
        Error::NotApplicable { what: "a multiplier", reason: "it must be from 0 to 2^30" };

    /// A mantissa from 0 up, and an exponent from -31 to 30.
    pub const fn new(mantissa: i32, exponent: i32) -> Result<Self> {
        match (mantissa, exponent) {
            (0.., -31..=30) => Ok(Self { mantissa, exponent }),
            _ => Err(Self::UNUSABLE),
        }
    }

    /// The nearest to `factor`, or 0 for one below 2^-32.
    pub const fn of(factor: f64) -> Result<Self> {
        if !factor.is_finite() || factor < 0.0 {
            return Err(Self::UNUSABLE);
        }
        let bits = factor.abs().to_bits();
        let significand = 1 << 52 | bits & ((1 << 52) - 1);
        let mantissa = (significand + (1 << 21)) >> 22;
        let carry = (mantissa >> 31) as i32;
        match (bits >> 52) as i32 - 1022 + carry {
            exponent @ -31.. => Self::new((mantissa >> carry) as i32, exponent),
            _ => Self::new(0, -31),
        }
    }

    /// The mantissa and the exponent.
    pub const fn parts(self) -> (i32, i32) {
        (self.mantissa, self.exponent)
    }

    #[inline(always)]
    const fn nudges(self, rounding: Rounding) -> [i64; 2] {
        match rounding {
            // Without a shift to the right, there is no second rounding.
            Rounding::Twice if self.exponent >= 0 => [0, 0],
            _ => rounding.nudges(),
        }
    }

    /// The rounded product, saturated to `i32`.
    #[inline(always)]
    pub const fn apply(self, value: i32, rounding: Rounding) -> i32 {
        let (product, shift) = (value as i64 * self.mantissa as i64, 31 - self.exponent);
        let nudge = self.nudges(rounding)[(product < 0) as usize];
        saturate((product + nudge + (1 << (shift - 1))) >> shift)
    }

    /// The multiplier that was packed as these two numbers. Any give a valid one.
    #[inline(always)]
    pub(crate) fn unpacked(mantissa: i32, shift: i32) -> Self {
        Self { mantissa: mantissa.max(0), exponent: -1 - shift.clamp(-31, 30) }
    }

    /// The mantissa, and how far the upper half of a product is then shifted to the right.
    pub(crate) fn packed(self) -> [i32; 2] {
        [self.mantissa, -1 - self.exponent]
    }

    /// The form for vectors, whose values were shifted left by `spare` bits. There is one only
    /// if the rounded product lies wholly in the upper half of the 64 bits.
    pub(super) fn in_lanes(self, rounding: Rounding, spare: i32) -> Option<Rescale<i32>> {
        let shift = spare - self.exponent - 1;
        (1..=30).contains(&shift).then(|| Rescale {
            mantissa: self.mantissa,
            half: 1 << (shift - 1),
            shift,
            nudges: self.nudges(rounding).map(|nudge| nudge << spare),
        })
    }
}

#[inline(always)]
pub(super) const fn saturate(value: i64) -> i32 {
    match value {
        ..-0x8000_0000 => i32::MIN,
        0x8000_0000.. => i32::MAX,
        _ => value as i32,
    }
}

/// [`Multiplier::apply`], for each lane of a vector.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rescale<Words> {
    pub mantissa: Words,
    pub half: Words,
    pub shift: Words,
    pub nudges: [i64; 2],
}

impl Rescale<i32> {
    #[inline(always)]
    pub fn splat<I: Integers>(self, simd: I) -> Rescale<I::Words> {
        let Self { mantissa, half, shift, nudges } = self;
        let (mantissa, half, shift) = (simd.splat(mantissa), simd.splat(half), simd.splat(shift));
        Rescale { mantissa, half, shift, nudges }
    }
}

impl<Words: Copy> Rescale<Words> {
    /// Unless `SIGNED`, a negative value may come out one too high, but never above 0.
    #[inline(always)]
    pub fn apply<I: Integers<Words = Words>, const SIGNED: bool>(self, simd: I, x: Words) -> Words {
        let high = simd.high_product::<SIGNED>(x, self.mantissa, self.nudges);
        simd.shift_right(simd.add(high, self.half), self.shift)
    }
}

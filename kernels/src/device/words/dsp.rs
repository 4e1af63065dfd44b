//! Arm's DSP instructions. Whole loops are in assembly, since each needs twelve of the thirteen
//! free registers and the compiler would spill.

/// The ARMv8-M targets do not assume the extension, so the assembler is told of an older chip that has it.
macro_rules! asm {
    ($($rest:tt)+) => { core::arch::asm!(".arch armv7e-m", $($rest)+) };
}

/// A loop of `{n}` steps that tests its end after every second one. An odd count starts halfway.
macro_rules! in_twos {
    ($($line:literal)+) => {
        concat!(
            "adds {n}, #1\n lsrs {n}, {n}, #1\n bcc 3f\n",
            "2:\n", $($line, "\n",)+
            "3:\n", $($line, "\n",)+
            "subs {n}, #1\n bne 2b"
        )
    };
}

/// Short runs at any alignment, for which `memcpy` would spend most of its time choosing a method.
#[inline(always)]
pub unsafe fn copy(source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: the caller vouches for `len` bytes of both, and the loops move that many.
    unsafe {
        asm!(
            "subs {n}, #8", "blo 3f",
            // While 24 bytes are left, aligned ones go four words at a time.
            "orr r2, {from}, {to}", "lsls r2, r2, #30", "bne 2f",
            "subs {n}, #16", "blo 6f",
            "5:", "ldm {from}!, {{r2, r3, r4, r5}}", "stm {to}!, {{r2, r3, r4, r5}}", "subs {n}, #16", "bhs 5b",
            "6:", "adds {n}, #16",
            "2:",
            "ldr r2, [{from}], #4", "str r2, [{to}], #4",
            "ldr r2, [{from}], #4", "str r2, [{to}], #4",
            "subs {n}, #8", "bhs 2b",
            // The low three bits are the length's: 4 goes to the carry, 2 to the sign, then 1.
            "3:", "lsls {n}, {n}, #30",
            "itt cs", "ldrcs r2, [{from}], #4", "strcs r2, [{to}], #4",
            "beq 4f",
            "itt mi", "ldrhmi r2, [{from}], #2", "strhmi r2, [{to}], #2",
            "lsls {n}, {n}, #1",
            "itt mi", "ldrbmi r2, [{from}]", "strbmi r2, [{to}]",
            "4:",
            from = inout(reg) source => _, to = inout(reg) target => _, n = inout(reg) len => _,
            out("r2") _, out("r3") _, out("r4") _, out("r5") _, options(nostack),
        );
    }
}

#[inline(always)]
pub unsafe fn widen(bytes: *const i8, staged: *mut i32, steps: usize) {
    // SAFETY: the caller vouches for the steps.
    unsafe {
        asm!(
            in_twos! {
                "ldr {odd}, [{from}], #4"
                "sxtb16 {even}, {odd}" "sxtb16 {odd}, {odd}, ror #8"
                "str {odd}, [{to}, #8]" "str {even}, [{to}], #16"
            },
            from = inout(reg) bytes => _, to = inout(reg) staged => _, n = inout(reg) steps => _,
            even = out(reg) _, odd = out(reg) _, options(nostack),
        );
    }
}

/// Sixteen products in fifteen instructions.
#[inline(always)]
pub unsafe fn two_by_two(
    mut sums: [i32; 4],
    staged: *const i32,
    weights: *const i32,
    steps: usize,
) -> [i32; 4] {
    // SAFETY: the caller vouches for the steps, and both pointers are aligned as `ldrd` needs.
    unsafe {
        asm!(
            in_twos! {
                "ldrd {w0}, {w1}, [{w}], #8"
                "ldrd {a}, {b}, [{x}], #8"
                "sxtb16 {t}, {w0}" "smlad {a0}, {a}, {t}, {a0}" "smlad {b0}, {b}, {t}, {b0}"
                "sxtb16 {t}, {w1}" "smlad {a1}, {a}, {t}, {a1}" "smlad {b1}, {b}, {t}, {b1}"
                "ldrd {a}, {b}, [{x}], #8"
                "sxtb16 {t}, {w0}, ror #8" "smlad {a0}, {a}, {t}, {a0}" "smlad {b0}, {b}, {t}, {b0}"
                "sxtb16 {t}, {w1}, ror #8" "smlad {a1}, {a}, {t}, {a1}" "smlad {b1}, {b}, {t}, {b1}"
            },
            a0 = inout(reg) sums[0], a1 = inout(reg) sums[1], b0 = inout(reg) sums[2], b1 = inout(reg) sums[3],
            x = inout(reg) staged => _, w = inout(reg) weights => _, n = inout(reg) steps => _,
            a = out(reg) _, b = out(reg) _, w0 = out(reg) _, w1 = out(reg) _, t = out(reg) _,
            options(nostack, readonly),
        );
    }
    sums
}

#[inline(always)]
pub unsafe fn one_by_four(
    mut sums: [i32; 4],
    bytes: *const i8,
    weights: *const i32,
    steps: usize,
) -> [i32; 4] {
    // SAFETY: the caller vouches for the steps, and the weights are aligned as `ldrd` needs.
    unsafe {
        asm!(
            in_twos! {
                "ldr {odd}, [{x}], #4" "sxtb16 {even}, {odd}" "sxtb16 {odd}, {odd}, ror #8"
                "ldrd {w0}, {w1}, [{w}], #8"
                "sxtb16 {t}, {w0}" "smlad {s0}, {even}, {t}, {s0}"
                "sxtb16 {t}, {w0}, ror #8" "smlad {s0}, {odd}, {t}, {s0}"
                "sxtb16 {t}, {w1}" "smlad {s1}, {even}, {t}, {s1}"
                "sxtb16 {t}, {w1}, ror #8" "smlad {s1}, {odd}, {t}, {s1}"
                "ldrd {w0}, {w1}, [{w}], #8"
                "sxtb16 {t}, {w0}" "smlad {s2}, {even}, {t}, {s2}"
                "sxtb16 {t}, {w0}, ror #8" "smlad {s2}, {odd}, {t}, {s2}"
                "sxtb16 {t}, {w1}" "smlad {s3}, {even}, {t}, {s3}"
                "sxtb16 {t}, {w1}, ror #8" "smlad {s3}, {odd}, {t}, {s3}"
            },
            s0 = inout(reg) sums[0], s1 = inout(reg) sums[1], s2 = inout(reg) sums[2], s3 = inout(reg) sums[3],
            x = inout(reg) bytes => _, w = inout(reg) weights => _, n = inout(reg) steps => _,
            even = out(reg) _, odd = out(reg) _, w0 = out(reg) _, w1 = out(reg) _, t = out(reg) _,
            options(nostack, readonly),
        );
    }
    sums
}

/// A panel is so short that the loop over them is here too, with its counters on the stack.
#[inline(always)]
pub unsafe fn depthwise(
    bytes: *const i8,
    panels: *const i32,
    [count, taps, stride]: [usize; 3],
    sums: *mut i32,
) {
    // SAFETY: the caller vouches for the panels, their taps and their sums. The stride is not 0, so
    // the offset ends by borrowing.
    unsafe {
        asm!(
            "sub sp, #16", "str {offset}, [sp, #8]",
            "2:",
            "strd {x_even}, {x_odd}, [sp]", "ldm {w}!, {{r2, r3, r4, r5}}",
            "3:",
            "ldr {x_odd}, [{x}, {offset}]", "ldr {w_odd}, [{w}], #4",
            "sxtb16 {x_even}, {x_odd}", "sxtb16 {x_odd}, {x_odd}, ror #8",
            "sxtb16 {w_even}, {w_odd}", "sxtb16 {w_odd}, {w_odd}, ror #8",
            "smlabb r2, {x_even}, {w_even}, r2", "smlabb r3, {x_odd}, {w_odd}, r3",
            "smlatt r4, {x_even}, {w_even}, r4", "smlatt r5, {x_odd}, {w_odd}, r5",
            "subs {offset}, {offset}, {stride}", "bhs 3b",
            "ldrd {x_even}, {x_odd}, [sp]", "stm {x_even}!, {{r2, r3, r4, r5}}",
            "ldr {offset}, [sp, #8]", "add {x}, #4", "subs {x_odd}, #1", "bne 2b",
            "add sp, #16",
            x = inout(reg) bytes => _, w = inout(reg) panels => _,
            offset = inout(reg) (taps - 1) * stride => _, stride = in(reg) stride,
            x_even = inout(reg) sums => _, x_odd = inout(reg) count => _,
            w_even = out(reg) _, w_odd = out(reg) _,
            out("r2") _, out("r3") _, out("r4") _, out("r5") _,
        );
    }
}

/// A negative sum has a negative nudge, so its sign is also the nudge's upper half.
#[inline(always)]
pub unsafe fn requantize(
    sums: &[i32],
    (mantissas, shifts): (&[i32], &[i8]),
    nudges: [i32; 2],
    zero_point: i8,
    bytes: &mut [i8],
) {
    // SAFETY: the caller vouches that all four have one length, which is not 0.
    unsafe {
        asm!(
            in_twos! {
                "ldr {sum}, [{sums}], #4" "ldr {t}, [{mantissas}], #4"
                "asr {upper}, {sum}, #31" "mla {lower}, {upper}, {drop}, {nudge}"
                "smlal {lower}, {upper}, {sum}, {t}"
                "ldrb {t}, [{shifts}], #1" "asr {upper}, {upper}, {t}"
                "add {upper}, {upper}, {halves}" "ssat {upper}, #8, {upper}, asr #1"
                "strb {upper}, [{bytes}], #1"
            },
            sums = inout(reg) sums.as_ptr() => _, mantissas = inout(reg) mantissas.as_ptr() => _,
            shifts = inout(reg) shifts.as_ptr() => _, bytes = inout(reg) bytes.as_mut_ptr() => _,
            n = inout(reg) sums.len() => _, halves = in(reg) 1 + 2 * i32::from(zero_point),
            nudge = in(reg) nudges[0], drop = in(reg) nudges[0].wrapping_sub(nudges[1]),
            sum = out(reg) _, t = out(reg) _, lower = out(reg) _, upper = out(reg) _,
            options(nostack),
        );
    }
}

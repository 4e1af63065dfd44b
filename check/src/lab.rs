//! What a family's check works with: buffers, values, backends and comparisons.

use crate::workers::Shuffled;
use crate::{Buffer, Expected, Fault, Outcome, Placement, Setup, Values, ensure};
use alloc::format;
use alloc::vec::Vec;
use bytemuck::Pod;
use convlane_kernels::{Backend, Serial, Workers};
use core::cell::{Cell, RefCell};
use core::fmt::{Debug, Display};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// The buffers and backends of one case.
pub struct Lab<'a> {
    setup: Setup,
    backends: &'a [Backend],
    rng: RefCell<Xoshiro256PlusPlus>,
    buffers: Cell<usize>,
    trampled: AtomicBool,
}

impl<'a> Lab<'a> {
    /// Runs `check`, and then looks for writes outside its buffers.
    pub(crate) fn with(
        setup: Setup,
        backends: &'a [Backend],
        check: impl FnOnce(&Self) -> Outcome,
    ) -> Outcome {
        let rng = RefCell::new(Xoshiro256PlusPlus::seed_from_u64(setup.seed));
        let lab = Self { setup, backends, rng, buffers: Cell::new(0), trampled: false.into() };
        check(&lab).and_then(|()| lab.untrampled())
    }

    fn untrampled(&self) -> Outcome {
        ensure(!self.trampled.load(Relaxed), "memory next to a buffer was overwritten")
    }

    /// The kind of values that [`input`](Self::input) gives.
    pub fn values(&self) -> Values {
        self.setup.values
    }

    /// A buffer for output or scratch, full of NaN (or, for integers, of rubbish).
    pub fn dirty<T: Pod>(&self, len: usize) -> Buffer<'_, T> {
        self.buffers.set(self.buffers.get() + 1);
        let placement = match self.setup.placement {
            Placement::Offset(step) => Placement::Offset(step.wrapping_mul(self.buffers.get())),
            guarded => guarded,
        };
        Buffer::new(len, placement, &self.trampled)
    }

    /// A buffer that holds a copy of `values`.
    pub fn copy<T: Pod>(&self, values: &[T]) -> Buffer<'_, T> {
        let mut buffer = self.dirty(values.len());
        buffer.copy_from_slice(values);
        buffer
    }

    /// A buffer of fresh values of the case's kind.
    pub fn input(&self, len: usize) -> Buffer<'_> {
        self.input_of(self.setup.values, len)
    }

    /// A buffer of fresh values of the given kind.
    pub fn input_of(&self, values: Values, len: usize) -> Buffer<'_> {
        let mut buffer = self.dirty(len);
        values.fill(&mut self.rng.borrow_mut(), &mut buffer);
        buffer
    }

    /// A buffer of fresh bytes. For the kinds with outliers, they are the two extremes.
    pub fn bytes(&self, len: usize) -> Buffer<'_, i8> {
        let mut buffer = self.dirty(len);
        let rng = &mut *self.rng.borrow_mut();
        buffer.fill_with(|| match (self.setup.values, rng.random::<i8>()) {
            (Values::Integers, byte) => byte % 5,
            (Values::Huge | Values::NonFinite, byte) => (byte >> 7) ^ i8::MAX,
            (_, byte) => byte,
        });
        buffer
    }

    /// Calls `kernel` for each backend. If it asks for [`Run::workers`] it is called again with
    /// several, and all that it compares must keep its bits; so make the inputs beforehand.
    pub fn on_each_backend(&self, mut kernel: impl FnMut(&Run<'_>) -> Outcome) -> Outcome {
        for &backend in self.backends {
            let mut attempt = |workers: &dyn Workers| {
                let (parallel, bits) = Default::default();
                let run = Run { backend, workers, parallel, bits };
                let count = workers.count();
                let blame = |fault| Fault(format!("{backend}, {count} worker(s): {fault}"));
                kernel(&run).and_then(|()| self.untrampled()).map_err(blame)?;
                Ok::<_, Fault>((run.parallel.get(), run.bits.take()))
            };
            let (parallel, serial_bits) = attempt(&Serial)?;
            let count = self.setup.workers;
            if parallel && count > 1 {
                let same = attempt(&Shuffled(count))?.1 == serial_bits;
                ensure(same, format_args!("{backend}: 1 and {count} workers give different bits"))?;
            }
        }
        Ok(())
    }
}

/// One call of a kernel: on one backend, with one set of workers.
pub struct Run<'a> {
    /// The backend to plan for.
    pub backend: Backend,
    workers: &'a dyn Workers,
    parallel: Cell<bool>,
    bits: RefCell<Vec<u32>>,
}

impl Run<'_> {
    /// The workers to run on.
    pub fn workers(&self) -> &dyn Workers {
        self.parallel.set(true);
        self.workers
    }

    /// Fails at the first of `found` that is not as expected.
    pub fn compare(&self, name: &str, found: &[f32], expected: &[Expected]) -> Outcome {
        // The sign and payload of a NaN depend on the order of operands, which is the compiler's.
        let bits = found.iter().map(|x| if x.is_nan() { u32::MAX } else { x.to_bits() });
        self.bits.borrow_mut().extend(bits);
        compare(name, found, expected)
    }
}

pub(crate) fn compare(name: &str, found: &[f32], expected: &[Expected]) -> Outcome {
    compare_by(name, found, expected, |found, expected| expected.accepts(found))
}

/// As [`compare`], for integers, which must be exact.
pub(crate) fn same<T: Copy + PartialEq + Debug + Display>(
    name: &str,
    found: &[T],
    expected: &[T],
) -> Outcome {
    compare_by(name, found, expected, |found, expected| found == expected)
}

fn compare_by<T: Copy + Debug, E: Copy + Display>(
    name: &str,
    found: &[T],
    expected: &[E],
    accepts: impl Fn(T, E) -> bool,
) -> Outcome {
    let (len, wanted) = (found.len(), expected.len());
    ensure(len == wanted, format_args!("{name} has {len} elements, not {wanted}"))?;
    let mut wrong = (0..len).filter(|&at| !accepts(found[at], expected[at]));
    let Some(at) = wrong.next() else { return Ok(()) };
    let (found, expected, count) = (found[at], expected[at], 1 + wrong.count());
    Err(Fault(format!("{name}[{at}] is {found:?}, not {expected} ({count} of {len} are wrong)")))
}

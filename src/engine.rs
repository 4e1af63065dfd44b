//! Where work runs: a backend and a set of threads.

use crate::{Error, Result};
use convlane_kernels::{Backend, Parts, Workers};
use std::convert::Infallible;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

/// A backend and the threads to run it on. Clones share the threads.
///
/// The default is the fastest backend on rayon's current pool, which has a thread for each core.
/// Results have the same bits for any number of threads.
#[derive(Clone, Debug)]
pub struct Engine {
    backend: Backend,
    threads: Threads,
}

#[derive(Clone, Debug)]
enum Threads {
    Caller,
    Ambient,
    Own(Arc<rayon::ThreadPool>),
}

impl Default for Engine {
    fn default() -> Self {
        Self { backend: Backend::detect(), threads: Threads::Ambient }
    }
}

impl Engine {
    /// The most threads that an engine starts.
    pub const MAX_THREADS: usize = 1024;

    /// Forces a backend. One that this CPU lacks is an error.
    pub fn with_backend(self, backend: Backend) -> Result<Self> {
        Ok(Self { backend: backend.require()?, ..self })
    }

    /// Uses `count` threads of its own; with 1, only the calling thread.
    pub fn with_threads(self, count: usize) -> Result<Self> {
        let threads = match count {
            1 => Threads::Caller,
            2..=Self::MAX_THREADS => {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build();
                Threads::Own(Arc::new(pool.map_err(Error::invalid)?))
            }
            _ => {
                let most = Self::MAX_THREADS;
                return Err(Error::Invalid(format!("threads must be 1 to {most}, not {count}")));
            }
        };
        Ok(Self { threads, ..self })
    }

    /// The backend in use.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// How many threads large work is spread over.
    pub fn threads(&self) -> usize {
        match &self.threads {
            Threads::Caller => 1,
            Threads::Ambient => rayon::current_num_threads(),
            Threads::Own(pool) => pool.current_num_threads(),
        }
    }

    /// Runs `work` on one of the engine's threads. Calls made inside it skip the hand-over to the
    /// pool, which wakes a thread and now and then allocates, so wrap a loop of short calls in it.
    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.threads {
            Threads::Caller => work(),
            Threads::Ambient if rayon::current_thread_index().is_some() => work(),
            Threads::Ambient => rayon::scope(|_| work()),
            Threads::Own(pool) => pool.install(work),
        }
    }

    /// Calls `work` on each item, on `threads` threads that each have an equal piece of `scratch`.
    pub(crate) fn for_each<Item, Fault: Send>(
        &self,
        mut items: impl DoubleEndedIterator<Item = Item> + Send,
        threads: usize,
        scratch: &mut [f32],
        work: impl Fn(Item, &mut [f32]) -> Result<(), Fault> + Sync,
    ) -> Result<(), Fault> {
        if threads <= 1 {
            return items.try_for_each(|item| work(item, scratch));
        }
        self.install(|| drain(&Mutex::new(items), 0..threads, scratch, &work))
    }
}

impl Workers for Engine {
    fn count(&self) -> usize {
        self.threads()
    }

    fn run(&self, parts: Parts<'_>, threads: usize, scratch: &mut [f32]) {
        let Ok(()) = self.for_each(parts, threads, scratch, |part, scratch| {
            part.run(scratch);
            Ok::<(), Infallible>(())
        });
    }
}

/// Forks until each of `workers` has its own piece of scratch, then takes items until none is left.
fn drain<Item, Fault: Send>(
    items: &Mutex<impl DoubleEndedIterator<Item = Item> + Send>,
    workers: Range<usize>,
    scratch: &mut [f32],
    work: &(impl Fn(Item, &mut [f32]) -> Result<(), Fault> + Sync),
) -> Result<(), Fault> {
    if workers.len() > 1 {
        let half = workers.len() / 2;
        let (first, second) = scratch.split_at_mut(scratch.len() / workers.len() * half);
        let middle = workers.start + half;
        let (first, second) = rayon::join(
            || drain(items, workers.start..middle, first, work),
            || drain(items, middle..workers.end, second, work),
        );
        return first.and(second);
    }
    // Working from opposite ends tends to give a core the data that it had in the previous step.
    let claim = || {
        let mut items = items.lock().unwrap_or_else(PoisonError::into_inner);
        if workers.start.is_multiple_of(2) { items.next() } else { items.next_back() }
    };
    std::iter::from_fn(claim).try_for_each(|item| work(item, scratch))
}

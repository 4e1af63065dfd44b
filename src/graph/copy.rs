//! A strided copy, which is all that transposing, broadcasting, padding and joining need.

/// For each axis: its length, and its stride in the source and in the target.
type Dim = [usize; 3];

#[derive(Debug)]
pub(super) struct Strided {
    dims: Vec<Dim>,
    target_start: usize,
    element_size: usize,
}

/// The strides of a row-major tensor.
pub(super) fn strides(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|axis| shape[axis..].iter().product()).collect()
}

impl Strided {
    pub fn new(
        shape: &[usize],
        [source, target]: [&[usize]; 2],
        target_start: usize,
        element_size: usize,
    ) -> Self {
        let axes = (0..shape.len()).filter(|&axis| shape[axis] > 1);
        let mut dims: Vec<Dim> =
            axes.map(|axis| [shape[axis], source[axis], target[axis]]).collect();
        dims.dedup_by(|&mut [len, from, to], outer| {
            let adjoin = outer[1..] == [len * from, len * to];
            if adjoin {
                *outer = [outer[0] * len, from, to];
            }
            adjoin
        });
        Self { dims, target_start, element_size }
    }

    pub fn run(&self, source: &[u8], target: &mut [u8]) {
        let target = &mut target[self.target_start * self.element_size..];
        match self.element_size {
            1 => copy(&self.dims, source, target),
            _ => copy(&self.dims, source.as_chunks::<4>().0, target.as_chunks_mut().0),
        }
    }
}

fn copy<T: Copy>(dims: &[Dim], source: &[T], target: &mut [T]) {
    match *dims {
        [] => target[0] = source[0],
        [[len, 1, 1]] => target[..len].copy_from_slice(&source[..len]),
        [[len, from, to]] => (0..len).for_each(|at| target[at * to] = source[at * from]),
        [[len, from, to], ref inner @ ..] => {
            (0..len).for_each(|at| copy(inner, &source[at * from..], &mut target[at * to..]));
        }
    }
}

//! Random shifts and flips.

use convlane_kernels::layers::derive_key;

/// Random changes to each training sample that has rows or columns. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Augmentation {
    /// The largest move along each axis, in pixels. Raw zeros fill the gap.
    pub shift: usize,
    /// Whether half of the samples are mirrored left to right.
    pub flip: bool,
}

impl Augmentation {
    /// Writes the change that `key` picks of a sample with channels.
    pub(super) fn apply<T: Copy + Default>(
        self,
        key: u64,
        shape: &[usize],
        sample: &[T],
        changed: &mut [T],
    ) {
        let (height, width) = (if shape.len() == 3 { shape[1] } else { 1 }, shape[shape.len() - 1]);
        // The first position read and the first written.
        let starts = |label, side: usize| {
            let most = self.shift.min(side - 1);
            let draw = (derive_key(key, label) % (2 * most as u64 + 1)) as usize;
            (most.saturating_sub(draw), draw.saturating_sub(most))
        };
        let ((from_y, to_y), (from_x, to_x)) = (starts(0, height), starts(1, width));
        let (flip, len) = (self.flip && derive_key(key, 2) & 1 == 1, width - from_x - to_x);
        changed.fill(T::default());
        for (from, to) in
            sample.chunks_exact(height * width).zip(changed.chunks_exact_mut(height * width))
        {
            for (from, to) in
                from.chunks_exact(width).skip(from_y).zip(to.chunks_exact_mut(width).skip(to_y))
            {
                to[to_x..][..len].copy_from_slice(&from[from_x..][..len]);
                if flip {
                    to.reverse();
                }
            }
        }
    }
}

//! Random shifts and flips, and the keys that all of a step's randomness comes from.

/// Random changes to each training sample that has rows or columns. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Augmentation {
    /// The largest move along each axis, in pixels. Raw zeros fill the gap.
    pub shift: usize,
    /// Whether half of the samples are mirrored left to right.
    pub flip: bool,
}

/// A random number for each pair of a key and a label, by the finaliser of SplitMix64.
pub(super) fn derive(key: u64, label: u64) -> u64 {
    let mixed = key.wrapping_add(label.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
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
            let draw = (derive(key, label) % (2 * most as u64 + 1)) as usize;
            (most.saturating_sub(draw), draw.saturating_sub(most))
        };
        let ((from_y, to_y), (from_x, to_x)) = (starts(0, height), starts(1, width));
        let (flip, len) = (self.flip && derive(key, 2) & 1 == 1, width - from_x - to_x);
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
